/* The templates and the runtime's sources, linked into needlegen by embed.sh. */
#ifndef EMBEDDED_H
#define EMBEDDED_H

struct embedded {
  const char *path; /* from the top of the repository; NULL after the last */
  const char *text;
};

extern const struct embedded embedded_files[];

/* A hash of all of needlegen's sources, so that a new needlegen makes a build stale. */
extern const char generator_identity[];

#endif
