"""Three replicas behind HAProxy, with deploy/haproxy.cfg, are restarted in turn under load.

Every request must succeed with its right answer, whichever replica stored the model.

Usage: rolling_restart.py RELAXD
"""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import PATIENCE, ROOT, Client, Daemon, wait_until
from samples import adder, padded, run_of

REPLICAS = 3
CLIENTS = 8
ROUNDS = 2
RUNS = 'relaxd_requests_total{method="POST",route="/v1/run",status="200"}'
TOO_LARGE_TO_RETRY = 100_000


def start_replica(stack, relaxd, store, port=0):
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    flags = ["--workers", 1, "--drain-delay-ms", 1000, "--log", "errors", "--port", port]
    replica = Daemon(relaxd, directory, *flags, store=store)
    stack.callback(replica.stop)
    return replica


def start_haproxy(stack, replicas):
    """Gives its URL. HAProxy inherits a socket that is already listening on a free port."""
    program = shutil.which("haproxy", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        sys.exit("HAProxy is missing: run deploy/packages.sh deploy-checks")
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    env = {f"REPLICA_{i}": f"127.0.0.1:{x.port}" for i, x in enumerate(replicas, 1)}
    env["LISTEN"] = f"fd@{listener.fileno()}"
    command = [program, "-q", "-db", "-f", ROOT / "deploy/haproxy.cfg"]
    haproxy = stack.enter_context(subprocess.Popen(command, env=env, pass_fds=[listener.fileno()]))
    stack.callback(haproxy.terminate)
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def send_requests(url, name, finished):
    """Moves a name now and then, and checks that the very next run sees it. Gives the count."""
    with contextlib.closing(Client(url)) as client:
        sent = 0
        for turn in itertools.takewhile(lambda _: not finished.is_set(), itertools.count()):
            client.put(f"/v1/models/{name}", adder(turn)).ok()
            for x in range(50):
                body = padded(run_of(name, [x]), TOO_LARGE_TO_RETRY * (x % 2))
                assert client.post("/v1/run", body).ok()["result"]["data"] == [x + turn]
            sent += 51
        return sent


def await_traffic(replica, clients):
    wait_until(lambda: replica.metric(RUNS) >= 200 or any(client.done() for client in clients))


def main(relaxd):
    with contextlib.ExitStack() as stack:
        store = stack.enter_context(tempfile.TemporaryDirectory())
        replicas = [start_replica(stack, relaxd, store) for _ in range(REPLICAS)]
        url = start_haproxy(stack, replicas)
        finished = threading.Event()
        threads = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        stack.callback(finished.set)
        clients = [threads.submit(send_requests, url, f"m{i}", finished) for i in range(CLIENTS)]
        for index in list(range(REPLICAS)) * ROUNDS:
            old = replicas[index]
            await_traffic(old, clients)
            old.process.terminate()
            assert old.process.wait(PATIENCE) == 0
            replicas[index] = start_replica(stack, relaxd, store, old.port)
            await_traffic(replicas[index], clients)
        finished.set()
        total = sum(client.result() for client in clients)
    print(f"{total} requests during {REPLICAS * ROUNDS} restarts, none lost")


if __name__ == "__main__":
    main(*sys.argv[1:])
