"""needle_peer.py VERSION ARCHIVE TOOLS TOKENS: times one request in needle-rs, for cactus.py. It
prints a JSON list of the prompt's length, the answer's length, the seconds to the first token and
the seconds for the whole answer."""

import json
import sys
import time

import needle_rs

REQUEST = "Dim the living room lights to 35 percent and lock the door"


def main(version: str, archive: str, tools: str, tokens: int) -> None:
    engine = (needle_rs.V2Engine if version == "2" else needle_rs.V3Engine).load(archive)
    times = []
    for most in 1, 1, tokens:
        start = time.perf_counter()
        answer = engine.generate(REQUEST, tools, max_new_tokens=most)
        times.append(time.perf_counter() - start)
    count = len(answer["token_ids"])
    print(
        json.dumps([answer.get("prompt_tokens") or answer["positions"] - count, count, *times[1:]])
    )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]))
