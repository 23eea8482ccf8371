"""Times of a model over HTTP, against ONNX Runtime in this process."""

import hashlib
import os
import socket
import statistics
import tempfile
import threading
import time
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from subjects import Inputs, Settings, fastest, make_inputs, open_peer, run_body, running, timed
from tensors import decode

# Long enough for the other side's spinning threads to go to sleep.
PAUSE_SECONDS = 0.05


@dataclass
class ColdStart:
    """In milliseconds, but for the ratio."""

    first: float
    peer_first: float
    delivery: float
    new_shape: float | None  # the ratio of a first run at a shape to the next ones


@dataclass
class Latency:
    """In milliseconds, but for the ratios."""

    ours: float
    peer: float
    ratio: float
    cold: ColdStart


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


def start_cold(model: bytes, settings: Settings, inputs: Inputs, new: Inputs | None) -> ColdStart:
    """A model or a shape is new to a daemon only once, so each sample has its own."""
    opening, peer = timed(open_peer, model, settings.threads)
    peer_first = opening + timed(peer.run, None, inputs)[0]
    time.sleep(PAUSE_SECONDS)
    delivery, _ = timed(deliver, model)
    with running(settings) as daemon:
        client = daemon.client()
        uploading, uploaded = timed(client.post, "/v1/models", model)
        model_id = uploaded.ok()["id"]
        body = run_body(model_id, inputs)
        running_first, reply = timed(client.post, "/v1/run", body)
        reply.ok()
        start = ColdStart(uploading + running_first, peer_first, delivery, None)
        if new:
            fastest(2, client.post, "/v1/run", body)
            body = run_body(model_id, new)
            first, *later = (timed(client.post, "/v1/run", body)[0] for _ in range(3))
            start.new_shape = first / statistics.mean(later)
    return start


def measure_latency(client: Any, model: bytes, settings: Settings) -> tuple[Latency, Inputs]:
    peer = open_peer(model, settings.threads)
    inputs = make_inputs(peer, settings.batch, settings.seq)
    wanted = peer.run(None, inputs)
    body = run_body(client.post("/v1/models", model).ok()["id"], inputs)
    check_result(client.post("/v1/run", body), wanted)

    pairs = []
    for _ in range(settings.rounds):
        time.sleep(PAUSE_SECONDS)
        ours = fastest(3, client.post, "/v1/run", body)
        pairs.append((ours, fastest(3, peer.run, None, inputs)))
    check_result(client.post("/v1/run", body), wanted)
    time.sleep(PAUSE_SECONDS)
    new = larger_inputs(peer, settings, inputs)
    starts = [astuple(start_cold(model, settings, inputs, new)) for _ in range(settings.rounds)]
    latency = Latency(
        ours=statistics.median(ours for ours, _ in pairs),
        peer=statistics.median(theirs for _, theirs in pairs),
        ratio=statistics.median(ours / theirs for ours, theirs in pairs),
        cold=ColdStart(*(samples[0] and statistics.median(samples) for samples in zip(*starts))),
    )
    return latency, inputs
