"""Runs drivers/match.c, which checks texts against the grammar of a schema or of a list of tools."""

from support import BUILD, succeed


def ask(*lines: object) -> list[str]:
    result = succeed(BUILD / "tests/match", stdin="".join(f"{line}\n" for line in lines))
    return result.out.split("\n")[:-1]
