"""NumPy arrays on the wire, and small modules around them."""

import base64

import ml_dtypes
import numpy as np

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-9}


def is_float(array):
    return array.dtype.name in TOLERANCES


def encode(array):
    array = np.asarray(array)
    if array.dtype.kind in "OU":
        return {"dtype": "string", "shape": list(array.shape), "data": array.ravel().tolist()}
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "base64": data}


def decode(value):
    """An array, a tuple, a list for a shape, a number for a prim, or None."""
    if value is None:
        return None
    if value["kind"] == "tuple":
        return tuple(decode(field) for field in value["fields"])
    if value["kind"] != "tensor":
        return value["values" if value["kind"] == "shape" else "value"]
    if value["dtype"] == "string":
        return np.array(value["data"], object).reshape(value["shape"])
    dtype = BFLOAT16 if value["dtype"] == "bfloat16" else np.dtype(value["dtype"])
    if "base64" in value:
        return np.frombuffer(base64.b64decode(value["base64"]), dtype).reshape(value["shape"])
    data = [float(x) if isinstance(x, str) else x for x in value["data"]]
    return np.array(data, dtype).reshape(value["shape"])


def struct_info(array):
    return {"dtype": array.dtype.name, "shape": list(array.shape)}


def function(params, body, result, **more):
    """`params` maps names to struct info."""
    listed = [{"name": name, "struct_info": info} for name, info in params.items()]
    return {"params": listed, "body": body, "return": result, **more}


def module(params, body, result, **more):
    return {"functions": {"main": function(params, body, result, **more)}}


def call(op, *args, **attrs):
    return {"op": op, "args": list(args), "attrs": attrs}


def field(expression, index):
    return {"get": expression, "index": index}


def let(name, op, *args, **attrs):
    return {"let": name, **call(op, *args, **attrs)}


def run(client, program, inputs, **options):
    """The decoded result of a run that must succeed."""
    encoded = {k: encode(v) if isinstance(v, np.ndarray) else v for k, v in inputs.items()}
    request = {"module": program, "inputs": encoded, "encoding": "base64", **options}
    return decode(client.post("/v1/run", request).ok()["result"])


def infer(client, program, **options):
    """What inference, which must succeed, says of `main`."""
    return client.post("/v1/infer", {"module": program, **options}).ok()["functions"]["main"]


def transform(client, program, *passes):
    """The module after passes that must succeed."""
    return client.post("/v1/transform", {"module": program, "passes": passes}).ok()["module"]


def calls_in(document):
    """Every call of an operator, nested ones included."""
    parts = document.values() if isinstance(document, dict) else document
    inner = [x for part in parts if isinstance(part, dict | list) for x in calls_in(part)]
    return inner + [document] if isinstance(document, dict) and "op" in document else inner


def assert_close(got, want, looseness=1):
    """Same structure and shape, and equal within what the dtype of `got` can hold."""
    if isinstance(want, tuple):
        assert isinstance(got, tuple) and len(got) == len(want)
        for got_field, want_field in zip(got, want, strict=True):
            assert_close(got_field, want_field, looseness)
    elif not isinstance(got, np.ndarray):
        assert got == want
    elif not is_float(got):
        np.testing.assert_array_equal(got, want, strict=True)
    else:
        want = np.asarray(want).astype(np.float64)
        assert got.shape == want.shape
        tolerance = TOLERANCES[got.dtype.name] * looseness
        scale = np.abs(want[np.isfinite(want)]).max(initial=0)
        finest = 2.0**-24 if got.dtype == np.float16 else 0  # its subnormals are that far apart
        np.testing.assert_allclose(
            got.astype(np.float64), want, tolerance, max(tolerance * scale, finest)
        )
