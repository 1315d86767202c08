"""The template engine, and the vector functions of each instruction set."""

import re

from support import BUILD, ROOT, Case, compiler_for, kernels_here, run, succeed

EXPAND = BUILD / "tests/expand"


class Engine(Case):
    def test_expansion(self):
        inner = self.file("inner", "${n}\n  deeper\n")
        for template, expected in {
            "${1 + 2 * 3 << 1} ${7 % 4 == 3 && !0} ${-(2 - 5)} ${min(3, max(1, 2))}": "14 1 3 2\n",
            '${"a" + 1 + 2} ${0 ? NOPE : "}"} ${1 || 1 / 0} ${pad(3)} $(CC)': "a12 } 1 03 $(CC)\n",
            '${quote("a\\"??/é")} ${LIST[3 - 2]}': '"a\\"\\?\\?/\\303\\251" ${not} expanded\n',
            '$[i in range(1, 6, 2) join ", ": x[${i}]$];$[i in range(0): ${NOPE}$]': "x[1], x[3], x[5];\n",
            "f($\\\n$for i in range(1, 6, 2)\n  ${i},$\\\n$end\n)": "f(1,3,5,)\n",
            "$for i in range(3)\n  $if !i\n    a\n  $elif i == 1\n    b\n  $else\n    c\n  $end\n$end": "a\nb\nc\n",
            f'$# note\n$let n = 4\n  $include "{inner}", n': "  4\n    deeper\n",
            f'$let n = 4\n$include "{inner}", n = n + 1\n${{n}}': "5\n  deeper\n4\n",
            f'$each RECORDS\n  $include "{inner}"\n$end': "1\n  deeper\n2\n  deeper\n",
        }.items():
            self.assertEqual(succeed(EXPAND, self.file("t", template)).out, expected)

    def test_an_include_shares_no_variable(self):
        for outer, inner in (
            ("$let n = 1\n$include {}", "${n}"),
            ("$include {}\n${{n}}", "$let n = 1"),
        ):
            template = self.file("t", outer.format(f'"{self.file("inner", inner)}"'))
            self.assert_fails(run(EXPAND, template), "n is not defined")

    def test_errors_name_the_line(self):
        for line, cause in {
            "${NOPE}": "NOPE is not defined",
            "$assert 1 > 2": "failed",
            "$if 1": "no $end",
            "$each NOPE\n$end": "NOPE is not defined",
            "$[i in range(2): x": "expected '$]'",
            "$end": "unexpected",
            "${1 / 0}": "division by zero",
            "${5 - -99999999999999999999}": "too large",
            "${(1 << 40) * (1 << 40)}": "too large",
            "${1 << 64}": "a shift must be",
            '${"a" * 2}': "expected a number",
        }.items():
            self.assert_fails(run(EXPAND, self.file("t", f"text\n{line}\n")), "t:2: ", cause)


class Vectors(Case):
    def test_halves_and_the_exponential(self):
        for kernels in kernels_here():
            source = self.emit(
                architecture="attention", weights="random", d_model=16, num_heads=1, kernels=kernels
            )
            flags = re.findall(
                r"^(?:MODEL_FLAGS =|.*UNIT_FLAGS =)(.*?)(?:-c)?$",
                (source / "Makefile").read_text(),
                re.M,
            )
            client = ROOT / "tests/clients/vectors.c"
            succeed(
                *compiler_for(kernels),
                "-O2",
                *" ".join(flags).split(),
                f"-I{source}",
                client,
                "-lm",
                "-o",
                source / "check",
            )
            succeed(source / "check")
