/* Labels for the builds and calibrations in the cache.
 *
 * Their folders are named by hashes, which tell a user nothing. So each folder has a label, a small
 * text file from which `needlegen cache` learns whose it is. A label has three lines:
 *
 *     hf:HuggingFaceTB/SmolLM2-135M-Instruct   the model: a repository, or the weights' full path
 *     smollm2                                  the spec's name
 *     /home/ann/smollm2.yaml                   the spec's full path
 *
 * The lines are only shown to the user, and compared with what the user types. */
#ifndef CACHE_LABEL_H
#define CACHE_LABEL_H

#include "../spec/spec.h"

/* Where the label is, within the folder that it describes. */
#define LABEL_FILE ".needlegen/label"

/* Labels `folder` as belonging to the spec's model. The caller must hold the folder's lock. */
void write_label(const char *folder, const struct spec *spec);

/* Returns the absolute form of `path`, which is the same from any working folder. A folder's ends
 * with a slash. A symbolic link to a file is not followed, because the files beside the link are
 * the ones that a build reads. An hf: name, or a path that cannot be resolved, is returned as it
 * is. */
const char *absolute_name(const char *path);

/* Returns `path` as a label spells it: absolute, without a final slash, and on one line. */
const char *label_name(const char *path);

#endif
