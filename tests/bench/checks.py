"""What shape checks cost. Each figure is the best of several tries, on loopback."""

import argparse
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx_graphs
from harness import process_status, temporary_daemon
from samples import FIRST_REQUEST
from tensors import let, module

TRIES = 30


def milliseconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return (time.perf_counter() - start) * 1000


def check(client, body):
    reply = client.post("/v1/infer", body)
    assert reply.status == 200, reply.body[:2000]


def verdict(met):
    return "met" if met else "MISSED"


def stack_of(signature, layer, count, **initializers):
    """`layer` makes `h{next}` of `h{i}`. Large weights are absent, as in a check."""
    nodes = " ".join(layer.format(i=i, next=i + 1) for i in range(count))
    text = f"({signature} h0) => ({signature} h{count}) {{ {nodes} }}"
    graph = onnx_graphs.model(text, **initializers)
    for tensor in graph.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            onnx.external_data_helper.set_external_data(tensor, "weights")
            tensor.ClearField("raw_data")
    return graph.SerializeToString()


def built_models():
    residual = """c{i} = Conv<pads = [1, 1, 1, 1]>(h{i}, w) r{i} = Relu(c{i})
        h{next} = Add(r{i}, h{i})"""
    attention = """n{i} = LayerNormalization(h{i}, g) p{i} = MatMul(n{i}, w)
        s{i} = Reshape(p{i}, heads) q{i} = Transpose<perm = [0, 2, 1, 3]>(s{i})
        k{i} = Transpose<perm = [0, 2, 3, 1]>(s{i}) a{i} = MatMul(q{i}, k{i}) b{i} = Softmax(a{i})
        v{i} = MatMul(b{i}, q{i}) t{i} = Transpose<perm = [0, 2, 1, 3]>(v{i})
        z{i} = Shape(h{i}) m{i} = Reshape(t{i}, z{i}) h{next} = Add(m{i}, h{i})"""
    filters, matrix = np.zeros((64, 64, 3, 3), np.float32), np.zeros((256, 256), np.float32)
    weights = {"w": matrix, "g": matrix[0], "heads": onnx_graphs.ints(0, 0, 8, 32)}
    return {
        "50 residual convolutions": stack_of("float[batch, 64, h, v]", residual, 50, w=filters),
        "24 attention layers": stack_of("float[batch, seq, 256]", attention, 24, **weights),
    }


def compare_with_onnx(binary, models):
    print("A check over HTTP, and onnx.shape_inference in process (goal: at most 1 ms more)")
    with temporary_daemon(binary) as daemon:
        client = daemon.client()
        for name, content in models.items():
            graph = onnx.load_from_string(content)
            ours, theirs = [], []
            for _ in range(TRIES):
                ours.append(milliseconds(check, client, content))
                theirs.append(
                    milliseconds(onnx.shape_inference.infer_shapes, graph, data_prop=True)
                )
            met = verdict(min(ours) <= min(theirs) + 1)
            print(f"  {name:28} {min(ours):8.2f} ms {min(theirs):8.2f} ms  {met}")


def rate(url, *flags):
    command = ["wrk", "--threads", "1", "--connections", "32", "--duration", "2s", *flags, url]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "Non-2xx" not in output and "Socket errors" not in output, output
    return float(re.search(r"Requests/sec:\s*(\S+)", output)[1])


def compare_with_health(binary):
    print("Requests a second under wrk (goal: checks reach an eighth of /healthz)")
    with (
        temporary_daemon(binary) as daemon,
        tempfile.NamedTemporaryFile("w", suffix=".lua") as script,
    ):
        body = json.dumps(FIRST_REQUEST["module"])
        print(f'wrk.method = "POST"\nwrk.body = [==[{body}]==]', file=script, flush=True)
        rounds = [
            (rate(f"{daemon.url}/healthz"), rate(f"{daemon.url}/v1/infer", "--script", script.name))
            for _ in range(3)
        ]
    health, checks = map(max, zip(*rounds))
    print(f"  /healthz {health:,.0f}, checks of three bindings {checks:,.0f}:", end=" ")
    print(f"1 in {health / checks:.1f}  {verdict(checks * 8 >= health)}")


def chain(count):
    steps = [("add", "x"), ("nn.relu",), ("matmul", "w"), ("reshape", [0, -1])]
    names = ["x", *(f"v{i}" for i in range(count))]
    body = []
    for i in range(count):
        op, *others = steps[i % len(steps)]
        body.append(let(names[i + 1], op, names[i], *others))
    params = {"x": "float32[n, 16]", "w": "float32[16, 16]"}
    return json.dumps(module(params, body, names[-1])).encode()


def cost_of(binary, count):
    """Milliseconds, and the MiB by which a fresh worker's peak grows."""
    body = chain(count)
    with temporary_daemon(binary, "--workers", 1) as daemon:
        client = daemon.client()
        check(client, chain(1))
        (worker,) = daemon.workers()
        before = int(process_status(worker)["VmRSS"].split()[0])
        times = [milliseconds(check, client, body) for _ in range(10)]
        return min(times), (int(process_status(worker)["VmHWM"].split()[0]) - before) / 1024


def compare_sizes(binary):
    print("10,000 bindings, and 100,000 (goal: at most 12 times as much)")
    for unit, small, large in zip(("ms", "MiB"), cost_of(binary, 10_000), cost_of(binary, 100_000)):
        met = verdict(large <= 12 * small)
        print(f"  {small:8.1f} {unit:3} {large:8.1f} {unit:3} {large / small:5.1f} times  {met}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("relaxd", type=Path)
    parser.add_argument("--models", type=Path, help="a folder of .onnx files to time")
    options = parser.parse_args()
    if options.models:
        models = {path.name: path.read_bytes() for path in sorted(options.models.glob("*.onnx"))}
    else:
        models = built_models()
    if not models:
        parser.error(f"{options.models} has no .onnx file")
    compare_with_onnx(options.relaxd, models)
    compare_with_health(options.relaxd)
    compare_sizes(options.relaxd)


if __name__ == "__main__":
    main()
