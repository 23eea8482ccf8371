"""The memory of a warm model, over all the daemon's processes."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from subjects import Inputs, Settings, run_body, running

SEVERAL_WORKERS = 4
SECONDS_TO_REST = 11


@dataclass
class Memory:
    """In bytes."""

    weights: int  # the size of the file
    winograd: int
    activations: int  # with the inputs
    one_worker: int
    several_workers: int
    several_at_rest: int


def proportional_size(daemon: Any) -> int:
    total = 0
    for pid in [daemon.process.pid, *daemon.workers()]:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        total += sum(1024 * int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return total


def run_on_each(daemon: Any, body: bytes, workers: int) -> Any:
    """Stopped workers each hold one request, so that none can serve two."""
    clients = [daemon.client() for _ in range(workers)]
    with daemon.frozen():
        for client in clients:
            client.send("POST", "/v1/run", body)
        daemon.await_metric("relaxd_workers_busy", workers)
    replies = [client.receive().ok() for client in clients]
    for client in clients:
        client.close()
    return replies[0]


def warm_up(daemon: Any, model: bytes, inputs: Inputs, workers: int) -> Any:
    """Gives the profile of a run."""
    model_id = daemon.client().post("/v1/models", model).ok()["id"]
    for _ in range(2):
        reply = run_on_each(daemon, run_body(model_id, inputs, profile=True), workers)
    return reply["profile"]


def measure_memory(model: bytes, inputs: Inputs, settings: Settings) -> Memory:
    with running(settings) as daemon:
        idle = proportional_size(daemon)
        profile = warm_up(daemon, model, inputs, 1)
        one = proportional_size(daemon) - idle
    with running(settings, SEVERAL_WORKERS) as daemon:
        idle = proportional_size(daemon)
        warm_up(daemon, model, inputs, SEVERAL_WORKERS)
        several = proportional_size(daemon) - idle
        time.sleep(SECONDS_TO_REST)
        at_rest = proportional_size(daemon) - idle
    activations = profile["activation_bytes"] + sum(array.nbytes for array in inputs.values())
    return Memory(len(model), profile["winograd_bytes"], activations, one, several, at_rest)
