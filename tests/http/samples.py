"""Small requests for the tests of the daemon itself."""

import base64
import json
import struct

from harness import ROOT

FIRST_REQUEST = json.loads((ROOT / "deploy/first-request.json").read_text())


def module(struct_info, body, result):
    params = [{"name": "x", "struct_info": struct_info}]
    return {"functions": {"main": {"params": params, "body": body, "return": result}}}


def floats(data):
    """A float32 vector with these bytes."""
    return {
        "dtype": "float32",
        "shape": [len(data) // 4],
        "base64": base64.b64encode(data).decode(),
    }


def adder(amount):
    """A module that adds `amount` to a vector."""
    return module("float32[n]", [{"let": "y", "op": "add", "args": ["x", amount]}], "y")


def heavy_adder(amount, weight_bytes):
    """A module that adds `amount`, by way of a constant of that many bytes."""
    weights = {"const": floats(struct.pack("<f", amount) * (weight_bytes // 4))}
    return module("float32[1]", [{"let": "y", "op": "add", "args": ["x", weights]}], "y")


def run_of(model, values=(1.0,)):
    """A run of a module, or of the name or id of a stored one."""
    return {"model" if isinstance(model, str) else "module": model, "inputs": {"x": list(values)}}


def spread(count):
    """A run whose result has `count` floats, though its request is tiny."""
    body = [{"let": "y", "op": "broadcast_to", "args": ["x", [count]]}]
    body.append({"let": "z", "op": "add", "args": ["y", "y"]})
    return run_of(module("float32[1]", body, "z")) | {"encoding": "base64"}


def slow_run(products=2000, size=512):
    """A run of many matrix products, each short. By default it takes longer than any test."""
    body = [{"let": "m0", "op": "broadcast_to", "args": ["x", [size, size]]}]
    for i in range(products):
        body.append({"let": f"m{i + 1}", "op": "matmul", "args": [f"m{i}", f"m{i}"]})
    body.append({"let": "total", "op": "sum", "args": [f"m{products}"]})
    return run_of(module("float32[1]", body, "total"), [1 / size]) | {"threads": 1}


def padded(request, size):
    """The request as exactly `size` bytes."""
    return json.dumps(request).encode().ljust(size)
