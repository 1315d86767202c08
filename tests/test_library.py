"""The C interface, from a program that links two models."""

from checkpoints import LLAMA, write_llama, write_tokenizer
from support import CC, ROOT, Case, succeed
from texts import TEMPLATES, tokenizer_variant


class Library(Case):
    def test_two_models_in_one_program(self):
        folders, solo = [], []
        for name, width in (("first-one", 16), ("2nd.one", 32)):
            config = LLAMA["chat"] | {"vocab_size": 640, "hidden_size": width}
            weights = write_llama(self.folder(), config)
            write_tokenizer(weights, tokenizer_variant("plain"), TEMPLATES["chatml"])
            program = self.build(
                name=name, weights=weights, outputs=["executable", "static", "shared"]
            )
            folders.append(program.parent)
            solo.append(self.turns(program, "--max", 6, stdin="one\ntwo\nthree\n")[1])
        expected = [
            " ".join(map(str, t["answer"])) for pair in zip(*solo, strict=True) for t in pair
        ]

        for extension in ("a", "so"):
            libraries = [next(folder.glob(f"*.{extension}")) for folder in folders]
            flags = [f for folder in folders for f in (f"-I{folder}", f"-Wl,-rpath,{folder}")]
            client = self.folder() / "client"
            source = ROOT / "tests/clients/two_models.c"
            succeed(*CC, "-Wall", "-Wextra", source, *flags, *libraries, "-pthread", "-o", client)
            self.assertEqual([line.strip() for line in succeed(client).out.splitlines()], expected)

        exported = succeed("nm", "-D", "--defined-only", "-j", libraries[0]).out.split()
        header = (folders[0] / "first-one.h").read_text()
        self.assertIn("first_one_chat", exported)
        self.assertEqual([s for s in exported if f"{s}(" not in header and s[0] != "_"], [])
        succeed("clang", "-x", "c++", "-Werror", "-Wall", "-fsyntax-only", "-", stdin=header)
