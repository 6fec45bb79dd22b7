"""Weights by address, from a server on loopback. Run it after `make`. KINET_TEST_HUB=1 also asks Hugging Face."""

import hashlib
import os
import subprocess
import tempfile
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
WEIGHTS = (ROOT / "weights/ifrnet-s.safetensors").read_bytes()
DIGEST = hashlib.sha256(WEIGHTS).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append((self.path, self.headers))
        if "missing" in self.path:
            return self.send_error(404)
        if server.refusals:
            status, headers = server.refusals.pop(0)
            self.send_response(status)
            for name, value in {"Content-Length": 0, **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(b"x" * (status == 200))
        if "/resolve/" in self.path:
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{server.server_port}/stored")
            self.send_header("X-Linked-ETag", f'"{DIGEST}"')
            return self.end_headers()
        goes_on = self.headers["Range"] and self.headers["If-Range"] in (None, server.tag)
        start = min(int(self.headers["Range"][6:-1]), server.latest_start) if goes_on else 0
        rest = server.body[start:]
        self.send_response(206 if goes_on else 200)
        if goes_on:
            self.send_header("Content-Range", f"bytes {start}-{len(server.body) - 1}/{len(server.body)}")
        self.send_header("Content-Length", len(rest))
        self.send_header("ETag", server.tag)
        self.end_headers()
        self.wfile.write(rest[: server.breaks.pop(0) if server.breaks else None])

    def log_message(self, *_):
        pass


class Downloads(unittest.TestCase):
    def setUp(self):
        self.cache = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        self.server.requests, self.server.body, self.server.tag = [], WEIGHTS, '"a"'
        self.server.refusals, self.server.breaks, self.server.latest_start = [], [], len(WEIGHTS)
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.shutdown)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def convert(self, address, status=0, **more):
        variables = {"HOME": self.cache, "HF_ENDPOINT": self.url, "KINET_WEIGHTS_URL": self.url, **more}
        done = subprocess.run([ROOT / "bin/convert", address], env=variables, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr

    def test_a_file_is_fetched_once_and_again_if_it_is_damaged(self):
        for _ in range(2):
            self.assertIn("weights of ifrnet-s", self.convert(f"{self.url}/w.safetensors#sha256={DIGEST}"))
        self.assertEqual(len(self.server.requests), 1)
        next(self.cache.rglob("w.safetensors")).write_bytes(WEIGHTS[:-1] + b"?")
        self.assertIn("does not match", self.convert(f"{self.url}/w.safetensors"))
        self.assertEqual(next(self.cache.rglob("w.safetensors")).read_bytes(), WEIGHTS)

    def test_it_goes_on_where_it_broke_off_unless_the_file_has_changed(self):
        self.server.breaks = [1000] * 8
        self.convert(f"{self.url}/a")
        self.assertEqual(self.server.requests[-1][1]["Range"], "bytes=8000-")
        self.server.breaks = [1000] + [0] * 5
        self.assertIn("goes on where it stopped", self.convert(f"{self.url}/b", 1))
        self.server.body, self.server.tag = (ROOT / "weights/neuflow.safetensors").read_bytes(), '"b"'
        self.assertIn("weights of neuflow", self.convert(f"{self.url}/b"))

    def test_a_range_from_elsewhere_is_put_in_its_place(self):
        self.server.breaks, self.server.latest_start = [5000], 10
        self.convert(f"{self.url}/w#sha256={DIGEST}")

    def test_a_busy_server_is_asked_again_when_it_says(self):
        self.server.refusals = [(429, {"RateLimit": '"api";r=0;t=1'}), (503, {"Retry-After": "2"})]
        self.assertRegex(self.convert(f"{self.url}/w"), "(?s)again in 1 s.*again in 2 s.*No checksum")
        self.server.refusals = [(403, {"X-Error-Message": "It is gated."})]
        self.assertRegex(self.convert("hf:me/net/w", 1, HF_TOKEN="secret"), "It is gated.*your token")

    def test_a_download_has_a_limit(self):
        self.server.refusals = [(200, {"Content-Length": 10**15})]
        self.assertIn("it has over", self.convert(f"{self.url}/w", 1))

    def test_a_checksum_is_never_passed_over(self):
        self.server.body = WEIGHTS[:-1] + b"?"
        self.server.refusals = [(307, {"Location": "/new/net/resolve/main/w"})]
        self.assertIn("checksum", self.convert("hf:old/net/w", 1))
        self.assertIn("checksum", self.convert(f"{self.url}/w#SHA256:{DIGEST}", 1))
        self.assertIn("no checksum", self.convert(f"{self.url}/w#sha256=", 2))
        self.server.body, self.server.tag = WEIGHTS, f'"{64 * "a"}"'  # A store's tag, which is no SHA-256.
        self.server.refusals = [(307, {"Location": "/stored"})]
        self.convert("hf:me/net/w")

    def test_the_hubs_own_addresses_and_cache(self):
        for address, path in {
            "hf://models/me/net@refs/pr/1/a/w": "/me/net/resolve/refs%2Fpr%2F1/a/w",
            "hf://datasets/me/net@refs%2Fpr%2F2/w": "/datasets/me/net/resolve/refs%2Fpr%2F2/w",
        }.items():
            self.convert(address, HF_TOKEN="secret\r\n")
            self.assertEqual(self.server.requests[-2][0], path)
            self.assertEqual(self.server.requests[-2][1]["Authorization"], "Bearer secret")
        repository = self.cache / ".cache/huggingface/hub/models--me--kept"
        for name, content in (("refs/main", b"abc"), ("snapshots/abc/w", WEIGHTS)):
            (repository / name).parent.mkdir(parents=True)
            (repository / name).write_bytes(content)
        self.assertIn("weights of ifrnet-s", self.convert("hf:me/kept/w", HF_HUB_OFFLINE="1"))

    def test_a_published_name_has_terms_and_a_checksum(self):
        said = self.convert("rpknet-sintel", 1)
        self.assertEqual(self.server.requests[0][0], "/rpknet-sintel-e7cc969e.ckpt")
        self.assertRegex(said, "(?s)academic.*checksum.*e7cc969e")
        self.assertIn("rpknet-things", self.convert("rpknet-spring", 1))

    def test_imagenets_dla_has_a_name(self):
        self.convert("dla34-imagenet")
        self.assertEqual(self.server.requests[0][0], "/timm/dla34.in1k/resolve/main/model.safetensors")
        self.assertIn("dla34-imagenet", self.convert("dla-34", 1))

    def test_the_hub_gets_the_token_and_the_name_as_text(self):
        self.convert("hf:me/net@v 1/a b#?.safetensors", HF_TOKEN="secret")
        (path, first), (_, second) = self.server.requests
        self.assertEqual(path, "/me/net/resolve/v%201/a%20b%23%3F.safetensors")
        self.assertEqual((first["Authorization"], second["Authorization"]), ("Bearer secret", None))
        self.convert("hf:me/net@v 1/a b#?.safetensors", HF_HUB_OFFLINE="1")
        self.assertIn("HF_HUB_OFFLINE", self.convert("hf:me/net/other", 1, HF_HUB_OFFLINE="1"))
        self.assertIn("OWNER/REPO/FILE", self.convert("hf:me/../w", 2))
        self.server.body = WEIGHTS[:-1] + b"?"
        self.assertIn("checksum", self.convert("hf:me/net/other", 1))

    def test_a_proxy_is_used(self):
        self.convert("http://127.0.0.1:9/w", http_proxy=self.url)
        self.assertEqual(self.server.requests[0][0], "http://127.0.0.1:9/w")

    def test_a_failure_is_named_and_not_kept(self):
        said = self.convert(self.url.replace("//", "//me:secret@") + "/missing?key=secret", 1)
        self.assertIn("answers 404", said)
        self.assertNotIn("secret", said)
        self.server.body = b"<html>Sign in</html>"
        self.assertIn("web page", self.convert(f"{self.url}/w.pth", 1))
        self.assertEqual(list(self.cache.rglob("w.pth")), [])

    @unittest.skipUnless(os.environ.get("KINET_TEST_HUB"), "it needs the network")
    def test_the_real_hub(self):
        variables = os.environ | {"KINET_CACHE": str(self.cache), "HF_ENDPOINT": ""}
        self.assertIn("layer4.1.conv2.weight", self.convert("hf:timm/resnet18.a1_in1k/model.safetensors", **variables))


if __name__ == "__main__":
    unittest.main()
