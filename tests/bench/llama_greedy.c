/* llama_greedy MODEL ATTENTION: greedy.c's counterpart for llama.cpp, on one thread. It serves
 * where llama_peer.py cannot, under an emulator. ATTENTION is `flash`, `plain`, or `plain-q8` for
 * 8-bit keys. */
#include "clock.h"
#include "worker.h"

#include <llama.h>
#include <string.h>

enum { CONTEXT = 1024 };

static llama_token next_token(struct llama_context *context, struct llama_sampler *greedy,
                              llama_token *ids, size_t count) {
  CHECK(llama_decode(context, llama_batch_get_one(ids, (int32_t)count)) == 0);
  return llama_sampler_sample(greedy, context, -1);
}

static struct llama_context_params settings_for(const char *attention) {
  struct llama_context_params settings = llama_context_default_params();
  settings.n_ctx = CONTEXT;
  settings.n_threads = settings.n_threads_batch = 1;
  settings.flash_attn_type = strcmp(attention, "flash") == 0 ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                                             : LLAMA_FLASH_ATTN_TYPE_DISABLED;
  if (strcmp(attention, "plain-q8") == 0)
    settings.type_k = GGML_TYPE_Q8_0;
  return settings;
}

/* The log would bury an error under a description of the model. */
static void log_errors(enum ggml_log_level level, const char *text, void *user) {
  (void)user;
  if (level == GGML_LOG_LEVEL_ERROR)
    fputs(text, stderr);
}

int main(int argument_count, char **arguments) {
  static struct request request;
  CHECK(argument_count == 3);
  llama_log_set(log_errors, NULL);
  llama_backend_init();
  struct llama_model *model =
      llama_model_load_from_file(arguments[1], llama_model_default_params());
  CHECK(model);
  struct llama_context *context = llama_init_from_model(model, settings_for(arguments[2]));
  struct llama_sampler *greedy = llama_sampler_init_greedy();
  CHECK(context);
  while (read_request(&request)) {
    llama_memory_clear(llama_get_memory(context), false);
    double start = now();
    llama_token token = next_token(context, greedy, request.prompt, request.count);
    double prefill_rate = (double)request.count / (now() - start);
    start = now();
    for (size_t i = 0; i < request.tokens; i++)
      token = next_token(context, greedy, &token, 1);
    reply(prefill_rate, (double)request.tokens / (now() - start));
  }
  llama_sampler_free(greedy);
  llama_free(context);
  llama_model_free(model);
  return 0;
}
