/* The command line of a lone attention layer. */
#include "../api/attention.h"
#include "../cli/cli.h"
#include "../cli/npy.h"

enum { MAX_INPUT_BYTES = 1 << 30 };

static struct ng_flag flags[] = {
    {"--input", "FILE", "float32 .npy of [batch, tokens, d_model]", "--output",
     .excludes = "--bench "},
    {"--output", "FILE", "receives the layer's output, in the same shape", .needs = "--input"},
    {0}};

static double time_rows(ng_session *session, size_t count) {
  size_t values = count * ng_describe()->width;
  float *rows = ng_cli_allocate(2 * values, sizeof *rows);
  for (size_t i = 0; i < 2 * values; i++)
    rows[i] = (float)((i + ng_position(session)) * 7919 % 2003) / 1000 - 1;
  double start = ng_seconds();
  ng_cli_check(session, ng_attend(session, rows, rows + values, count), "--bench");
  double seconds = ng_seconds() - start;
  free(rows);
  return seconds;
}

static void run(ng_session *session) {
  const char *path = ng_cli_value("--input");
  if (!path)
    ng_cli_exit(2, "give --input and --output, or --bench");
  struct ng_buffer file = ng_cli_read(path, MAX_INPUT_BYTES);
  struct ng_shape shape;
  size_t offset = 0;
  const char *problem = ng_npy_read_header(file.data, file.size, &shape, &offset);
  if (problem)
    ng_cli_exit(1, "%s: %s", path, problem);
  size_t tokens = shape.sizes[shape.rank - 2], width = shape.sizes[shape.rank - 1];
  if (width != ng_describe()->width)
    ng_cli_exit(1, "%s: the last dimension is %zu, but d_model is %zu", path, width,
                ng_describe()->width);

  char header[NG_NPY_HEADER_BYTES];
  ng_npy_write_header(&shape, header);
  ng_cli_create(ng_cli_value("--output"));
  ng_cli_write(header, sizeof header);
  size_t bytes = tokens * width * sizeof(float);
  float *input = ng_cli_allocate(2, bytes), *output = input + tokens * width;
  for (size_t at = offset; at < file.size; at += bytes) {
    memcpy(input, (char *)file.data + at, bytes);
    ng_reset(session);
    if (ng_attend(session, input, output, tokens))
      ng_cli_exit(1, "%s: sequence %zu: %s", path, (at - offset) / bytes, ng_error(session));
    ng_cli_write(output, bytes);
  }
  ng_cli_commit();
  NG_FREE(input, file.data);
}

int main(int count, char **arguments) {
  return ng_cli_main(&(struct ng_program){{flags, ng_cli_common_flags}, run, time_rows}, count,
                     arguments);
}
