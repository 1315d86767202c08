/* All that the runtime knows of a model. The generated model.c defines it. */
#ifndef NG_INTERFACE_H
#define NG_INTERFACE_H

#include "api.h"
#include "pool.h"

#include <stdint.h>

enum ng_head { NG_HEAD_NONE, NG_HEAD_EMBEDDING, NG_HEAD_CONFIDENCE };

/* The first member of the model's state. Zeroing it starts a new sequence. */
struct ng_cursor {
  uint32_t position;
  /* These two are set before the first token. */
  uint32_t sink; /* so many first positions stay in view when the window has passed them */
  uint32_t head; /* the ng_head whose probes follow the sequence; the model must have it */
};

/* The memory and threads of one session. Both blocks start zeroed, on a cache line. */
struct ng_machine {
  struct ng_pool *pool;
  struct ng_cursor *state; /* lasts from token to token */
  void *work;              /* lasts for one batch */
};

struct ng_model {
  ng_description description;
  size_t state_bytes;
  size_t work_bytes;
};

extern const struct ng_model ng_model;

/* A message if this CPU cannot run the kernels, else NULL. */
const char *ng_model_missing_feature(void);

/* A language model defines the first of these, a lone attention layer the second. They do what
 * ng_feed and ng_attend do, once those have checked the arguments. */
void ng_model_feed(const struct ng_machine *machine, const int32_t *ids, size_t count,
                   float *logits, size_t rows);
void ng_model_attend(const struct ng_machine *machine, const float *input, float *output,
                     size_t tokens);

/* For a model with a window: the output of the cursor's head, after at least one token. */
void ng_model_read_head(const struct ng_machine *machine, float *out);

#endif
