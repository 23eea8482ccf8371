"""A real daemon on loopback, and a small client for it."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
import urllib.parse
import zlib
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 60  # seconds; only a failing test waits this long
SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|runtime error: ")


def wait_until(condition):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "what the test waited for did not happen"
        time.sleep(0.01)
    return result


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, response):
        return cls(response.status, response.headers, response.read())

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.body)

    def ok(self):
        """The body of a reply that must be a success."""
        assert self.status == 200, self.body[:2000]
        document = self.json
        assert document["ok"] is True
        return document

    def error(self, status, code=None):
        """The first error of a reply that must be a failure in the documented form."""
        assert self.status == status, self.body[:2000]
        assert self.headers["Content-Type"].startswith("application/json")
        document = self.json
        assert document["ok"] is False
        first = next(d for d in document["diagnostics"] if d["severity"] == "error")
        assert {"code", "message", "path"} <= first.keys()
        assert code in (None, first["code"]), first
        return first


class Client:
    """One keep-alive connection. A dict or list as a body is sent as JSON."""

    recordings = None

    def __init__(self, url, headers=None, tls=None):
        address = urllib.parse.urlsplit(url).netloc
        self.headers = headers or {}
        if tls:
            self.connection = http.client.HTTPSConnection(address, timeout=PATIENCE, context=tls)
        else:
            self.connection = http.client.HTTPConnection(address, timeout=PATIENCE)

    def send(self, method, path, body=None, headers=None):
        """Sends a request without waiting for its reply."""
        if isinstance(body, dict | list):
            body = json.dumps(body).encode()
        if self.recordings and isinstance(body, bytes | str) and len(body) < 1 << 16:
            recorded = body.encode() if isinstance(body, str) else body
            (self.recordings / str(zlib.crc32(recorded))).write_bytes(recorded)
        self.connection.request(method, path, body, self.headers | (headers or {}))
        return self

    def receive(self):
        return Reply.read(self.connection.getresponse())

    def request(self, method, path, body=None, headers=None):
        return self.send(method, path, body, headers).receive()

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def put(self, path, body, headers=None):
        return self.request("PUT", path, body, headers)

    def delete(self, path, headers=None):
        return self.request("DELETE", path, None, headers)

    def close(self):
        self.connection.close()


def clean_environment(extra=None):
    # An outer make's settings would reach the build of an export.
    dropped = "RELAXD_", "NOTIFY_", "BUILD", "CFLAGS", "MAKEFLAGS", "SANITIZE", "WERROR"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
    return inherited | (extra or {})


def refusal(binary, store, *flags, env=None):
    """What a daemon says when it must refuse to start."""
    command = [str(word) for word in (binary, "--port", "0", "--store", store, *flags)]
    ended = subprocess.run(
        command, env=clean_environment(env), capture_output=True, text=True, timeout=PATIENCE
    )
    assert ended.returncode in (1, 2) and not ended.stdout
    assert not SANITIZER_REPORT.search(ended.stderr), ended.stderr
    return ended.stderr


def process_status(pid):
    """The fields of /proc/PID/status, or none once the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except OSError:
        return {}
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def is_running(pid):
    return process_status(pid).get("State", "Z")[0] not in "ZX"


class Daemon:
    """relaxd on a free port, with its log and, unless one is given, its store in `directory`."""

    def __init__(self, binary, directory, *flags, store=None, env=None, **popen):
        self.store = Path(store or directory / "store")
        self.log_path = directory / "log"
        self.connections = []
        command = [binary, "--port", "0", "--store", self.store, *flags]
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdout=subprocess.PIPE,
                env=clean_environment(env),
                **{"stderr": log} | popen,
            )
        line = self.process.stdout.readline().decode()
        assert line.startswith("listening on "), self.log_path.read_text()
        self.url = line.split()[-1]
        self.port = urllib.parse.urlsplit(self.url).port

    def client(self, headers=None, tls=None):
        """A new connection, which is closed when the daemon stops."""
        self.connections.append(Client(self.url, headers, tls))
        return self.connections[-1]

    def socket(self):
        self.connections.append(socket.create_connection(("127.0.0.1", self.port), PATIENCE))
        return self.connections[-1]

    def workers(self):
        """The process ids of the daemon's children."""
        everyone = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
        parent = str(self.process.pid)
        return [x for x in everyone if process_status(x).get("PPid") == parent and is_running(x)]

    def removed_but_mapped(self):
        """The sizes of the mappings, in workers, of files that have left the store."""
        lines = []
        for pid in self.workers():
            with contextlib.suppress(OSError):
                lines += Path(f"/proc/{pid}/maps").read_text().splitlines()
        removed = [x for x in lines if str(self.store) in x and x.endswith("(deleted)")]
        ranges = (line.split()[0].split("-") for line in removed)
        return [int(end, 16) - int(start, 16) for start, end in ranges]

    def metric(self, sample):
        """The value of one sample of /metrics, named with its labels; 0 if it is absent."""
        with contextlib.closing(Client(self.url)) as client:
            lines = client.get("/metrics").text.splitlines()
        return sum(float(x.split()[-1]) for x in lines if x.rpartition(" ")[0] == sample)

    def await_metric(self, sample, value):
        wait_until(lambda: self.metric(sample) == value)

    @contextlib.contextmanager
    def frozen(self):
        """Stops the workers for a while, so that a request stays with them."""
        workers = self.workers()
        for pid in workers:
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: all(process_status(x)["State"][0] == "T" for x in workers))
        try:
            yield
        finally:
            for pid in set(workers) & set(self.workers()):
                os.kill(pid, signal.SIGCONT)

    def log(self):
        lines = self.log_path.read_text().splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.endswith("}\n")]

    def stop(self):
        """Ends the daemon, and fails unless it and its workers ended cleanly."""
        for connection in self.connections:
            connection.close()
        self.process.terminate()
        try:
            status = self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.process.stdout.close()
        log = self.log_path.read_text(errors="replace")
        report = SANITIZER_REPORT.search(log)
        assert not report, log[report.start() :][:6000]
        assert status in (0, -signal.SIGKILL), log[-4000:]


@contextlib.contextmanager
def temporary_daemon(binary, *flags):
    """A quiet one with a store of its own, for programs that have no fixtures."""
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(binary, Path(folder), "--log", "errors", *flags)
        try:
            yield daemon
        finally:
            daemon.stop()
