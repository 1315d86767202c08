/* Tests which tokens the drafter of speculative decoding proposes by prompt lookup. Each token is
 * one character here: a capital letter starts a word, and "|" is a stop token. */
#include "../../runtime/session/draft.h"
#include "../support/check.h"

enum { TOKENS = 128 };

static char spellings[TOKENS];
static uint32_t starts[TOKENS + 1];
static const struct ng_tokenizer tokenizer = {
    .spellings = spellings, .spelling_start = starts, .count = TOKENS};
const struct ng_language ng_language = {.tokenizer = &tokenizer};
const struct ng_model ng_model = {0};

bool ng_is_stop(int32_t id) {
  return id == '|';
}

/* Drafts after each token of the answer, and checks the last draft. */
static void check_draft(const char *prompt, const char *answer, const char *expected) {
  struct ng_sampler sampler = {.query = &(ng_query){.speculate = NG_MAX_DRAFTS},
                               .answer_start = strlen(prompt)};
  struct ng_drafter drafter = {.seconds = 1};
  ng_start_drafter(&drafter);
  for (; *prompt; prompt++)
    ng_add_id(&sampler.context, *prompt);
  for (; *answer; answer++) {
    ng_add_id(&sampler.context, *answer);
    ng_draft(&drafter, &sampler, NG_MAX_DRAFTS);
  }
  CHECK(drafter.draft.count == strlen(expected));
  for (size_t i = 0; i < drafter.draft.count; i++)
    CHECK(drafter.draft.ids[i] == expected[i]);
  free(sampler.context.data);
}

int main(void) {
  for (uint32_t id = 0; id < TOKENS; id++) {
    spellings[id] = id >= 'A' && id <= 'Z' ? ' ' : 'a';
    starts[id + 1] = id + 1;
  }
  check_draft("ABCD|", "X", "");
  check_draft("ABC|BD|", "B", "D");  /* the latest match */
  check_draft("ABC|BD|", "AB", "C"); /* the longest */

  check_draft("ABCDE|", "ABX", "DE");       /* a word is replaced */
  check_draft("ABCccDE|", "ABX", "DE");     /* one of several tokens */
  check_draft("ABCDE|CZ|", "ABXC", "DE");   /* one is put in */
  check_draft("ABCDE|DZ|", "ABD", "E");     /* one is left out */
  check_draft("ABCD|CZ|", "ABSTUVWC", "Z"); /* the copy is long past */
  check_draft("|", "ABCDEABX", "");         /* an answer's own repeats are not edits */
  return 0;
}
