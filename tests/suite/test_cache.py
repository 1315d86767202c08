"""needlegen cache: what it lists, what it removes, and what it must leave alone."""

import fcntl
import json
import os
import select
import shutil
import subprocess

from hub_case import COMMIT, HubCase
from run_case import RunCase
from support import NEEDLEGEN, run, snapshot, succeed

PATIENCE = 600  # seconds, after which a test gives up instead of hanging
LAYER = {"architecture": "attention", "weights": "random", "d_model": 32, "num_heads": 2}


def size_of(folder):
    return sum(map(len, snapshot(folder).values()))


def write_tree(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class CacheCase(HubCase):
    def command(self, *words, **more):
        return run(NEEDLEGEN, "cache", *words, env=self.environment(), **more)

    def listed(self):
        return {model["name"]: model for model in json.loads(self.command("--json").out)["models"]}

    def remove(self, *words, **more):
        result = self.command("remove", *words, **more)
        self.assertEqual(result.returncode, 0, result.err)
        return result

    def download(self, *names):
        for name in names:
            self.assertEqual(self.get(name).returncode, 0)


class Listing(CacheCase):
    def test_a_cache_that_does_not_exist_is_empty_and_is_not_made(self):
        self.cache /= "absent"
        self.assertEqual(self.listed(), {})
        self.assertIn("is empty", self.command().out)
        self.assertIn("is empty", self.remove("--all").out)
        self.assert_fails(self.command("remove", "tiny"), "'tiny'", "empty")
        self.assertFalse(self.cache.exists())

    def test_a_models_download_and_build_are_listed_and_removed_together(self):
        hub, layer = self.spec(weights="hf:owner/Tiny"), self.spec(**LAYER)
        succeed(*RunCase.command(hub, "--info"), env=self.environment())
        built = size_of(self.cache / ".builds")
        succeed(*RunCase.command(layer, "--info"), env=self.environment())
        downloaded = size_of(self.cache / "owner")
        self.assertEqual(
            self.listed()["hf:owner/Tiny"],
            {
                "name": "hf:owner/Tiny",
                "specs": ["model"],
                "bytes": downloaded + built,
                "download_bytes": downloaded,
                "build_bytes": built,
                "calibration_bytes": 0,
            },
        )
        self.assertEqual(json.loads(self.command("--json").out)["bytes"], size_of(self.cache))
        row = rf"{downloaded / 1e3:.1f} kB +{built / 1e6:.1f} MB +-  hf:owner/Tiny \(model\)"
        self.assertRegex(self.command().out, row)
        self.assert_fails(self.command("remove", "model"), "hf:owner/Tiny", layer.resolve())
        self.remove(hub.name, cwd=hub.parent)
        self.assertEqual(list(self.listed()), [str(layer.resolve())])
        self.remove("model")
        self.assertEqual(list(self.cache.rglob("*")), [self.cache / ".builds"])
        succeed(*RunCase.command(hub, "--info"), env=self.environment())

    def test_files_that_commits_share_count_once(self):
        self.download("hf:owner/Tiny")
        first = self.listed()["hf:owner/Tiny"]["bytes"]
        self.commit = "1" * 40
        self.download("hf:owner/Tiny")
        hashes = size_of(self.cache / "owner/Tiny" / self.commit / "hashes")
        self.assertEqual(self.listed()["hf:owner/Tiny"]["bytes"], first + hashes)

    def test_entries_without_labels_as_earlier_versions_wrote_them(self):
        def build(name, *inputs):
            receipt = "".join(f"1,2,3.4 {self.cache}/{path}\n" for path in inputs)
            return {
                name: "program",
                "src/weights.bin": "weights",
                ".needlegen/lock": "",
                ".needlegen/manifest": f"stamp\n{'0' * 64}  src/weights.bin\n{'0' * 64}  {name}\n",
            } | ({".receipt/lock": "", ".receipt/lines": f"key\nchat\n{receipt}"} if inputs else {})

        self.download("hf:owner/Tiny")
        weights = f"owner/Tiny/{COMMIT}/files/model.safetensors"
        calibration = {"lock": "", "stamp": "s", "text.txt": "t", "rounded.bin": "r"}
        for folder, files in {
            f".builds/{'a' * 16}-run": build("tiny", weights, f".calibrations/{'d' * 16}/stamp"),
            f".builds/{'b' * 16}-serve": build("mine", "../mine.yaml"),
            f".builds/{'b' * 16}-model": build("libmodel.so"),
            f".calibrations/{'d' * 16}": calibration,
            f".calibrations/{'e' * 16}": calibration,
        }.items():
            write_tree(self.cache / folder, files)
        found = {
            name: (model["specs"], bool(model["build_bytes"]), model["calibration_bytes"])
            for name, model in self.listed().items()
        }
        self.assertEqual(
            found,
            {
                "hf:owner/Tiny": (["tiny"], True, 3),
                "b" * 16: (["mine"], True, 0),
                "e" * 16: ([], False, 3),
            },
        )
        self.remove("tiny", "mine", "e" * 16)
        self.assertEqual(snapshot(self.cache), {})


class Removing(CacheCase):
    def test_the_ways_to_name_a_repository(self):
        self.download("hf:owner/Tiny2")
        for name in "hf:owner/Tiny", "owner/tiny", "Tiny", "https://huggingface.co/owner/Tiny":
            self.download("hf:owner/Tiny")
            self.assertIn("Removed what the cache held for hf:owner/Tiny (", self.remove(name).out)
            self.assertEqual(list(self.listed()), ["hf:owner/Tiny2"])

    def test_a_wrong_name_or_wrong_usage_removes_nothing(self):
        self.download("hf:owner/Tiny", "hf:other/Tiny")
        before = snapshot(self.cache)
        for names, *words in (
            (["hf:other/Tiny", "hf:owner/Tinny"], "the nearest is 'hf:owner/Tiny'"),
            (["hf:owner/Tiny:Q4_K_M"], "the nearest is 'hf:owner/Tiny'"),
            (["Tiny"], "hf:other/Tiny or hf:owner/Tiny"),
            *[([name], "no model") for name in ("", ".", "..", "owner", "*", self.cache)],
        ):
            self.assert_fails(self.command("remove", *names), "nothing was removed", *words)
        for line in "remove", "--all", "remove Tiny --all", "clear", "remove --all --json":
            self.assert_fails(self.command(*line.split()), "usage:", status=2)
        self.assertTrue(snapshot(self.cache) == before)

    def test_the_files_of_others_stay(self):
        self.download("hf:owner/Tiny")
        self.cut = 50_000
        self.assert_fails(self.get("hf:owner/Half"), "again to resume")
        others = {
            "chat.json": "[]",
            ".needlegen_history": "hello",
            "owner/Tiny/notes.txt": "mine",
            "owner/Tiny/refs/notes.txt": "mine",
            "project/data/lock": "",
            "project/data/range": "mine",
            "hub/models--owner--Tiny/refs/main": COMMIT,
            ".builds/notes/src/main.c": "mine",
            f".builds/{'a' * 16}-run/chat.json": "[]",
        }
        write_tree(self.cache, others | {f".builds/{'a' * 16}-run/src/weights.bin": "ours"})
        self.assertIn("files that needlegen did not write", self.remove("--all").err)
        self.assertEqual(snapshot(self.cache), {k: text.encode() for k, text in others.items()})
        self.assertEqual(self.listed(), {})

    def test_no_link_is_followed(self):
        self.download("hf:owner/Tiny")
        outside = shutil.copytree(self.cache, self.folder() / "outside")
        build = f".builds/{'a' * 16}-run"
        write_tree(outside, {f"{build}/src/weights.bin": "theirs"})
        weights = f"owner/Tiny/{COMMIT}/files/model.safetensors"
        (self.cache / weights).unlink()
        for link, target in {
            weights: weights,
            f"owner/Tiny/{COMMIT}/files/folder": "owner",
            f"owner/Tiny/{'1' * 40}": f"owner/Tiny/{COMMIT}",
            "owner/Linked": "owner/Tiny",
            "linked": "owner",
            build: build,
            f".builds/{'b' * 16}-run/src": f"{build}/src",
        }.items():
            (self.cache / link).parent.mkdir(parents=True, exist_ok=True)
            (self.cache / link).symlink_to(outside / target)
        before, real = snapshot(outside), self.cache
        self.cache = self.folder() / "link"
        self.cache.symlink_to(real)  # the cache itself may be a link
        self.assertEqual(list(self.listed()), ["hf:owner/Tiny"])
        self.assertLess(self.listed()["hf:owner/Tiny"]["bytes"], len(before[weights]))
        self.remove("--all")
        self.assertFalse((real / "owner/Tiny" / COMMIT).exists())
        self.assertTrue(snapshot(outside) == before)

    def test_what_a_running_build_uses_stays(self):
        # The compiler is a script that reports its start, and then waits for a named pipe.
        fifo = self.folder() / "go"
        os.mkfifo(fifo)
        script = f'#!/bin/sh\n[ "$1" = --version ] && exit\necho started >&2\ncat {fifo}\n'
        compiler = self.file("cc", script)
        compiler.chmod(0o755)
        for words in ["hf:owner/Tiny", "-o", self.folder()], ["run", self.local]:
            self.download("hf:owner/Tiny", "hf:owner/Idle")
            command = [NEEDLEGEN, *words, "--cc", compiler, "-j", "1"]
            env = os.environ | self.environment()
            with subprocess.Popen(command, env=env, stderr=subprocess.PIPE) as process:
                try:
                    self.assertIn(b"started\n", process.stderr)
                    busy = str(self.local.resolve()) if "run" in words else "hf:owner/Tiny"
                    before = self.listed()[busy]
                    self.assert_fails(self.command("remove", "--all"), busy, "is using it")
                    self.assertEqual(self.listed(), {busy: before})
                finally:
                    process.terminate()
            self.remove(busy)

    def test_a_download_that_waited_for_a_removal_locks_anew(self):
        self.download("hf:owner/Tiny")
        command = [NEEDLEGEN, "hf:owner/Tiny", "--emit-c", "-o", self.folder()]
        env, path = os.environ | self.environment(), self.cache / "owner/Tiny/lock"

        def is_waiting():
            ready = select.select([process.stderr], [], [], PATIENCE)[0]
            return ready and b"waiting" in process.stderr.readline()

        with path.open("w") as old:
            fcntl.flock(old, fcntl.LOCK_EX)
            self.assert_fails(self.command("remove", "Tiny"), "is using it")
            pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
            process = subprocess.Popen(command, env=env, bufsize=0, **pipes)
            self.addCleanup(process.kill)
            self.assertTrue(is_waiting())
            path.unlink()
            with path.open("w") as new:
                fcntl.flock(new, fcntl.LOCK_EX)
                fcntl.flock(old, fcntl.LOCK_UN)
                self.assertTrue(is_waiting())
        process.communicate()
        self.assertEqual(process.returncode, 0)
