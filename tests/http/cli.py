"""Runs relaxctl, and stands in for a daemon where a test needs one that misbehaves."""

import contextlib
import http.server
import json
import os
import subprocess
import threading

from harness import PATIENCE, SANITIZER_REPORT

SOUND = b'{"ok":true,"diagnostics":[]}'


def limited(most, symbol="n"):
    """A program that needs its one symbol to be at most `most`."""
    return f"fn main(x: float32[{symbol}]) {{\n  require({symbol} <= {most})\n  return x\n}}\n"


class Relaxctl:
    """The program, in a folder of the test's own, and always with the URL of a test's daemon."""

    def __init__(self, binary, folder, url):
        self.binary, self.folder = binary, folder
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("RELAXCTL", "NO_C"))}
        self.environment = inherited | {"RELAXCTL_URL": url, "TERM": "xterm"}

    def write(self, name, content):
        """Gives the name back. The content is bytes, text, JSON or an ONNX model."""
        if isinstance(content, dict):
            content = json.dumps(content)
        elif hasattr(content, "SerializeToString"):
            content = content.SerializeToString()
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def __call__(self, *words, status=0, env=None, **options):
        ended = subprocess.run(
            [self.binary, *map(str, words)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            encoding="utf-8",
            timeout=PATIENCE,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
        )
        assert not SANITIZER_REPORT.search(ended.stderr or ""), ended.stderr
        assert ended.returncode == status, (ended.stdout, ended.stderr)
        return ended

    def json(self, *words, **options):
        return json.loads(self(*words, "--format", "json", **options).stdout)

    def check(self, *words, **options):
        """The report's entry for the one model of a check."""
        (entry,) = self.json("check", *words, **options)["files"]
        return entry


def codes(entry):
    return [diagnostic["code"] for diagnostic in entry["diagnostics"]]


@contextlib.contextmanager
def stand_in(answer):
    """A server on loopback. `answer(number of the request)` gives a status, headers and a body.
    Yields its URL, and the list of bodies that it has received."""
    bodies = []

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers, body = answer(len(bodies))
            self.send_response(status)
            standard = {"Content-Type": "application/json", "Content-Length": len(body)}
            for name, value in (standard | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()
