"""Each check of lint/layout.py fails when it should."""

import sys

from support import ROOT, Case, run

GOOD = {
    "runtime/json/json.h": "",
    "runtime/model/model.h": '#include "../json/json.h"',
    "runtime/session/a.h": "",
    "runtime/session/b.h": "",
    "runtime/session/a.c": '#include "a.h"\n#include "b.h"\n#include "../model/model.h"',
    "generator/spec/spec.h": '#include "../../runtime/model/model.h"',
    "generator/import/chat/chat.h": '#include "../../spec/spec.h"',
    "generator/top.h": '#include "import/chat/chat.h"',
    "templates/layer/layer.c.in": "é" * 120,
}


class Layout(Case):
    def lint(self, files):
        root = self.folder()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        return run(sys.executable, ROOT / "tests/lint/layout.py", cwd=root)

    def test_a_good_tree(self):
        result = self.lint(GOOD)
        self.assertEqual((result.returncode, result.err), (0, ""))

    def test_includes_against_the_order(self):
        for name, header in {
            "runtime/json/x.c": "../model/model.h",
            "runtime/entry/x.c": "../../generator/spec/spec.h",
            "generator/x.c": "../runtime/session/a.h",
            "generator/spec/x.c": "../import/chat/chat.h",
            "generator/import/chat/x.c": "../../top.h",
        }.items():
            result = self.lint(GOOD | {name: f'\n#include "{header}"'})
            self.assert_fails(result, f"{name}:2:", "may not include")

    def test_what_would_escape_the_order(self):
        self.assert_fails(self.lint(GOOD | {"runtime/new/x.c": ""}), "runtime/new has no place")
        result = self.lint(GOOD | {"runtime/json/x.c": '#include "a.h"'})
        self.assert_fails(result, "runtime/json/a.h does not exist")

    def test_two_modules_that_use_each_other(self):
        result = self.lint(GOOD | {"runtime/session/b.c": '#include "a.h"'})
        self.assert_fails(result, "cycle", "runtime/session/a -> runtime/session/b")

    def test_a_test_module_that_imports_another(self):
        for line in "import test_b", "from test_b import Base":
            result = self.lint(GOOD | {"tests/suite/test_a.py": f"import support\n{line}"})
            self.assert_fails(result, "tests/suite/test_a.py:2: imports test_b")

    def test_intrinsics_stay_with_their_instruction_set(self):
        for name in "_mm256_add_epi8", "vdotq_laneq_s32", "wasm_i8x16_abs", "int8x16_t":
            self.assertEqual(self.lint(GOOD | {"templates/isa/x.h.in": name}).returncode, 0)
            result = self.lint(GOOD | {"templates/matrix/x.c.in": f"\ny = {name}(x);"})
            self.assert_fails(result, f"templates/matrix/x.c.in:2: {name} is an intrinsic")

    def test_a_long_template_line(self):
        result = self.lint(GOOD | {"templates/web/x.in": "x" * 121})
        self.assert_fails(result, "templates/web/x.in:1: 121 columns")
