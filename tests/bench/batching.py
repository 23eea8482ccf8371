"""The processor time of sixteen clients with a sentence each, against one with all sixteen."""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import language
import numpy as np
from harness import Daemon, temporary_daemon
from tensors import encode

CLIENTS, TOKENS, ROUNDS = 16, 8, 30


def processor_seconds(daemon: Daemon) -> float:
    """Of every thread of the front and the workers."""
    pids = [daemon.process.pid, *daemon.workers()]
    files = (file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9


def body_for(names: list[str], rows: int, tokens: int) -> bytes:
    inputs = {name: encode(np.ones((rows, tokens), np.int64)) for name in names}
    return json.dumps({"model": "m", "inputs": inputs, "encoding": "base64"}).encode()


def cost_of_round(daemon: Daemon, body: bytes, clients: int) -> float:
    """In seconds, for each client to have one answer. The first pass warms up."""

    def keep_asking(_: int) -> None:
        client = daemon.client()
        for _ in range(ROUNDS):
            assert client.post("/v1/run", body).status == 200

    costs = []
    with ThreadPoolExecutor(clients) as pool:
        for _ in range(4):
            before = processor_seconds(daemon)
            list(pool.map(keep_asking, range(clients)))
            costs.append((processor_seconds(daemon) - before) / ROUNDS)
    return float(np.median(costs[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--relaxd", default="build/relaxd")
    parser.add_argument("--model", type=Path, help="an encoder; MiniLM's architecture by default")
    parser.add_argument("--tokens", type=int, default=TOKENS)
    parser.add_argument("--workers", default="2")
    arguments = parser.parse_args()
    model = arguments.model.read_bytes() if arguments.model else language.bert()
    with temporary_daemon(
        arguments.relaxd, "--workers", arguments.workers, "--threads", "1"
    ) as daemon:
        params = daemon.client().put("/v1/models/m", model).ok()["functions"]["main"]["params"]
        names = [param["name"] for param in params]
        one, all_rows = (body_for(names, rows, arguments.tokens) for rows in (1, CLIENTS))
        by_hand = cost_of_round(daemon, all_rows, 1)
        in_turn = CLIENTS * cost_of_round(daemon, one, 1)
        before = [daemon.metric(f"relaxd_batch_size_{part}") for part in ("sum", "count")]
        crowd = cost_of_round(daemon, one, CLIENTS)
        after = [daemon.metric(f"relaxd_batch_size_{part}") for part in ("sum", "count")]
    print(f"one client, all rows at once   {by_hand * 1e3:7.2f} ms")
    print(f"one client, a row at a time    {in_turn * 1e3:7.2f} ms  {in_turn / by_hand:.2f}")
    size = (after[0] - before[0]) / (after[1] - before[1])
    print(f"{CLIENTS} clients, a row each         {crowd * 1e3:7.2f} ms  {crowd / by_hand:.2f}")
    print(f"their batches had {size:.1f} rows on average")


if __name__ == "__main__":
    main()
