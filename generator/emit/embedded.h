/* The templates and the runtime's sources. embed.sh compiles them into needlegen, so an installed
 * needlegen needs no other files. */
#ifndef EMBEDDED_H
#define EMBEDDED_H

struct embedded {
  const char *path; /* from the top of the repository */
  const char *text;
};

/* The list ends with an entry whose path is NULL. */
extern const struct embedded embedded_files[];

/* A checksum of all of needlegen's sources. Every stamp includes it, so that a different needlegen
 * does not reuse a build or a calibration. */
extern const char generator_identity[];

#endif
