"""Mixed good and bad requests, and deployments of ever new models, while a worker is killed every
second.

Conversations go on in states meanwhile, and none may lose or gain a step.

Each request must get its right answer or its right error. Only a request on a killed worker may
fail otherwise, and disk, memory and descriptors must stay flat. One worker is never killed, so that
a leak in workers shows too.

Usage: soak.py RELAXD REQUESTS
"""

import contextlib
import hashlib
import json
import os
import random
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

from harness import PATIENCE, Reply, process_status, temporary_daemon, wait_until
from large_models import ROW, product, run_of_product
from samples import FIRST_REQUEST, adder, module, padded, run_of, slow_run
from stateful import JOURNAL, entry
from tensors import decode

CLIENTS = 8
CONVERSATIONS = 2
WORKERS = 3
PREPARED_REQUESTS = 10_000
BODY_LIMIT = 1_100_000  # room for a model whose weights are shared
ALLOWED_GROWTH_KIB = 8192


def gives(data):
    return lambda reply: reply.ok()["result"]["data"] == data


def fails(status, code=None):
    return lambda reply: reply.error(status, code)


def choose_request(rng):
    """A method, a path, a body, and a test of the reply."""
    x, amount = rng.randrange(1000), rng.randrange(1000)
    run = run_of(adder(amount), [x])
    text = json.dumps(run).encode()
    softmax = {"let": "y", "op": "nn.softmax", "args": ["x"], "attrs": {"axis": 1 + amount}}

    def infers(reply):
        main = reply.ok()["functions"]["main"]
        return main["bindings"][0]["struct_info"]["shape"] == ["n", 6]

    weighted = [
        (250, "POST", "/v1/run", run, gives([x + amount])),
        (200, "POST", "/v1/run", run_of("seven", [x, amount]), gives([x + 7, amount + 7])),
        (2, "POST", "/v1/run", padded(run, BODY_LIMIT), gives([x + amount])),
        (1, "POST", "/v1/run", slow_run(1) | {"threads": 2}, gives([512])),
        (150, "POST", "/v1/infer", FIRST_REQUEST["module"], infers),
        (
            50,
            "POST",
            "/v1/legalize",
            adder(amount),
            lambda r: "main" in r.ok()["module"]["functions"],
        ),
        (3, "PUT", "/v1/models/seven", adder(7), lambda r: r.ok()["id"] in r.headers["ETag"]),
        (100, "POST", "/v1/run", text[: rng.randrange(1, len(text))], fails(400, "invalid-json")),
        (
            100,
            "POST",
            "/v1/infer",
            module("float32[n]", [softmax], "y"),
            fails(422, "axis-out-of-range"),
        ),
        (50, "POST", "/v1/run", run_of("seven", [[x]]), fails(422)),
        (40, "POST", "/v1/run", run_of("absent"), fails(404, "unknown-model")),
        (40, "GET", f"/v1/{x}", None, fails(404, "unknown-route")),
        (1, "POST", "/v1/run", padded(run, BODY_LIMIT + 1), fails(413, "body-too-large")),
    ]
    return rng.choices(weighted, [row[0] for row in weighted])[0][1:]


def prepare_request(rng):
    """Its bytes, and a test of the reply."""
    method, path, body, is_right = choose_request(rng)
    content = json.dumps(body).encode() if isinstance(body, dict) else body or b""
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(content)}\r\n\r\n"
    return head.encode() + content, is_right


class Connection:
    """As much HTTP as the daemon's replies need. http.client would cost more than the daemon."""

    def __init__(self, port):
        self.port, self.socket, self.reader = port, None, None

    def exchange(self, request):
        if not self.socket:
            self.socket = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
            self.reader = self.socket.makefile("rb")
        self.socket.sendall(request)
        status, headers = int(self.reader.readline().split()[1]), {}
        while line := self.reader.readline().decode().rstrip():
            name, _, headers[name] = line.partition(": ")
        body = self.reader.read(int(headers["Content-Length"]))
        if headers.get("Connection") == "close":
            self.close()
        return Reply(status, headers, body)

    def close(self):
        if self.socket:
            self.reader.close()
            self.socket.close()
        self.socket = None


def send_requests(port, prepared, seed, count, progress):
    """Gives the ids of the requests that failed because their worker ended."""
    lost = []
    with contextlib.closing(Connection(port)) as connection:
        for request, is_right in random.Random(seed).choices(prepared, k=count):
            reply = connection.exchange(request)
            if reply.status == 500:
                reply.error(500, "worker-crashed")
                lost.append(reply.headers["X-Request-Id"])
            else:
                assert is_right(reply), (request[:2000], reply.body)
            progress[seed] += 1
    return lost


def persisting(client, lost):
    """Repeats a request until its worker survives it."""

    def persist(method, path, body=None):
        while (reply := client.request(method, path, body)).status == 500:
            reply.error(500, "worker-crashed")
            lost.append(reply.headers["X-Request-Id"])
        return reply

    return persist


def converse_until(daemon, done, seed):
    """Appends to journals, with failing runs between, and moves on to copies. Gives the number of
    steps, and the ids of the requests that failed because their worker ended."""
    rng, lost, steps = random.Random(seed), [], 0
    persist = persisting(daemon.client(), lost)
    while not done.is_set():
        state, held = persist("POST", "/v1/states", {"model": "journal"}).ok()["state"], []
        for step in range(40):
            value, count = rng.randrange(100), rng.randrange(1, 300)
            run = {"state": state, "step": step, "outputs": ["present[0, :, 3]", "total"]}
            persist("POST", "/v1/run", run | {"inputs": entry(-1, count, index=1)}).error(422)
            inputs = entry(value, count, rounds=rng.randrange(5000))
            held += [value] * count
            result = persist("POST", "/v1/run", run | {"inputs": inputs}).ok()["result"]
            assert result["fields"][0]["data"] == held
            if step % 10 == 9:
                old, state = state, persist("POST", "/v1/states", {"state": state}).ok()["state"]
                persist("DELETE", f"/v1/states/{old}").ok()
            steps += 1
        persist("DELETE", f"/v1/states/{state}").ok()
    return steps, lost


def deploy_until(daemon, done):
    """Moves a name to a new model, runs it, and deletes the one before. Gives the number of
    deployments, and the ids of the requests that failed because their worker ended."""
    lost, count, previous = [], 0, None
    persist = persisting(daemon.client(), lost)
    while not done.wait(0.05):
        count += 1
        content = product(1, count % 4096 + 1)
        persist("PUT", "/v1/models/deployed", content).ok()
        for _ in range(3):
            result = persist("POST", "/v1/run", run_of_product("deployed")).ok()["result"]
            assert (decode(result) == ROW * (count % 4096 + 1)).all()
        if previous:  # a deletion whose worker was killed may have happened
            assert persist("DELETE", f"/v1/models/{previous}").status in (200, 404)
        previous = hashlib.sha256(content).hexdigest()
    return count, lost


def disk_kib(daemon):
    """With the files that are deleted but still mapped."""
    total = sum(daemon.removed_but_mapped())
    for path in daemon.store.glob("*/*"):
        with contextlib.suppress(FileNotFoundError):
            total += path.stat().st_size
    return total >> 10


def check_disk(samples):
    before, after = min(samples[: len(samples) // 2]), min(samples[len(samples) // 2 :])
    print(f"disk: {before} -> {after} KiB, and at most {max(samples)}")
    assert after - before <= ALLOWED_GROWTH_KIB, "the disk filled"


def footprint(pid):
    """Resident KiB and open descriptors."""
    return int(process_status(pid)["VmRSS"].split()[0]), len(os.listdir(f"/proc/{pid}/fd"))


def check_flat(name, samples):
    """Compares the least of each half, since requests in progress come and go."""
    early, late = samples[: len(samples) // 2], samples[len(samples) // 2 :]
    (kib_before, fds_before), (kib_after, fds_after) = (map(min, zip(*x)) for x in (early, late))
    print(f"{name}: {kib_before} -> {kib_after} KiB, {fds_before} -> {fds_after} descriptors")
    assert kib_after - kib_before <= ALLOWED_GROWTH_KIB, "memory grew"
    assert fds_after <= fds_before + CLIENTS, "descriptors grew"


def soak(daemon, requests):
    daemon.client().put("/v1/models/seven", adder(7)).ok()
    daemon.client().put("/v1/models/journal?carry=present:past", JOURNAL).ok()
    watched = {"front": daemon.process.pid, "surviving worker": daemon.workers()[0]}
    samples = {name: [] for name in watched}
    rng = random.Random(0)
    prepared = [prepare_request(rng) for _ in range(PREPARED_REQUESTS)]
    progress, killed, began = [0] * CLIENTS, set(), time.monotonic()
    disk, done = [], threading.Event()
    with (
        ThreadPoolExecutor(CLIENTS + CONVERSATIONS + 1) as threads,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(done.set)
        deployer = threads.submit(deploy_until, daemon, done)
        talkers = [threads.submit(converse_until, daemon, done, x) for x in range(CONVERSATIONS)]
        shares = [len(range(seed, requests, CLIENTS)) for seed in range(CLIENTS)]
        clients = [
            threads.submit(send_requests, daemon.port, prepared, *x, progress)
            for x in enumerate(shares)
        ]
        while wait(clients, timeout=1).not_done:
            if requests / 5 <= sum(progress):  # by then, caches and heaps are warm
                disk.append(disk_kib(daemon))
                for name, pid in watched.items():
                    samples[name].append(footprint(pid))
            victims = wait_until(lambda: set(daemon.workers()) - set(watched.values()))
            victim = random.choice(sorted(victims))
            os.kill(victim, signal.SIGKILL)
            killed.add(victim)
    deployments, lost = deployer.result()
    lost += [request for client in clients for request in client.result()]
    lost += [request for talker in talkers for request in talker.result()[1]]
    seconds = time.monotonic() - began
    print(f"{sum(progress)} requests in {seconds:.0f} s, {len(killed)} kills, {len(lost)} lost")
    print(f"{deployments} models uploaded, run and deleted")
    print(f"{sum(talker.result()[0] for talker in talkers)} steps on states, each as expected")

    alone = daemon.metric('relaxd_batch_size_bucket{le="1"}')
    joined = daemon.metric("relaxd_batch_size_sum") - alone
    print(f"{joined:.0f} runs in batches, each with its own result")
    assert joined > 0, "no runs were joined"

    daemon.await_metric("relaxd_buffered_bytes", 0)
    daemon.await_metric("relaxd_states_bytes", 0)
    daemon.stop()
    worker_of = {line["id"]: line["worker"] for line in daemon.log() if "id" in line}
    blamed = [worker_of[request] for request in lost]
    assert set(blamed) <= killed and len(set(blamed)) == len(blamed), "a live worker failed"
    ended = {line["worker"] for line in daemon.log() if line["event"] == "worker-ended"}
    assert ended <= killed, "a worker ended by itself"
    for name, series in samples.items():
        assert len(series) >= 2, "too few requests to judge memory"
        check_flat(name, series)
    check_disk(disk)


def main(relaxd, requests):
    flags = ["--workers", WORKERS, "--max-body-bytes", BODY_LIMIT, "--max-cache-bytes", "8M"]
    with temporary_daemon(relaxd, *flags) as daemon:
        soak(daemon, int(requests))


if __name__ == "__main__":
    main(*sys.argv[1:])
