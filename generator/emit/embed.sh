#!/bin/sh
# embed.sh FILES...: prints the C source that defines what embedded.h declares. The Makefile runs it.
# Files under generator/ count towards generator_identity, but are not embedded.
set -eu
echo '#include "generator/emit/embedded.h"'
echo "const char generator_identity[] = \"$(cat "$@" | cksum)\";"
entries=
number=0
for file; do
  case $file in generator/*) continue ;; esac
  number=$((number + 1))
  echo "static const unsigned char file${number}[] = {"
  od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
  echo '0};'
  entries="$entries{\"$file\", (const char *)file$number}, "
done
echo "const struct embedded embedded_files[] = {$entries{0, 0}};"
