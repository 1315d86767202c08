/* Writes what chat completions and completions have in common: the object around the list of
 * `choices`, and the usage. In a stream, each chunk is such an object. */
#include "openai.h"

static void open_object(struct ng_exchange *exchange) {
  const struct ng_dialect *dialect = exchange->dialect;
  ng_json_print(&exchange->out,
                "%s{\"id\":\"%s-%u-%u\",\"object\":%q,\"created\":%u,\"model\":%q,\"choices\":[",
                exchange->streams ? "data: " : "", dialect->id, exchange->created, exchange->number,
                exchange->streams ? dialect->chunk : dialect->object, exchange->created,
                ng_describe()->name);
}

/* Our own members, such as `overruled`, go into each choice if there are several, and otherwise
 * at the top level of the reply. */
static void write_extras(struct ng_exchange *exchange, bool in_choice) {
  if (in_choice == (exchange->prompts * exchange->each > 1))
    ng_buffer_add(&exchange->out, ng_buffer_text(&exchange->extras, ""));
}

void ng_open_choice(struct ng_exchange *exchange) {
  if (exchange->streams || !exchange->index)
    open_object(exchange);
  else
    ng_buffer_add(&exchange->out, ",");
  ng_json_print(&exchange->out, "{\"index\":%u", exchange->index);
}

void ng_close_choice(struct ng_exchange *exchange, const char *reason) {
  struct ng_buffer *out = &exchange->out;
  ng_json_print(out, reason ? ",\"finish_reason\":%q" : ",\"finish_reason\":null", reason);
  if (reason)
    write_extras(exchange, true);
  ng_buffer_add(out, exchange->streams ? "}]" : "}");
  if (reason && exchange->streams)
    write_extras(exchange, false);
  ng_buffer_add(out, exchange->streams ? "}\n\n" : "");
}

static void write_usage(struct ng_buffer *out, const struct ng_usage *usage) {
  ng_json_print(out,
                ",\"usage\":{\"prompt_tokens\":%u,\"completion_tokens\":%u,\"total_tokens\":%u,"
                "\"prompt_tokens_details\":{\"cached_tokens\":%u},"
                "\"completion_tokens_details\":{\"reasoning_tokens\":%u},",
                usage->prompt, usage->written, usage->prompt + usage->written, usage->cached,
                usage->thought);
  ng_write_timings(out, usage);
  ng_buffer_add(out, "}");
}

void ng_end_choices(struct ng_exchange *exchange) {
  const struct ng_json *options = ng_given(exchange->request, "stream_options");
  struct ng_buffer *out = &exchange->out;
  if (!exchange->streams || ng_json_is_true(ng_given(options, "include_usage"))) {
    if (exchange->streams)
      open_object(exchange);
    ng_buffer_add(out, "]");
    write_extras(exchange, false);
    write_usage(out, &exchange->usage);
    ng_buffer_add(out, exchange->streams ? "}\n\n" : "}");
  }
  ng_buffer_add(out, exchange->streams ? "data: [DONE]\n\n" : "");
}
