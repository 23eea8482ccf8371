"""Operators that are bound by memory, against NumPy. relaxd's own clock leaves the transfer out."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from subjects import timed
from tensors import let, module, struct_info

SIDE = 2048
RUNS = 10


def softmax(x: np.ndarray) -> Any:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def layer_norm(x: np.ndarray) -> Any:
    centered = x - x.mean(1, keepdims=True)
    return centered / np.sqrt(np.square(centered).mean(1, keepdims=True) + 1e-5) * x[0] + x[1]


# The bindings that compute `y` from a matrix `x` and a vector `v`, and the same in NumPy.
CASES: dict[str, tuple[list[Any], Callable[[np.ndarray], Any]]] = {
    "sum of all": ([let("y", "sum", "x")], np.sum),
    "sum of rows": ([let("y", "sum", "x", axis=[1])], lambda x: x.sum(1)),
    "sum of columns": ([let("y", "sum", "x", axis=[0])], lambda x: x.sum(0)),
    "maximum of rows": ([let("y", "max", "x", axis=[1])], lambda x: x.max(1)),
    "softmax": ([let("y", "nn.softmax", "x")], softmax),
    "layer norm": ([let("y", "nn.layer_norm", "x", "v", "v", axes=[1])], layer_norm),
    "transpose": (
        [let("t", "permute_dims", "x"), let("y", "flatten", "t")],
        lambda x: x.T.flatten(),
    ),
}


def measure_operators(client: Any) -> Iterator[tuple[str, float, float]]:
    """Each case's name, our milliseconds and NumPy's. They take turns, and each has just made its
    input: one that was only read since the last turn would be nearer in the caches."""
    random, x = np.random.default_rng(0), np.empty((SIDE, SIDE), np.float32)
    params = {"x": struct_info(x), "v": struct_info(x[0])}
    for name, (body, in_numpy) in CASES.items():
        request = {"module": module(params, body, "y"), "inputs": "random", "encoding": "base64"}
        ours, theirs = [], []
        for _ in range(RUNS):
            ours.append(client.post("/v1/run", request).ok()["timing"]["run_ms"])
            theirs.append(timed(in_numpy, random.random(dtype=x.dtype, out=x))[0])
        yield name, min(ours), min(theirs)
