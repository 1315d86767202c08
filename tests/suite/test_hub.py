"""Downloads, from a stand-in for the hub on this machine's loopback."""

import base64
import copy
import json
import re
import shutil
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

from checkpoints import LLAMA, llama_tensors, write_llama, write_safetensors
from hub_case import COMMIT, HubCase, etag, xet_hash
from support import NEEDLEGEN, ROOT, TINY_HOME, archive, run, snapshot, succeed, upstream

TOKEN = "hf_secretToken123"
WEIGHTS = "model.safetensors"
ABSENT_BEFORE = ["tokenizer.json"]


class Downloads(HubCase):
    def test_downloads_once(self):
        first = self.get()
        self.assert_built(first)
        self.assertIn("downloading owner/Tiny/model.safetensors", first.err)
        self.assert_built(self.get())
        self.assertEqual({request[0] for request in self.requests}, {"HEAD"})
        self.assert_built(self.get(f"hf:owner/Tiny@{COMMIT}"))
        self.assertEqual(self.requests, [])

    def test_a_branch_that_moves(self):
        self.assert_built(self.get())
        self.files = snapshot(write_llama(self.local, LLAMA["llama3"]))
        self.commit = "1" * 40
        self.assert_built(self.get())

    def test_offline(self):
        self.assert_fails(self.get(HF_HUB_OFFLINE="1"), "config.json", "HF_HUB_OFFLINE")
        self.assertEqual(self.requests, [])
        self.assert_built(self.get())
        self.assert_built(self.get(HF_HUB_OFFLINE="TRUE"))
        self.assertEqual(self.requests, [])
        self.assert_built(self.get(TRANSFORMERS_OFFLINE="1"))
        self.assertEqual(self.requests, [])

    def test_a_hub_out_of_reach(self):
        self.assert_built(self.get())
        self.stop_hub()
        self.assert_built(self.get())
        self.assert_fails(self.get("hf:owner/other"), "out of reach")

    def test_damage_is_caught_on_the_way_and_in_the_cache(self):
        self.damage = lambda data: data[:-1] + b"!"
        self.assert_fails(self.get(), "model.safetensors", "hash")
        self.assertLess(sum(map(len, snapshot(self.cache).values())), 2000)
        self.damage = lambda data: data
        self.assert_built(self.get())
        next(self.cache.rglob("files/config.json")).write_text("{}")
        self.assert_built(self.get())

    def test_a_broken_download_goes_on(self):
        self.cut = 50_000
        self.assert_fails(self.get(), "model.safetensors", "again to resume")
        self.cut = None
        self.assert_built(self.get())
        self.assertEqual(self.sent, sum(map(len, self.files.values())))

    def test_two_at_once(self):
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(lambda _: copy.copy(self).get(), range(2)))
        self.assertEqual([result.returncode for result in results], [0, 0])
        self.assertEqual(self.sent, sum(map(len, self.files.values())))

    def test_a_missing_file(self):
        del self.files["model.safetensors"]
        self.assert_fails(self.get(), "neither model.safetensors")

    def test_a_404_is_final_only_for_a_commit(self):
        weights = self.files.pop(WEIGHTS)
        self.assert_fails(self.get(), "neither model.safetensors")
        self.files[WEIGHTS] = weights
        self.assert_fails(self.get(f"hf:owner/Tiny@{COMMIT}"), "neither model.safetensors")
        self.assertEqual(self.requests, [])
        self.assert_built(self.get())
        self.assert_built(self.get(f"hf:owner/Tiny@{COMMIT}"))

    def test_a_new_commit_with_the_same_files(self):
        self.assert_built(self.get())
        self.commit, self.sent = "1" * 40, 0
        self.assert_built(self.get())
        shutil.rmtree(self.cache / "owner/Tiny" / COMMIT)
        self.assert_built(self.get(HF_HUB_OFFLINE="1"))
        self.assertEqual(self.sent, 0)

    def test_an_adapter_is_noticed(self):
        self.files["adapter_config.json"] = b"{}"
        self.faults["HEAD", False, "adapter_config.json"] = [(503, {"Retry-After": 0})]
        self.assert_fails(self.get(), "adapter_config.json")

    def test_a_spec_with_a_hash_names_a_commit(self):
        texts = [path.read_text() for path in ROOT.glob("models/*.yaml")]
        pinned = [text for text in texts if "hf:" in text and "sha256:" in text]
        self.assertGreaterEqual(len(pinned), 3)
        for text in pinned:
            self.assertRegex(text, r"weights: hf:\S+@[0-9a-f]{40}\n")


class EarlierCaches(HubCase):
    """As the first release wrote them."""

    def write_cache(self, absent):
        folder = self.cache / "owner/Tiny"
        notes = {f"{COMMIT}/hashes/{name}": b"absent" for name in absent}
        for name, data in self.files.items():
            if name not in absent:
                notes[f"{COMMIT}/files/{name}"] = data
                notes[f"{COMMIT}/hashes/{name}"] = etag(name, data).encode()
        for name, data in (notes | {"refs/main": COMMIT.encode(), "lock": b""}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)

    def test_opens_whole(self):
        self.write_cache(ABSENT_BEFORE)
        names = "hf:owner/Tiny", f"hf:owner/Tiny@{COMMIT}"
        for name in names:
            self.assert_built(self.get(name, HF_HUB_OFFLINE="1"))
        self.logins = [f"Bearer {TOKEN}"]
        self.assert_built(self.get(names[1]))
        self.stop_hub()
        for name in names:
            self.assert_built(self.get(name))
        self.assertEqual(self.sent, 0)

    def test_a_remembered_404_is_asked_again(self):
        self.write_cache([*ABSENT_BEFORE, WEIGHTS])
        self.assert_built(self.get())
        self.assertEqual(self.sent, len(self.files[WEIGHTS]))

    def test_a_file_never_asked_for_is_not_taken_as_absent(self):
        self.write_cache([])
        self.assert_fails(self.get(HF_HUB_OFFLINE="1"), "tokenizer.json", "not in the cache")


class Secrets(HubCase):
    def sent_with(self, **env):
        """The logins that reach the hub."""
        self.get("hf:owner/Tiny/absent.cact", **env)
        return {login for _, _, login in self.requests}

    def test_the_token_goes_to_the_hub_alone(self):
        self.logins = [f"Bearer {TOKEN}"]
        self.assert_fails(self.get(), "401", "HF_TOKEN", "hf auth login")
        folder, log = self.spy()
        result = self.get("hf:owner/Tiny", "-v", HF_TOKEN=TOKEN, PATH=folder)
        self.assert_built(result)
        self.assertEqual({auth for _, path, auth in self.requests if "/store/" in path}, {None})
        self.assertIn("resolve", log.read_text())
        self.assertNotIn(TOKEN, log.read_text() + result.err)
        self.assertNotIn(TOKEN.encode(), b"".join(snapshot(self.cache).values()))

    def test_where_a_token_is_found(self):
        for place in ".cache/huggingface", "xdg/huggingface", "hf", "named":
            (self.home / place).mkdir(parents=True)
            (self.home / place / "token").write_text(f" hf_{place}\r\n")
        (self.home / "named/stored_tokens").write_text(
            "[oauth-a]\nhf_token = hf_a\n\n[oauth-b]\nexpires_at = 1\nhf_token = hf_b\n"
        )
        env = {}
        for more, token in (  # each comes before those above it
            ({}, "hf_.cache/huggingface"),
            ({"XDG_CACHE_HOME": self.home / "xdg"}, "hf_xdg/huggingface"),
            ({"HF_HOME": "~/hf"}, "hf_hf"),
            ({"HF_TOKEN_PATH": "${HOME}/$PLACE/token", "PLACE": "named"}, "hf_named"),
            ({"HUGGING_FACE_HUB_TOKEN": "hf_older"}, "hf_older"),
            ({"HF_TOKEN": " hf_newer \n"}, "hf_newer"),
            ({"HF_PROFILE": "b"}, "hf_b"),
        ):
            env |= more
            self.assertEqual(self.sent_with(**env), {f"Bearer {token}"})
        self.assertEqual(self.sent_with(HF_HUB_DISABLE_IMPLICIT_TOKEN="1"), {None})
        self.assertEqual(self.sent_with(HF_TOKEN_PATH=self.home / "none"), {None})

    def test_a_saved_token_that_is_stale_or_malformed(self):
        path = self.file("token", TOKEN)
        self.logins = ["Bearer hf_other"]
        self.assert_fails(self.get(HF_TOKEN_PATH=path), "401", path)
        self.logins = [None]
        self.assert_built(self.get(HF_TOKEN_PATH=path))
        path.write_text(f"{TOKEN} x")
        result = self.get(HF_TOKEN_PATH=path)
        self.assert_fails(result, path, "does not look like a token")
        self.assertNotIn(TOKEN, result.err)

    def test_a_password_in_the_endpoint(self):
        self.logins = ["Basic " + base64.b64encode(b'ann:hunter2/@"\\').decode()]
        (folder, log), host = self.spy(), f"127.0.0.1:{self.hub.server_port}"
        env = {"PATH": folder, "HF_TOKEN_PATH": self.file("token", TOKEN)}

        def get(endpoint):
            result = self.get("hf:owner/Tiny", "-v", HF_ENDPOINT=endpoint, **env)
            self.assertNotIn("hunter2", result.out + result.err + log.read_text())
            return result

        self.assert_built(get(f'http://ann:hunter2%2F@"\\@{host}'))
        self.assertEqual({auth for _, path, auth in self.requests if "/store/" in path}, {None})
        self.assert_fails(get(f"ann:hunter2@{host}"), "401", host)
        self.assert_fails(get(f"http://hunter2@{host}"), "401")
        self.assert_fails(get(f"http://ann:1/hunter2@{host}"), "HF_ENDPOINT", "%2F")
        self.assert_fails(get(f"http://ann:hunter2%0A@{host}"), "HF_ENDPOINT", "control")

    def test_a_password_in_a_proxy_that_curl_refuses(self):
        host = f"127.0.0.1:{self.store.server_port}"
        for proxy in f"http://ann:hunter2@{host}x", f"odd://ann:hunter2@{host}":
            result = self.get("hf:owner/Tiny", "-v", http_proxy=proxy, no_proxy="", NO_PROXY="")
            self.assert_fails(result, "out of reach", "proxy")
            self.assertNotIn("hunter2", result.err)


class Retries(HubCase):
    def test_each_request_is_tried_again(self):
        for place in ("HEAD", False, "config.json"), ("GET", False, "config.json"):
            self.faults[place] = [(status, {"Retry-After": 0}) for status in (429, 500, 502, 408)]
        self.faults["HEAD", False, WEIGHTS] = [(None, {})]
        self.faults["GET", True, WEIGHTS] = [(status, {"Retry-After": 0}) for status in (503, 504)]
        self.assert_built(self.get())
        self.assertFalse(any(self.faults.values()))

    def test_waits_as_told(self):
        self.faults["HEAD", False, "config.json"] = [
            (503, {"Retry-After": formatdate(time.time() - 5, usegmt=True)}),
            (429, {"RateLimit": '"resolvers";r=0;t=1', "Retry-After": 9}),
            (429, {"RateLimit": '"resolvers";r=5;t=9', "Retry-After": 1}),
        ]
        spy = self.folder() / "sleeps.so"
        succeed("clang", "-shared", "-fPIC", ROOT / "tests/clients/sleeps.c", "-o", spy)
        result = self.get(LD_PRELOAD=spy)
        self.assertEqual(re.findall(r"sleep\((\d+)\)", result.err), ["0", "1", "1"])
        self.assert_built(result)
        for words in "1 of 5 in 0 s", "2 of 5 in 1 s", "3 of 5 in 1 s":
            self.assertIn(words, result.err)

    def test_gives_up_and_remembers_nothing(self):
        self.faults["HEAD", False, WEIGHTS] = [(503, {"Retry-After": 0})] * 6
        self.assert_fails(self.get(), WEIGHTS, "the hub answered 503")
        tomorrow = formatdate(time.time() + 86400, usegmt=True)
        self.faults["HEAD", False, WEIGHTS] = [(429, {"Retry-After": tomorrow})]
        self.assert_fails(self.get(), "429", "a wait of 86")
        self.assert_built(self.get())

    def test_a_cached_copy_spares_a_long_wait(self):
        self.assert_built(self.get())
        self.faults["HEAD", False, "config.json"] = [(429, {"Retry-After": 300})]
        result = self.get()
        self.assert_built(result)
        self.assertIn("using the cached copy", result.err)
        self.assertEqual(len(self.requests), 1)


class SharedCache(HubCase):
    def write_cache(self, model="Tiny", links=True):
        """The weights lie in the store that models share. Returns their file."""
        root = self.home / ".cache/huggingface/hub"
        folder = root / f"models--owner--{model}"
        for part in "refs", "blobs", f"snapshots/{COMMIT}":
            (folder / part).mkdir(parents=True)
        (folder / "refs/main").write_text(COMMIT)
        stored = xet_hash(self.files[WEIGHTS])
        stored = root / "blobs" / stored[:2] / stored
        stored.parent.mkdir(parents=True)
        for name, data in self.files.items():
            blob, path = f"blobs/{etag(name, data)}", folder / f"snapshots/{COMMIT}/{name}"
            if links:
                path.symlink_to(f"../../{blob}")
            if links and name == WEIGHTS:
                (folder / blob).symlink_to(f"../../{stored.relative_to(root)}")
            path.write_bytes(data)
        return stored

    def test_it_is_used_checked_and_left_alone(self):
        stored, data = self.write_cache(), self.files[WEIGHTS]
        for offline in "1", "":
            self.assert_built(self.get(HF_HUB_OFFLINE=offline))
        self.assertEqual(self.sent, 0)
        stored.write_bytes(data[:-1])
        self.assert_fails(self.get(HF_HUB_OFFLINE="1"), WEIGHTS, "not in the cache")
        self.assert_built(self.get())
        self.assertEqual((self.sent, stored.read_bytes()), (len(data), data[:-1]))

    def test_blobs_of_another_model(self):
        self.write_cache("Other")
        self.assert_built(self.get())
        self.assert_built(self.get(HF_HUB_OFFLINE="1"))
        self.assertEqual(self.sent, 0)
        shutil.rmtree(self.home / ".cache/huggingface/hub/models--owner--Other")
        self.cache = self.folder()
        self.assert_built(self.get())
        self.assertEqual(self.sent, len(self.files["config.json"]))
        shutil.rmtree(self.home / ".cache")
        self.assert_built(self.get())
        self.assertEqual(self.sent, sum(map(len, self.files.values())))

    def test_copies_in_place_of_links(self):
        self.write_cache(links=False)
        moved = (self.home / ".cache/huggingface/hub").rename(self.home / "a[1]")
        for offline in "1", "":
            self.assert_built(self.get(HUGGINGFACE_HUB_CACHE=moved, HF_HUB_OFFLINE=offline))
        self.assertEqual(self.sent, 0)


class AsHuggingFaceHubWrites(HubCase):
    def test_its_cache_and_its_token(self):
        script = f"""
import sys
from pathlib import Path
from huggingface_hub import constants, hf_hub_download
from huggingface_hub.utils._shared_blobs import publish_blob_to_shared_store
Path(constants.HF_TOKEN_PATH).write_text("{TOKEN}")
hf_hub_download("owner/Tiny", "config.json")
blob = Path(hf_hub_download("owner/Tiny", "{WEIGHTS}")).resolve()
assert publish_blob_to_shared_store(blob_path=str(blob), xet_hash=sys.argv[1],
    cache_dir=constants.HF_HUB_CACHE, expected_size=blob.stat().st_size)
"""
        self.logins = [f"Bearer {TOKEN}"]
        places = {"HF_HOME": "", "HF_HUB_CACHE": "hub", "HF_TOKEN_PATH": "token"}
        env = {name: str(self.home / place) for name, place in places.items()}
        env = self.environment() | env | {"HF_HUB_DISABLE_XET": "1"}
        upstream("-c", script, xet_hash(self.files[WEIGHTS]), env=env)
        self.sent = 0
        for offline in "1", "":
            self.assert_built(self.get(HF_HOME=self.home, HF_HUB_OFFLINE=offline))
        self.assertEqual(self.sent, 0)


class Inspecting(HubCase):
    def look(self, name="hf:owner/Tiny"):
        self.sent = 0
        return run(NEEDLEGEN, "inspect", name, "--json", env=self.environment())

    def assert_as_on_disk(self, local, name="hf:owner/Tiny", share=0.2):
        result = self.look(name)
        self.assertEqual(result.returncode, 0, result.err)
        self.assertEqual(json.loads(result.out), self.inspect(local))
        self.assertLessEqual(self.sent, share * sum(map(len, self.files.values())))

    def test_one_file(self):
        self.assert_as_on_disk(self.local)
        self.assert_built(self.get())
        self.assert_as_on_disk(self.local, share=0)

    def test_each_kind_of_checkpoint(self):
        for name in "untied", "qwen2", "qwen3", "gemma3":
            with self.subTest(name):
                local = write_llama(self.folder() / "tiny", LLAMA[name])
                self.files, self.cache = snapshot(local), self.folder()
                self.assert_as_on_disk(local)

    def test_shards(self):
        tensors = llama_tensors(LLAMA["small"])
        shards = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(tensors)}
        for shard in set(shards.values()):
            part = {name: tensors[name] for name in tensors if shards[name] == shard}
            write_safetensors(self.local / shard, part, "F32")
        (self.local / WEIGHTS).unlink()
        (self.local / f"{WEIGHTS}.index.json").write_text(json.dumps({"weight_map": shards}))
        self.files = snapshot(self.local)
        self.assert_as_on_disk(self.local)
        self.assert_built(self.get())

    def test_a_head_that_is_stored_though_tied(self):
        config = json.loads(self.files["config.json"]) | {"tie_word_embeddings": True}
        (self.local / "config.json").write_text(json.dumps(config))
        data = self.files[WEIGHTS]
        start = 8 + struct.unpack_from("<Q", data)[0]
        header, body = json.loads(data[8:start]), data[start:]
        self.assertNotIn("lm_head.weight", header)
        embedding = header["model.embed_tokens.weight"]
        values, counts = body[slice(*embedding["data_offsets"])], set()
        header["lm_head.weight"] = embedding | {"data_offsets": [len(body), len(body + values)]}
        text = json.dumps(header).encode()
        for head in values, values[4:] + values[:4]:
            (self.local / WEIGHTS).write_bytes(struct.pack("<Q", len(text)) + text + body + head)
            self.files, self.cache = snapshot(self.local), self.folder()
            self.assert_as_on_disk(self.local)
            counts.add(self.inspect(self.local)["parameters"])
        self.assertEqual(len(counts), 2)

    def test_needle_archives(self):
        for path in TINY_HOME["weights"], archive("third"):
            self.files, self.cache = {path.name: path.read_bytes()}, self.folder()
            name = f"hf:owner/Tiny/{path.name}"
            self.assert_as_on_disk(
                self.spec(name="a", weights=path), self.spec(name="a", weights=name)
            )

    def test_the_hash_and_the_header_are_checked(self):
        digest = etag(WEIGHTS, self.files[WEIGHTS])
        self.assertEqual(self.look(self.spec(weights="hf:owner/Tiny", sha256=digest)).returncode, 0)
        self.assert_fails(self.look(self.spec(weights="hf:owner/Tiny", sha256="a" * 64)), digest)
        self.files[WEIGHTS] = self.files[WEIGHTS][:-1]
        self.assert_fails(self.look(), WEIGHTS, "the file is cut")

    def test_a_server_without_ranges(self):
        self.ranges = False
        self.assert_as_on_disk(self.local, share=2)
