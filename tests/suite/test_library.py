"""The C interface, from programs that link it, and the threads that it starts."""

from checkpoints import LLAMA, write_llama, write_tokenizer
from support import BUILD, CC, ROOT, TINY_HOME, Case, slow, steady, succeed
from texts import TEMPLATES, tokenizer_variant


@slow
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


class Fork(Case):
    def test_a_child_uses_and_closes_its_parents_session(self):
        library = self.build(**TINY_HOME, outputs=["static"])
        source, client = ROOT / "tests/clients/forks.c", self.folder() / "client"
        succeed(*CC, source, f"-I{library.parent}", library, "-pthread", "-o", client)
        child, parent = (line.split(" ", 1) for line in succeed(client).out.splitlines())
        self.assertEqual((child[0], parent[0]), ("1", "3"))
        self.assertEqual(steady(child[1]), steady(parent[1]))


class DefaultThreads(Case):
    def count(self, cores, groups="", limits=None, capacities=()):
        """needlegen's jobs and a session's threads, on a machine that has these files."""
        files = {f"sys/fs/cgroup/{name}": text for name, text in (limits or {}).items()}
        for core, capacity in enumerate(capacities):
            files[f"sys/devices/system/cpu/cpu{core}/cpu_capacity"] = capacity
        if groups:
            files["proc/self/cgroup"] = groups
        root = self.folder()
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        return tuple(map(int, succeed(BUILD / "tests/cores", cores, cwd=root).out.split()))

    def test_version_2_quotas(self):
        for group, limits, expected in [
            ("/", {"cpu.max": "100000 100000"}, 1),
            ("/", {"cpu.max": "5000 100000"}, 1),
            ("/", {"cpu.max": "125000 50000"}, 3),
            ("/", {"cpu.max": "max 100000"}, 64),
            ("/", {"cpu.max": "9900000 100000"}, 64),
            ("/", {"cpu.max": "100000 0"}, 64),
            ("/a/b:c", {"a/cpu.max": "800000 100000", "a/b:c/cpu.max": "200000 100000"}, 2),
            ("/a/b", {"a/cpu.max": "400000 100000", "a/b/cpu.max": "max 100000"}, 4),
            ("/a", {"other/cpu.max": "100000 100000"}, 64),
            ("/" + "long/" * 400, {"cpu.max": "200000 100000"}, 2),
        ]:
            self.assertEqual(self.count(64, f"0::{group}", limits), (expected, expected), limits)

    def test_version_1_quotas(self):
        groups = "5:cpuset:/other\n4:cpuacct,cpu:/docker/1f\n1:name=systemd:/other\n0::/"
        for folder, quota, expected in [
            ("cpu", 100000, 1),  # as the container sees it
            ("cpu/docker/1f", 150000, 2),
            ("cpu/docker", 400000, 4),
            ("cpu/docker/1f", -1, 64),
            ("cpu/other", 100000, 64),
        ]:
            limits = {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}
            self.assertEqual(self.count(64, groups, limits), (expected, expected), limits)

    def test_slow_cores(self):
        phone = [380] * 4 + [870] * 3 + [1024]
        for cores, capacities, expected in [
            (8, phone, 4),
            (4, phone, 4),  # kept to the slow ones
            (8, [160] * 4 + [500] * 2 + [1024] * 2, 4),
            (8, [760] * 6 + [1024] * 2, 8),
            (8, [1024] * 8, 8),
            (100, [], 64),
        ]:
            self.assertEqual(self.count(cores, capacities=capacities), (cores, expected))
        self.assertEqual(self.count(8, "0::/", {"cpu.max": "600000 100000"}, phone), (6, 4))
