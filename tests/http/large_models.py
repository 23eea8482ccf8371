"""ONNX models with weights of a chosen size, in the file or beside it."""

import numpy as np
import onnx
from onnx_graphs import model
from tensors import decode, encode

ROW = 1024
MIB = 1 << 20


def product(mebibytes, weight=1.0):
    """A matrix product, whose weights a worker packs. Each result of a row of ones is ROW times
    `weight`."""
    w = np.full((ROW, mebibytes * MIB // (4 * ROW)), weight, np.float32)
    return model(f"(float[1, {ROW}] x) => (y) {{ y = MatMul(x, w) }}", w=w).SerializeToString()


def run_of_product(reference):
    ones = np.ones((1, ROW), np.float32)
    return {"model": reference, "inputs": {"x": encode(ones)}, "encoding": "base64"}


def weight_of_product(client, reference):
    result = decode(client.post("/v1/run", run_of_product(reference)).ok()["result"])
    (value,) = np.unique(result)
    return value / ROW


def with_external_data(**files):
    """A model that adds one weight from each file to `x`, and the bytes of the files."""
    names = [f"w{i}" for i in range(len(files))]
    weights = {name: np.float32([value]) for name, value in zip(names, files.values())}
    graph = model(f"(float[n] x) => (y) {{ y = Sum(x, {', '.join(names)}) }}", **weights)
    contents = {}
    for tensor, file in zip(graph.graph.initializer, files):
        contents[file] = tensor.raw_data
        onnx.external_data_helper.set_external_data(tensor, file)
        tensor.ClearField("raw_data")
    return graph.SerializeToString(), contents
