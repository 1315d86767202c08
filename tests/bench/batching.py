"""Measures continuous batching: the server's throughput and latency with 1 to 16 clients at once,
on one core. llama.cpp and OpenVINO GenAI decode as many sequences in one batch for comparison. It
also draws the plot docs/clients.svg, into build/bench."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

import llama_peer
import openvino_peer
import plot
import servers
import worker
from chat_models import PROSE, SMALLEST, checkpoint, served
from measure import WORK, alternate, ratio, row, table

COUNTS, SLOTS, TOKENS = (1, 2, 4, 8, 16), 8, 64
TOPICS = "rivers", "bread", "chess", "bees", "glass", "trains", "sleep", "maps"
REQUESTS = "Write a long essay about {}.", "Tell me a long story about {}."
PROMPTS = [text.format(topic) for text in REQUESTS for topic in TOPICS]


def throughput(server: servers.Server, clients: int) -> float:
    start = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        tokens = sum(
            pool.map(server.tokens, (servers.request(p, TOKENS) for p in PROMPTS[:clients]))
        )
    return tokens / (time.perf_counter() - start)


def latency(server: servers.Server, clients: int) -> float:
    """The median client's seconds for its whole answer."""

    def wait(prompt: str) -> float:
        start = time.perf_counter()
        server.tokens(servers.request(prompt, TOKENS))
        return time.perf_counter() - start

    with ThreadPoolExecutor(clients) as pool:
        return median(pool.map(wait, PROMPTS[:clients]))


def longest_pause(server: servers.Server) -> float:
    """The longest gap between two tokens of a stream while another client's prompt of 4,000 tokens
    is prefilled, as a multiple of the stream's usual gap."""
    stream = server.arrivals(servers.request(PROMPTS[0], 2000, temperature=1, seed=1))
    usual = median(b - a for a, b in itertools.pairwise(itertools.islice(stream, 40)))
    longest, last = 0.0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        long = pool.submit(server.tokens, servers.request("so on " * 2000, 1))
        for seed in itertools.count(2):  # a stream may end before the prompt does
            for arrival in stream:
                longest, last = max(longest, arrival - last), arrival
                if long.done():
                    return longest / usual
            stream = server.arrivals(servers.request(PROMPTS[0], 2000, temperature=1, seed=seed))
            last = next(stream)
    raise AssertionError


def beside_llama(own: servers.Server, clients: int) -> list[float]:
    """Our throughput and latency, and llama.cpp's. Its library stands in for its server, of which
    there is no build for AVX2 to be had, and is spared the HTTP."""
    model = llama_peer.convert(checkpoint(SMALLEST), "int8")
    with worker.start(1, *llama_peer.command(model, 1, {"copies": clients})) as generate:
        figures = alternate(
            lambda: throughput(own, clients),
            lambda: latency(own, clients),
            lambda: generate(PROSE[:8], TOKENS).decode,
        )
    return [*figures, clients * TOKENS / figures[-1]]


def many_clients() -> None:
    table(
        "Continuous batching: SmolLM2-135M, `int8`",
        *("Clients", "needlegen, tokens/s", "Speedup over one client", "needlegen, latency in s"),
        *("llama.cpp, tokens/s", "llama.cpp, latency in s"),
    )
    model = openvino_peer.convert(checkpoint(SMALLEST), "int8")
    batch = openvino_peer.command(model, 1, openvino_peer.PAGED | {"copies": SLOTS})
    with ExitStack() as stack:
        own = stack.enter_context(servers.start(1, served(SMALLEST), "--serve"))
        generate = stack.enter_context(worker.start(1, *batch))
        figures = []
        for clients in COUNTS:
            figures.append(beside_llama(own, clients))
            row(clients, figures[-1][0], ratio(figures[-1][0], figures[0][0]), *figures[-1][1:])
        (WORK / "clients.svg").write_text(plot.draw_clients(COUNTS, figures))
        ours, theirs = alternate(
            lambda: throughput(own, SLOTS), lambda: generate(PROSE[:8], TOKENS).decode
        )
        print(
            f"\nOpenVINO's batch of {SLOTS}: {theirs:.0f} tokens/s; speedup: {ratio(ours, theirs)}"
        )
        print(f"The longest pause beside a long prompt: {longest_pause(own):.1f} steps")
