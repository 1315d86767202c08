#!/bin/sh
# Format, static checks and compiler warnings. `make lint` runs this from the top folder.
set -eu
tools=build/lint/bin
$tools/ruff format --check tests
$tools/ruff check tests
$tools/mypy $(find tests -name '*.py' ! -name 'test_*' ! -name support.py)

find generator runtime tests -name '*.[ch]' -exec clang-format --dry-run --Werror {} +

# The clients include generated headers.
headers=build/lint/headers
mkdir -p $headers
for name in first-one 2nd.one; do
  printf '%s\n' "name: $name" 'architecture: llama' 'weights: random' 'kernels: portable' \
    'd_model: 16' 'num_heads: 1' 'num_layers: 1' 'vocab_size: 8' >$headers/spec.yaml
  build/needlegen $headers/spec.yaml --emit-c -o $headers >/dev/null
  cp $headers/src/public.h $headers/$name.h
done
find generator runtime tests -name '*.c' | xargs -P "$(nproc)" -I {} clang-tidy --quiet {} -- \
  -std=c11 -D_GNU_SOURCE -Wall -Wextra -Wshadow -Wmissing-prototypes -fno-caret-diagnostics \
  -isystem $headers -isystem $headers/src
