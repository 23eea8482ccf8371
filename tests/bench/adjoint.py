"""What an adjoint costs beside its forward function, in arithmetic, time and memory.

    python tests/bench/adjoint.py resnet18.onnx minilm.onnx

The loss is the mean square of a model's first output, and the gradient is for every float
initializer. Batches are 1 and other open extents 128. Runs use one thread.
"""

import argparse
import base64
import itertools
import math
import sys
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).parents[1] / "http"))
from harness import ROOT, process_status, temporary_daemon
from tensors import call, calls_in, encode, let, transform
from test_gradient_pass import deep_chain

RUNS = 15
# These only move elements.
MOVES = {"reshape", "permute_dims", "broadcast_to", "slice", "concat", "take", "unfold", "iota"}


def random_inputs(model):
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = {}
    for value in (value for value in model.graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        shape = [d.dim_value or (128 if i else 1) for i, d in enumerate(tensor.shape.dim)]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        inputs[value.name] = np.random.default_rng(0).uniform(1, 2, shape).astype(dtype)
    return inputs


def with_weights(path):
    """A model that comes without its weights gets random ones."""
    model, random = onnx.load(path, load_external_data=False), np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            spread = math.prod(tensor.dims[1:]) ** -0.5
            values = np.float32(random.normal(0, spread, tensor.dims))
            values = abs(values) if len(tensor.dims) == 1 else values
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    return model


def with_loss(client, model, inputs):
    request = {
        "module": {"onnx": base64.b64encode(model.SerializeToString()).decode()},
        "shapes": {name: f"{x.dtype}{list(x.shape)}" for name, x in inputs.items()},
        "outputs": [model.graph.output[0].name],
        "passes": [],
    }
    program = client.post("/v1/transform", request).ok()["module"]
    main = program["functions"]["main"]
    main["body"].append(let("the loss", "mean", call("square", main["return"])))
    main["return"] = "the loss"
    del main["outputs"]
    return program


def name_every_call(function):
    """So that inference reports the shape of each, and of each constant."""
    body, numbers = [], itertools.count()

    def bind(expression):
        if not isinstance(expression, dict):
            return expression
        for key in {"args", "tuple"} & expression.keys():
            expression[key] = [bind(part) for part in expression[key]]
        if "op" not in expression and "const" not in expression or "let" in expression:
            return expression
        body.append({"let": f"call {next(numbers)}", **expression})
        return body[-1]["let"]

    for binding in function["body"]:
        body.append(bind(binding))
    function["return"] = bind(function["return"])
    function["body"] = body


def arithmetic(client, program):
    """Two operations for each term of a product, and one for each other element or step."""
    program = transform(client, client.post("/v1/legalize", program).ok()["module"], "fold")
    name_every_call(program["functions"]["main"])
    main = client.post("/v1/infer", program).ok()["functions"]["main"]
    shapes = {
        x["name"]: x["struct_info"].get("shape", []) for x in main["params"] + main["bindings"]
    }
    total = 0
    for x in calls_in(program):
        if x["op"] in MOVES or "let" not in x:
            continue
        count, operands = math.prod(shapes[x["let"]]), [shapes.get(str(a), []) for a in x["args"]]
        if x["op"] == "matmul":
            total += 2 * count * operands[0][-1]
        elif x["op"] == "conv":
            total += 2 * count * math.prod(operands[1][1:])
        elif x["op"] == "map":
            total += count * x["attrs"]["expression"].count("(")
        else:
            total += max(count, math.prod(operands[0]))
    return total


def best_times(client, programs, inputs):
    """Alternates the programs, so that a busy moment hits them alike."""
    ids = [client.post("/v1/models", program).ok()["id"] for program in programs]
    request = {"inputs": {name: encode(x) for name, x in inputs.items()}, "encoding": "base64"}
    times = [
        [client.post("/v1/run", request | {"model": id}).ok()["timing"]["run_ms"] for id in ids]
        for _ in range(RUNS)
    ]
    return np.min(times, 0)


def adjoint_alone(client, program, **options):
    derived = transform(client, program, {"name": "gradient", **options})
    return {"functions": {"main": derived["functions"]["main_adjoint"]}}


def measure_model(daemon, path):
    client, model = daemon.client(), with_weights(path)
    inputs = random_inputs(model)
    forward = with_loss(client, model, inputs)
    floats = [x.name for x in model.graph.initializer if x.data_type == onnx.TensorProto.FLOAT]
    programs = forward, adjoint_alone(client, forward, wrt=floats)
    work = [arithmetic(client, program) / 1e9 for program in programs]
    for unit, (first, second) in ("GFLOP", work), ("ms", best_times(client, programs, inputs)):
        print(f"{path.stem}: {first:.2f} -> {second:.2f} {unit}, {second / first:.2f} times")


def measure_checkpoints(daemon, marked):
    client = daemon.client()
    program = adjoint_alone(client, deep_chain(16, 16, marked))
    client.post("/v1/run", {"module": program, "inputs": [[0.5] * 256]}).ok()
    peak = int(process_status(daemon.workers()[0])["VmHWM"].split()[0]) / 1024
    print(f"256 layers of 1 MiB, {'16' if marked else 'no'} checkpoints: a peak of {peak:.0f} MiB")


def in_new_daemon(relaxd, measure, argument):
    with temporary_daemon(relaxd, "--workers", 1, "--threads", 1) as daemon:
        measure(daemon, argument)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", type=Path, help="ONNX files")
    parser.add_argument("--relaxd", type=Path, default=ROOT / "build/relaxd")
    args = parser.parse_args()
    for path in args.models:
        in_new_daemon(args.relaxd, measure_model, path)
    for marked in (False, True):
        in_new_daemon(args.relaxd, measure_checkpoints, marked)


if __name__ == "__main__":
    main()
