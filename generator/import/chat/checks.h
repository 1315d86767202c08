/* Puts a form to the test, on conversations that are harder than those it was learnt from. */
#ifndef CHAT_CHECKS_H
#define CHAT_CHECKS_H

#include "probe.h"

/* Whether the form renders every ordinary conversation as the template does. For each odd one that
 * it does not, it learns to refuse. Otherwise the learner has the problem. */
bool check_turns(struct learner *learner);

/* As `agrees`, or else whether the program would refuse the conversation. */
bool is_safe(const struct learner *learner, struct probe probe);

#endif
