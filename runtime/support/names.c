/* Matching of names, as names.h describes. Nothing here allocates memory. */
#include "names.h"

#include "buffer.h"

bool ng_is_listed(const char *name, const char *list) {
  size_t size = strlen(name);
  for (const char *word = list; *word; word += *word == ' ') {
    size_t length = strcspn(word, " ");
    if (length == size && memcmp(word, name, size) == 0)
      return true;
    word += length;
  }
  return false;
}

void ng_lower_name(const char *name, char lower[NG_MAX_NAME_BYTES + 1]) {
  size_t size = 0;
  for (; name[size] && size < NG_MAX_NAME_BYTES; size++)
    lower[size] =
        (char)(name[size] >= 'A' && name[size] <= 'Z' ? name[size] - 'A' + 'a' : name[size]);
  lower[size] = 0;
}

size_t ng_edit_distance(const char *a, const char *b) {
  size_t size = smaller(strlen(a), NG_MAX_NAME_BYTES), row[NG_MAX_NAME_BYTES + 1];
  for (size_t i = 0; i <= size; i++)
    row[i] = i;
  for (; *b; b++) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i <= size; i++) {
      size_t best = smaller(diagonal + (a[i - 1] != *b), smaller(row[i], row[i - 1]) + 1);
      diagonal = row[i];
      row[i] = best;
    }
  }
  return row[size];
}
