"""Checks the tree in this folder: includes go one way and form no cycle; templates fit a line; no
test module imports another."""

import graphlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include itself and those before it. "." is the top.
ORDER = {
    "runtime": "api support json tokenizer grammar prompt model session conversation needle"
    " embedding train cli server entry",
    "generator": "support spec target fetch model import plan pack template emit toolchain"
    " run eval train .",
}
LAST_SHARED = "runtime/model"  # the generator may include the runtime as far as this
TEMPLATE_COLUMNS = 120
INTRINSIC = re.compile(  # of x86, WebAssembly, NEON, Cortex-M and RISC-V, and their vector types
    r"\b(_mm\d*_\w+|__m\d+\w*|wasm_\w+|v128_t|v[a-z]\w*_[supf](8|16|32|64)\b|\w+\dx\d+_t|__s(mla|xt)\w+"
    r"|__riscv_\w+|v(u?int|float)\d+m\w+_t)"
)

FOLDERS = [Path(tree, name) for tree, names in ORDER.items() for name in names.split()]


def folder_of(path: Path) -> Path:
    """A folder's own folders count as it."""
    return Path(*path.parent.parts[:2])


def may_include(user: Path, used: Path) -> bool:
    if used not in FOLDERS:
        return False
    last = user
    if user.parts[0] == "generator" and used.parts[0] == "runtime":
        last = Path(LAST_SHARED)
    return FOLDERS.index(used) <= FOLDERS.index(last)


def includes(path: Path) -> Iterator[tuple[int, Path]]:
    for number, line in enumerate(path.read_text().split("\n"), 1):
        if found := re.match(r'\s*#\s*include\s*"(.*?)"', line):
            yield number, Path(os.path.normpath(path.parent / found[1]))


def wrong_includes(path: Path) -> Iterator[str]:
    if folder_of(path) not in FOLDERS:
        yield f"{path}: {folder_of(path)} has no place in the order of folders"
        return
    for number, header in includes(path):
        if not header.exists():
            yield f"{path}:{number}: {header} does not exist"
        elif not may_include(folder_of(path), folder_of(header)):
            yield f"{path}:{number}: {folder_of(path)} may not include {header}"


def cycles(sources: list[Path]) -> Iterator[str]:
    """Among modules, each of which is a .c file and the header of its name."""
    uses: dict[Path, set[Path]] = {}
    for path in sources:
        module = path.with_suffix("")
        headers = {header.with_suffix("") for _, header in includes(path)}
        uses.setdefault(module, set()).update(headers - {module})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a cycle of includes: " + " -> ".join(map(str, reversed(error.args[1])))


def long_lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(path.read_text().split("\n"), 1):
        if len(line) > TEMPLATE_COLUMNS:
            yield f"{path}:{number}: {len(line)} columns, and the limit is {TEMPLATE_COLUMNS}"


def imports_of_tests(path: Path) -> Iterator[str]:
    """Reports each import of a test module. What two test modules share belongs in tests/support."""
    for number, line in enumerate(path.read_text().split("\n"), 1):
        if found := re.match(r"\s*(?:from|import) (test_\w+)", line):
            yield f"{path}:{number}: imports {found[1]}; move what is shared to tests/support"


def stray_intrinsics(path: Path) -> Iterator[str]:
    if ".c." in path.name or ".h." in path.name:
        for number, line in enumerate(path.read_text().split("\n"), 1):
            if path.parent != Path("templates/isa") and (found := INTRINSIC.search(line)):
                yield f"{path}:{number}: {found[0]} is an intrinsic, and belongs in templates/isa"


def faults() -> Iterator[str]:
    sources = sorted(path for tree in ORDER for path in Path(tree).rglob("*.[ch]"))
    for path in sources:
        yield from wrong_includes(path)
    yield from cycles(sources)
    for path in sorted(Path("templates").rglob("*.in")):
        yield from long_lines(path)
        yield from stray_intrinsics(path)
    for path in sorted(Path("tests").rglob("*.py")):
        yield from imports_of_tests(path)


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
