/* Which of a repository's GGUF files a name on the hub stands for. */
#ifndef GGUF_CHOICE_H
#define GGUF_CHOICE_H

#include "hub.h"

/* Returns the file that has the repository's tag. Without a tag, returns the usual file of a
 * repository that holds GGUF files and no checkpoint, and NULL for any other repository. An error
 * lists the files that there are. */
const char *choose_gguf(struct repository *repository);

#endif
