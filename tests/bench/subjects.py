"""The models that are measured, in relaxd and in ONNX Runtime."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import language
import numpy as np
import onnxruntime
import vision
from harness import temporary_daemon
from tensors import encode

Inputs = dict[str, np.ndarray]
Result = TypeVar("Result")

BUILDERS = [
    vision.resnet,
    vision.resnext,
    vision.mobilenet,
    vision.efficientnet,
    vision.convnext,
    vision.vit,
    language.bert,
    language.gpt,
    language.llama,
]
DTYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
IMAGE_SIDE = 224


@dataclass
class Settings:
    relaxd: Path
    threads: int
    batch: int
    seq: int
    rounds: int


def models(folder: Path | None) -> dict[str, Callable[[], bytes]]:
    if folder:
        return {path.stem: path.read_bytes for path in sorted(folder.glob("*.onnx"))}
    return {builder.__name__: builder for builder in BUILDERS}


def timed(work: Callable[..., Result], *arguments: Any) -> tuple[float, Result]:
    """The milliseconds that a call takes, and its result."""
    start = time.perf_counter()
    result = work(*arguments)
    return 1e3 * (time.perf_counter() - start), result


def fastest(count: int, work: Callable[..., Any], *arguments: Any) -> float:
    return min(timed(work, *arguments)[0] for _ in range(count))


def running(settings: Settings, workers: int = 1) -> Any:
    return temporary_daemon(settings.relaxd, "--threads", settings.threads, "--workers", workers)


def open_peer(model: bytes, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def make_inputs(peer: Any, batch: int, seq: int) -> Inputs:
    """An open first axis is the batch. Other open axes are an image's sides, or else `seq`."""
    random, inputs = np.random.default_rng(1), {}
    for declared in peer.get_inputs():
        rank = len(declared.shape)
        defaults = [batch] + [IMAGE_SIDE if rank == 4 else seq] * rank
        shape = [x if isinstance(x, int) else y for x, y in zip(declared.shape, defaults)]
        dtype = np.dtype(DTYPES.get(declared.type, declared.type[len("tensor(") : -1]))
        values: np.ndarray
        if dtype.kind == "f":
            values = random.standard_normal(shape)
        elif "mask" in declared.name:
            values = np.ones(shape)
        else:
            values = random.integers(0, 1000 if declared.name == "input_ids" else 2, shape)
        inputs[declared.name] = values.astype(dtype)
    return inputs


def run_body(model_id: str, inputs: Inputs, **options: Any) -> bytes:
    encoded = {name: encode(array) for name, array in inputs.items()}
    return json.dumps(
        {"model": model_id, "encoding": "base64", "inputs": encoded, **options}
    ).encode()
