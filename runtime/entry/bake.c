/* Runs on the build machine, and writes the whole of baked.bin. */
#include "../model/baked.h"
#include "../session/session.h"

int main(int count, char **arguments) {
  const char *error = NULL;
  ng_session *session = ng_open(0, &error);
  if (!session || count != 2) {
    fprintf(stderr, "%s\n", session ? "usage: bake FILE" : error);
    return 1;
  }
  struct ng_buffer parts[NG_BAKED_PARTS] = {0}, file = {0};
  bool failed = ng_kind.bake && ng_kind.bake(session, parts) < 0;
  ng_reset(session);
  ng_buffer_append(&parts[NG_BAKED_HASH], &(uint64_t){ng_kind.hash(session)}, sizeof(uint64_t));
  for (enum ng_baked_part part = 0; part < NG_BAKED_PARTS; part++) {
    size_t size = parts[part].size;
    const void *bytes = part < NG_BAKED_HASH ? ng_baked(part, &size) : parts[part].data;
    ng_add_baked(&file, bytes, size);
    file.failed |= parts[part].failed;
    free(parts[part].data);
  }
  if (failed || file.failed) {
    fprintf(stderr, "%s\n", failed ? ng_error(session) : "out of memory");
  } else {
    FILE *stream = fopen(arguments[1], "wb");
    if ((failed =
             !stream || (fwrite(file.data, 1, file.size, stream) != file.size) | fclose(stream)))
      perror(arguments[1]);
  }
  free(file.data);
  ng_close(session);
  return failed || file.failed;
}
