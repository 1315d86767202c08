"""Checks on the C that needlegen generates, and on the size of its machine code."""

import re
from pathlib import Path
from unittest import TestCase

from support import succeed

# For each kv_bits: a term of a query head's attention score, and how many dimensions it covers.
PRODUCTS = {
    8: (r"dot_keys\(dot{head}_0, k, load_inputs\(query{head}->values \+ (\d+)\)", 16),
    16: (r"add_exact_product\(dot{head}_0, splat\(q{head}\[(\d+)\]\), k\);", 1),
    32: (r"dot{head}_0 \+= q{head}\[(\d+)\] \* k;", 1),
}


def code_bytes(*paths: Path) -> int:
    sections = succeed("size", "-A", *paths).out
    return sum(int(size) for size in re.findall(r"^\.text\S*\s+(\d+)", sections, re.M))


def check_specialised(case: TestCase, source: Path, figures: dict[str, int]) -> None:
    """The only loops in a layer are over tokens and cached positions, and no call takes a shape."""
    layers = sorted(source.glob("layer_*.c"))
    case.assertEqual(len(layers), figures["num_layers"])
    for path in layers:
        code = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)
        case.assertNotRegex(code, r"\b(while|do|goto)\b")
        loops = set(re.findall(r"for \([^;]*; ([^;]*);", code))
        case.assertLessEqual(
            loops, {"t < step->tokens", "t < tile->end", "reader", "span.end", "key < span.end"}
        )
        case.assertEqual(code.count("void attend_group("), 1)
        for head in range(figures["num_heads"] // figures["num_kv_heads"]):
            pattern, step = PRODUCTS[figures["kv_bits"]]
            products = set(re.findall(pattern.format(head=head), code))
            case.assertEqual(products, {str(d) for d in range(0, figures["head_dim"], step)})
    for path in [*layers, source / "kernels.h"]:
        parameters = re.findall(
            r"^(?:static )?\w[\w ]* \w+\(([^)]*)\)(?: \{|;)", path.read_text(), re.M
        )
        case.assertTrue(parameters)
        integers = set(re.findall(r"\b(?:size_t|int|unsigned) (\w+)", " ".join(parameters)))
        case.assertLessEqual(integers, {"t", "thread", "position", "index", "id"})
    kernels = (source / "kernels.c").read_text()
    for_heads = re.findall(
        r"_(?:head|store_kv|key|value)\([^)]*\) \{(.*?)^\}", kernels, re.M | re.S
    )
    case.assertGreaterEqual(len(for_heads), 4)
    case.assertNotIn("for (", "".join(for_heads))
