/* The second step of learning (see learn.h): tests a format against the template, on
 * conversations that are harder than those it was learnt from. */
#ifndef CHAT_CHECKS_H
#define CHAT_CHECKS_H

#include "probe.h"

/* Returns whether the format renders every ordinary probe as the template does. If not,
 * `learner->problem` says why. It also tries each edge case, and each word that the template
 * searches for, and records in `learner->chat` those that the program must refuse. */
bool check_turns(struct learner *learner);

/* Whether the probe cannot lead to a wrong prompt: either it agrees, or the program would refuse
 * it. */
bool is_safe(const struct learner *learner, struct probe probe);

#endif
