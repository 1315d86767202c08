#!/bin/sh
# Layout, format, static checks and compiler warnings. `make lint` runs this from the top folder.
set -eu
python3 tests/lint/layout.py

tools=build/lint/bin
$tools/ruff format --check tests models docs
$tools/ruff check tests models docs
# Tests are not typed. Nor is a module that defines a base class of tests, whose name ends in Case.
$tools/mypy $(find tests models docs -name '*.py' ! -name 'test_*' ! -path tests/run.py -exec grep -L '^class [A-Za-z]*Case(' {} +)

sources="generator runtime tests docs"
find $sources -name '*.[ch]' -exec clang-format --dry-run --Werror {} +

# The clients include generated headers.
made=build/lint/headers
mkdir -p $made
emit() {
  name=$1 folder=$made/$2
  shift 2
  printf '%s\n' "name: $name" 'weights: random' 'kernels: portable' 'num_layers: 1' "$@" >$folder.yaml
  build/needlegen $folder.yaml --emit-c -o $folder >/dev/null 2>&1
  cp $folder/src/public.h $folder/$name.h
}
for name in first-one 2nd.one; do
  emit $name $name 'architecture: llama' 'd_model: 16' 'num_heads: 1' 'vocab_size: 8'
done
emit model llama 'architecture: llama' 'd_model: 16' 'num_heads: 1' 'vocab_size: 8'
emit model needle 'architecture: needle2' 'd_model: 16' 'num_heads: 1' 'vocab_size: 300'
emit model layer 'architecture: attention' 'd_model: 768' 'num_heads: 12'

# The Python of a wheel, as it is generated.
printf '%s\n' "weights: $PWD/models/tiny-home.cact" 'outputs: [python]' >$made/wheel.yaml
build/needlegen $made/wheel.yaml --emit-c -o $made/wheel >/dev/null 2>&1
$tools/ruff format --check --config .ruff.toml $made/wheel/src/python/wheel/*.py
$tools/ruff check --config .ruff.toml $made/wheel/src/python/wheel/*.py
$tools/mypy --strict $made/wheel/src/python/wheel

# The analyser is nearly all of clang-tidy's time. This is the budget of its shallow mode.
budget='-Xclang -analyzer-config -Xclang max-nodes=75000'

# One line for each file: its path, and any flags of its own.
find $sources -name '*.c' | sort | while read -r file; do
  case $file in
  runtime/support/memory.c | runtime/support/format.c) flags='-DNG_BARE -DNG_NO_HEADERS -DNG_MEMORY_BYTES=4096' ;;
  runtime/entry/web.c) flags='--target=wasm32-wasi -isystem /usr/include/wasm32-wasi -Wno-missing-prototypes' ;;
  runtime/entry/jni.c) flags='-DJAVA_CLASS=ModelSession -Wno-missing-prototypes' ;;
  runtime/*/embedding.c | runtime/embedding/*) flags='-DNG_EMBEDS' ;;
  runtime/*) flags='-DNG_PROBE_HEADS -DNG_CACTUS_ABI=3 -DNG_SERVE -DNG_HAS_DRAFT_MODEL' ;;
  */two_models.c) flags="-isystem $made/first-one -isystem $made/2nd.one" ;;
  */attention.c | */generic.c | */limits.c) flags="-mavx2 -DGENERIC -isystem $made/layer/src" ;;
  */skips.c) flags="-isystem $made/llama/src" ;;
  */stack.c) flags='-isystem .' ;;
  */llama_greedy.c) continue ;; # it needs llama.cpp's headers, which lint does not download
  */firmware.c) flags="-DTOKENS=1 -isystem $made/needle" ;;
  *) flags="-isystem $made/needle -isystem $made/needle/src" ;;
  esac
  echo "$file -std=c11 -D_GNU_SOURCE -DNG_ASSERTS -DNG_CALL_SYNTAXES -Wall -Wextra -Wshadow -Wmissing-prototypes -fno-caret-diagnostics $budget $flags"
done | xargs -P "$(nproc)" -L 1 sh tests/lint/tidy.sh
