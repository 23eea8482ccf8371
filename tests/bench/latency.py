"""Times of a model over HTTP, against ONNX Runtime in this process."""

import hashlib
import os
import socket
import statistics
import tempfile
import threading
import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from subjects import Inputs, Settings, fastest, make_inputs, open_peer, run_body, running, timed
from tensors import decode

# Long enough for the other side's spinning threads to go to sleep.
PAUSE_SECONDS = 0.05


@dataclass
class Latency:
    """In milliseconds, but for the ratios."""

    ours: float
    peer: float
    ratio: float
    first: float
    peer_first: float
    delivery: float
    new_shape: float | None  # the ratio of a first run at a shape to the next ones


def deliver(model: bytes) -> None:
    """What any service must do with an upload: receive it over loopback, hash it and store it."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        sender = socket.create_connection(server.getsockname())
        with sender, server.accept()[0] as receiver:
            sending = threading.Thread(target=sender.sendall, args=(model,))
            sending.start()
            received = receiver.recv(len(model), socket.MSG_WAITALL)
            sending.join()
    hashlib.sha256(received).digest()
    with tempfile.TemporaryFile() as file:
        file.write(received)
        file.flush()
        os.fsync(file.fileno())


def check_result(reply: Any, wanted: list[np.ndarray]) -> None:
    result = decode(reply.ok()["result"])
    for got, want in zip(result if len(wanted) > 1 else [result], wanted):
        np.testing.assert_allclose(got, want, 1e-3, 2e-4 * float(np.abs(want).max()))


def larger_inputs(peer: Any, settings: Settings, seen: Inputs) -> Inputs | None:
    """A longer sequence or, for a model without one, a larger batch."""
    for batch, seq in ((settings.batch, settings.seq + 16), (settings.batch + 1, settings.seq)):
        inputs = make_inputs(peer, batch, seq)
        if any(inputs[name].shape != seen[name].shape for name in seen):
            return inputs
    return None


def cost_of_new_shape(model: bytes, settings: Settings, seen: Inputs, new: Inputs) -> float:
    """A shape is new to a daemon only once, so each sample has its own."""
    with running(settings) as daemon:
        client = daemon.client()
        model_id = client.post("/v1/models", model).ok()["id"]
        fastest(3, client.post, "/v1/run", run_body(model_id, seen))
        body = run_body(model_id, new)
        first, *later = (timed(client.post, "/v1/run", body)[0] for _ in range(3))
    return first / statistics.mean(later)


def measure_latency(client: Any, model: bytes, settings: Settings) -> tuple[Latency, Inputs]:
    opening, peer = timed(open_peer, model, settings.threads)
    inputs = make_inputs(peer, settings.batch, settings.seq)
    peer_first, wanted = timed(peer.run, None, inputs)
    time.sleep(PAUSE_SECONDS)
    delivery, _ = timed(deliver, model)

    uploading, uploaded = timed(client.post, "/v1/models", model)
    model_id = uploaded.ok()["id"]
    body = run_body(model_id, inputs)
    first, reply = timed(client.post, "/v1/run", body)
    check_result(reply, wanted)

    pairs = []
    for _ in range(settings.rounds):
        time.sleep(PAUSE_SECONDS)
        ours = fastest(3, client.post, "/v1/run", body)
        pairs.append((ours, fastest(3, peer.run, None, inputs)))
    check_result(client.post("/v1/run", body), wanted)
    time.sleep(PAUSE_SECONDS)
    new = larger_inputs(peer, settings, inputs)
    costs = [cost_of_new_shape(model, settings, inputs, new) for _ in range(settings.rounds) if new]
    latency = Latency(
        ours=statistics.median(ours for ours, _ in pairs),
        peer=statistics.median(theirs for _, theirs in pairs),
        ratio=statistics.median(ours / theirs for ours, theirs in pairs),
        first=uploading + first,
        peer_first=opening + peer_first,
        delivery=delivery,
        new_shape=statistics.median(costs) if costs else None,
    )
    return latency, inputs
