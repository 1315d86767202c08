/* POST /v1/embeddings: the vectors of an embedding model, or of Needle's contrastive head. */
#include "openai.h"

static int refuse_model(ng_session *session) {
  return ng_fail(session, NG_UNSUPPORTED, "this model has no head for embeddings");
}

#if defined(NG_EMBEDS) || defined(NG_PROBE_HEADS)
#ifdef NG_EMBEDS
#include "../embedding/embedding.h"
#else
#include "../needle/needle.h"
#endif

enum { MAX_INPUTS = 2048 };

/* Writes bytes as a JSON string in base64. Clients expect little-endian floats, which every
 * target has. */
static void write_base64(struct ng_buffer *out, const uint8_t *bytes, size_t size) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  ng_buffer_add(out, "\"");
  for (size_t at = 0; at < size; at += 3) {
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; i++)
      bits = bits << 8 | (at + i < size ? bytes[at + i] : 0);
    for (size_t i = 0; i < 4; i++)
      ng_buffer_append(out, at + i <= size ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
  }
  ng_buffer_add(out, "\"");
}

static void write_vector(struct ng_buffer *out, const float *vector, size_t size, bool packed) {
  if (packed) {
    write_base64(out, (const uint8_t *)vector, size * sizeof *vector);
    return;
  }
  for (size_t i = 0; i < size; i++) {
    ng_buffer_add(out, i ? "," : "[");
    ng_json_float(out, vector[i]);
  }
  ng_buffer_add(out, "]");
}

/* What a request asks of each of its texts. */
struct options {
  size_t dimensions;
  const char *prompt;
  bool names_prompt, truncates;
};

#ifdef NG_EMBEDS
static int read_options(ng_session *session, const struct ng_json *request,
                        struct options *options) {
  ng_query query = {.truncate = options->truncates};
  int status = ng_load_turn_settings(session, request, &query);
  if (status)
    return status;
  options->truncates = query.truncate;
  const struct ng_json *dimensions = ng_given(request, "dimensions"),
                       *name = ng_given(request, "prompt_name");
  size_t size = options->dimensions;
  if (dimensions && !ng_read_whole(dimensions, 1, size, &options->dimensions))
    return ng_fail(session, NG_BAD_ARGUMENT, "dimensions must be from 1 to %zu", size);
  if (name && !ng_is_text(name))
    return ng_fail(session, NG_BAD_ARGUMENT, "prompt_name must be a text");
  options->names_prompt = name != NULL;
  return ng_find_prompt(session, name ? name->text : NULL, &options->prompt);
}

static void encode(const char *text, struct options options, struct ng_buffer *ids) {
  ng_encode_prompted(options.prompt, text, ids);
  if (options.truncates)
    ng_cut_to_context(ids);
}

static int embed_ids(ng_session *session, const struct ng_buffer *ids, struct options options,
                     float *vector) {
  return ng_embed_encoded(session, ids->data, ng_count(ids), options.dimensions, vector);
}
#else
static int read_options(ng_session *session, const struct ng_json *request,
                        struct options *options) {
  const struct ng_json *dimensions = ng_given(request, "dimensions");
  size_t size = options->dimensions;
  if (dimensions && !ng_read_whole(dimensions, size, size, &size))
    return ng_fail(session, NG_UNSUPPORTED, "dimensions must be %zu, as this model's head has",
                   size);
  return NG_OK;
}

static void encode(const char *text, struct options options, struct ng_buffer *ids) {
  (void)options;
  ng_encode_to_embed(text, ids);
}

static int embed_ids(ng_session *session, const struct ng_buffer *ids, struct options options,
                     float *vector) {
  (void)options;
  return ng_embed_ids(session, ids->data, ng_count(ids), 0, vector);
}
#endif

static int check_request(ng_session *session, const struct ng_json *request,
                         struct options *options) {
  const struct ng_json *format = ng_given(request, "encoding_format");
  if (!options->dimensions)
    return refuse_model(session);
  if (format && !ng_json_is(format, "float") && !ng_json_is(format, "base64"))
    return ng_fail(session, NG_BAD_ARGUMENT, "encoding_format must be float or base64");
  return read_options(session, request, options);
}

/* Embeds the item of `input` that has this number, and adds its tokens to `*tokens`. */
static int embed(ng_session *session, const struct ng_json *text, size_t number,
                 struct options options, float *vector, size_t *tokens) {
  struct ng_buffer ids = {0};
  if (text->type == NG_JSON_STRING)
    encode(text->text, options, &ids);
  else if (options.names_prompt)
    return ng_fail(session, NG_BAD_ARGUMENT,
                   "prompt_name cannot go with token ids, which are embedded as given; send texts");
  else
    ng_append_ids(&ids, text);
  int status = ids.failed ? ng_out_of_memory(session) : embed_ids(session, &ids, options, vector);
  if (status == NG_CONTEXT_OVERFLOW)
    ng_fail(session, status,
            "context overflow: input %zu has %zu tokens, and the context is %zu (max_seq_len)",
            number, ng_count(&ids), ng_describe()->context);
  *tokens += ng_count(&ids);
  free(ids.data);
  return status;
}

static int write_reply(ng_session *session, const struct ng_json *request, bool truncates,
                       struct ng_buffer *out) {
  bool packed = ng_json_is(ng_given(request, "encoding_format"), "base64");
  const struct ng_json *text = NULL;
  size_t count = 0, tokens = 0;
  struct options options = {.dimensions = ng_describe()->embedding_size, .truncates = truncates};
  int status = check_request(session, request, &options);
  if (status || (status = ng_find_texts(session, request, "input", MAX_INPUTS, &text, &count)))
    return status;
  float *vector = calloc(options.dimensions, sizeof *vector);
  if (!vector)
    return ng_out_of_memory(session);
  ng_json_print(out, "{\"object\":\"list\",\"model\":%q,\"data\":[", ng_describe()->name);
  for (size_t i = 0; i < count; i++) {
    if ((status = embed(session, text, i + 1, options, vector, &tokens)))
      break;
    ng_json_print(out, "{\"object\":\"embedding\",\"index\":%u,\"embedding\":", i);
    write_vector(out, vector, options.dimensions, packed);
    ng_buffer_add(out, i + 1 < count ? "}," : "}");
    text = text->next;
  }
  ng_json_print(out, "],\"usage\":{\"prompt_tokens\":%u,\"total_tokens\":%u}}", tokens, tokens);
  free(vector);
  return status;
}
#else
static int write_reply(ng_session *session, const struct ng_json *request, bool truncates,
                       struct ng_buffer *out) {
  (void)request, (void)truncates, (void)out;
  return refuse_model(session);
}
#endif

void ng_serve_embeddings(struct ng_job *job, ng_session *session, const struct ng_server *server) {
  struct ng_buffer out = {0};
  int status = write_reply(session, job->request.root, server->query.truncate, &out);
  if (status)
    ng_send_failure(job, session, status);
  else
    ng_send(job, 200, false, &out);
  free(out.data);
}
