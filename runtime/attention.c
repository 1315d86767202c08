/* The session of a lone attention layer. It keeps nothing but the model's state. */
#include "api_attention.h"
#include "session.h"

#include <math.h>

bool ng_part_open(ng_session *session) {
  (void)session;
  return true;
}

void ng_part_reset(ng_session *session) {
  (void)session;
}

void ng_part_close(ng_session *session) {
  (void)session;
}

int ng_attend(ng_session *session, const float *input, float *output, size_t tokens) {
  size_t width = ng_model.description.width;
  if (!input || !output)
    return ng_fail(session, NG_BAD_ARGUMENT, "the input or the output is NULL");
  int status = ng_check_room(session, session->machine.state, tokens);
  if (status)
    return status;
  for (size_t i = 0; i < tokens * width; i++)
    if (!isfinite(input[i]))
      return ng_fail(session, NG_BAD_ARGUMENT, "value %zu of token %zu is not finite", i % width,
                     i / width);
  ng_model_attend(&session->machine, input, output, tokens);
  return NG_OK;
}
