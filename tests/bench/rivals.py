"""Warm runs of each form of a model, against the faster of ONNX Runtime and OpenVINO."""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from latency import PAUSE_SECONDS
from subjects import Inputs, Settings, fastest, make_inputs, open_peer, run_body, running
from tensors import decode

# A rounding that goes the other way changes all that follows, so only the size of errors compares.
ERROR_OVER_PEERS = 1.5
ERROR_OF_FLOATS = 1e-4


@dataclass
class Race:
    """In milliseconds, and then relative errors against the float32 model."""

    ours: float
    onnxruntime: float
    openvino: float | None
    ratio: float
    our_error: float
    peer_error: float


def relative_error(got: Any, want: np.ndarray) -> float:
    return float(np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want))


def openvino_runner(model: bytes, threads: int, inputs: Inputs) -> Callable[[], Any] | None:
    """None for a model that OpenVINO does not take. Left to itself, it would use bfloat16."""
    os.environ["CI"] = "true"  # or importing it sends a usage report
    import openvino

    hints = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
        "ENABLE_HYPER_THREADING": True,
    }
    core = openvino.Core()
    try:
        compiled = core.compile_model(core.read_model(model), "CPU", hints)
    except RuntimeError:
        return None
    return partial(compiled.create_infer_request().infer, inputs, share_inputs=True)


def take_turns(sides: list[Callable[[], Any]], rounds: int) -> list[list[float]]:
    times: list[list[float]] = [[] for _ in sides]
    for _ in range(rounds):
        for own, side in zip(times, sides):
            time.sleep(PAUSE_SECONDS)
            own.append(fastest(3, side))
    return times


def race(original: bytes, model: bytes, settings: Settings) -> Race:
    peer = open_peer(model, settings.threads)
    inputs = make_inputs(peer, settings.batch, settings.seq)
    exact = open_peer(original, settings.threads).run(None, inputs)[0]
    openvino = openvino_runner(model, settings.threads, inputs)
    with running(settings) as daemon:
        client = daemon.client()
        body = run_body(client.post("/v1/models", model).ok()["id"], inputs)
        result = decode(client.post("/v1/run", body).ok()["result"])
        sides: list[Callable[[], Any]] = [
            partial(client.post, "/v1/run", body),
            partial(peer.run, None, inputs),
        ]
        ours, *theirs = take_turns(sides + ([openvino] if openvino else []), settings.rounds)
    our_error = relative_error(result[0] if isinstance(result, tuple) else result, exact)
    peer_error = relative_error(peer.run(None, inputs)[0], exact)
    if not our_error <= ERROR_OVER_PEERS * peer_error + ERROR_OF_FLOATS:
        raise SystemExit(f"relaxd's error is {our_error:.2g}, and ONNX Runtime's {peer_error:.2g}")
    return Race(
        ours=statistics.median(ours),
        onnxruntime=statistics.median(theirs[0]),
        openvino=statistics.median(theirs[1]) if openvino else None,
        ratio=max(statistics.median(a / b for a, b in zip(ours, times)) for times in theirs),
        our_error=our_error,
        peer_error=peer_error,
    )
