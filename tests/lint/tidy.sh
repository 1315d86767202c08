#!/bin/sh
# tidy.sh FILE FLAGS...: clang-tidy, unless the file has passed with the same flags and headers.
set -eu
file=$1
shift
inputs=$(clang -M -MT '' "$@" "$file" | tr -d ':\\')
# shellcheck disable=SC2086
passed=build/tidied/$({ echo "$@"; clang-tidy --version; cat .clang-tidy $inputs; } | sha256sum | cut -c-64)
[ -e "$passed" ] || clang-tidy --quiet "$file" -- "$@"
mkdir -p build/tidied
touch "$passed"
