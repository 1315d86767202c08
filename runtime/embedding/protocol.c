/* The protocol of an embedding model. It refuses to render any turn, so none gets further. */
#include "embedding.h"

static void do_nothing(struct ng_conversation *conversation) {
  (void)conversation;
}

static int render(struct ng_conversation *conversation, struct ng_turn *turn) {
  (void)turn;
  return ng_check_generates(conversation->session);
}

static int bake(struct ng_conversation *conversation, struct ng_buffer *parts) {
  (void)conversation, (void)parts;
  return NG_OK;
}

static void track(struct ng_conversation *conversation, struct ng_checkpoint *checkpoint) {
  (void)conversation, (void)checkpoint;
}

const struct ng_protocol ng_protocol = {.state_bytes = sizeof(struct ng_protocol_state),
                                        .reset = do_nothing,
                                        .close = do_nothing,
                                        .render = render,
                                        .bake = bake,
                                        .track = track};
