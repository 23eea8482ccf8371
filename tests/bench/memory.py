"""The memory of a warm model, over all the daemon's processes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from subjects import Inputs, Settings, run_body, running

SEVERAL_WORKERS = 4


@dataclass
class Memory:
    """In bytes."""

    weights: int  # the size of the file
    winograd: int
    activations: int
    one_worker: int
    several_workers: int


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


def warm_size(model: bytes, inputs: Inputs, settings: Settings, workers: int) -> tuple[int, Any]:
    """What the model adds to the idle daemon, and the profile of a run."""
    with running(settings, workers) as daemon:
        idle = proportional_size(daemon)
        model_id = daemon.client().post("/v1/models", model).ok()["id"]
        for _ in range(2):
            reply = run_on_each(daemon, run_body(model_id, inputs, profile=True), workers)
        return proportional_size(daemon) - idle, reply["profile"]


def measure_memory(model: bytes, inputs: Inputs, settings: Settings) -> Memory:
    one, profile = warm_size(model, inputs, settings, 1)
    several, _ = warm_size(model, inputs, settings, SEVERAL_WORKERS)
    return Memory(len(model), profile["winograd_bytes"], profile["activation_bytes"], one, several)
