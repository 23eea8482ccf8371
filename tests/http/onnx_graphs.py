"""Small ONNX models, written in ONNX's own text syntax, and requests with them."""

import base64

import numpy as np
import onnx
from tensors import decode, encode


def model(text, opset=18, **initializers):
    """`text` is a graph without its name, and then any local functions."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1, "local": 1]>'
    parsed = onnx.parser.parse_model(f"{header} graph {text}")
    for name, array in initializers.items():
        parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return parsed


def envelope(graph, **options):
    return {"module": {"onnx": base64.b64encode(graph.SerializeToString()).decode()}, **options}


def value(item):
    """An array is a tensor, a list is a sequence, and None is an empty optional."""
    if isinstance(item, list):
        return {"kind": "tuple", "fields": [value(x) for x in item]}
    return None if item is None else encode(item)


def post_run(client, graph, inputs, **options):
    encoded = {name: value(item) for name, item in inputs.items()}
    return client.post("/v1/run", envelope(graph, inputs=encoded, encoding="base64", **options))


def run(client, graph, **inputs):
    return decode(post_run(client, graph, inputs).ok()["result"])


def run_all(client, graph, inputs):
    """A tuple of the outputs, however many there are."""
    result = run(client, graph, **inputs)
    return (result,) if len(graph.graph.output) == 1 else result


def post_infer(client, graph, **options):
    return client.post("/v1/infer", envelope(graph, **options))


def shapes(reply):
    """The shape of each parameter and binding of a reply of /v1/infer."""
    main = reply["functions"]["main"]
    return {x["name"]: x["struct_info"].get("shape") for x in main["params"] + main["bindings"]}


def floats(*items):
    return np.array(items, np.float32)


def ints(*items):
    return np.array(items, np.int64)
