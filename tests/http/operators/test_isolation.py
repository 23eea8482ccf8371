"""Memory that one request wrote never shows in another's result.

Two daemons get the same requests. Before each, one fills its idle buffers with NaN and the other
with a large number, and their heaps start with different bytes too. The replies must be the same.
"""

import numpy as np
import pytest
from harness import Daemon
from table import CASES, floats
from tensors import call, decode, encode, function, let, module, struct_info
from test_operators import build

BUFFERS_OF_EACH_SIZE = 6
SIZES = [quarters << shift for shift in range(4, 12) for quarters in (4, 5, 6, 7)]


def kernel_module(body, outputs):
    """A call of a loop-level function with these statements, whose one parameter is `out`."""
    kernel = {"kind": "loops", "params": [{"name": "out", "struct_info": outputs}], "body": body}
    result = call("call_tir", {"global": "kernel"}, {"tuple": []}) | {"sinfo_args": [outputs]}
    return {"functions": {"main": function({}, [], result), "kernel": kernel}}


def spoiler(word):
    """A module that holds buffers of all the small sizes at once, and fills them with `word`."""
    body = []
    for index, size in enumerate(SIZES * BUFFERS_OF_EACH_SIZE):
        fill = {"set": f"t{index}[i]", "value": word}
        body.append({"alloc": f"t{index}", "dtype": "int64", "shape": [size // 8]})
        body.append({"for": "i", "to": size // 8, "body": [fill]})
    return kernel_module(body, "int8[1]")


@pytest.fixture(scope="module")
def run_after_others(relaxd, tmp_path_factory):
    """Gives the result of a run, after checking that it is the same on both daemons."""
    flags = ["--workers", 1, "--plugin", relaxd.parent / "plugins/example.so"]
    daemons = [
        Daemon(relaxd, tmp_path_factory.mktemp("spoilt"), *flags, env={"MALLOC_PERTURB_": byte})
        for byte in ("1", "170")
    ]
    clients = [daemon.client() for daemon in daemons]
    for client, word in zip(clients, (-1, 0x5555555555555555), strict=True):
        client.put("/v1/models/spoiler", spoiler(word)).ok()

    def run(program, inputs):
        encoded = {name: encode(array) for name, array in inputs.items()}
        # Compiling empties the pool, so the run that counts is the second of a stored model.
        results = []
        for client in clients:
            client.put("/v1/models/later", program).ok()
            request = {"model": "later", "inputs": encoded, "encoding": "base64"}
            results.append(client.post("/v1/run", request).ok()["result"])
            client.post("/v1/run", {"model": "spoiler"}).ok()
            results.append(client.post("/v1/run", request).ok()["result"])
        assert all(result == results[0] for result in results)
        return decode(results[0])

    yield run
    for daemon in daemons:
        daemon.stop()


def allocations():
    storage = let("storage", "memory.alloc_storage", [400], 0, {"string": ""}, {"dtype": "uint8"})
    in_storage = call("memory.alloc_tensor", "storage", 16, [96], {"dtype": "int32"})
    yield module({}, [storage], in_storage)
    yield module({}, [], call("builtin.alloc_tensor", [96], {"dtype": "int32"}, 0))
    yield kernel_module([], "int32[96]")
    scratch = {"alloc": "t", "dtype": "int32", "shape": [96]}
    copy = {"for": "i", "to": 96, "body": [{"set": "out[i]", "value": "t[i]"}]}
    yield kernel_module([scratch, copy], "int32[96]")
    untouched = call("call_dps_packed", {"extern": "example.count_calls"}, {"tuple": []})
    yield module({}, [], untouched | {"sinfo_args": ["int32[96]"]})


@pytest.mark.parametrize("program", list(allocations()))
def test_memory_that_nothing_writes_is_zero(run_after_others, program):
    assert run_after_others(program, {}).tolist() == [0] * 96


def partly_filled():
    """Calls with results, or parts of them, that no element of the inputs reaches."""
    image, no_regions = floats(2, 3, 6, 6), np.zeros((0, 5), np.float32)
    bins = {"pooled_size": 2, "spatial_scale": 1}
    blocked = {"from": ["i", "j"], "to": ["j // 8", "i", "j % 8"]}
    boxes, scores = np.tile(np.float32([0, 0, 1, 1]), (1, 9, 1)), floats(1, 2, 9, low=0)
    rows = np.concatenate([np.zeros((1, 9, 1), np.float32), scores[:, 0, :, None], boxes], 2)
    ranks = np.arange(9, dtype=np.int32)[None]
    yield "layout_transform", [floats(5, 9)], {"index_map": blocked}
    yield "matmul", [floats(9, 0), floats(0, 17)], {}
    yield "sum", [floats(40, 0)], {"axis": 1}
    yield "nn.conv2d", [floats(1, 0, 6, 6), floats(9, 0, 3, 3)], {}
    yield "nn.conv2d", [image, floats(9, 3, 1, 1)], {"padding": 3}
    yield "nn.conv2d", [floats(1, 33, 9, 7), floats(35, 33, 3, 3)], {"padding": 1}
    yield "nn.conv2d", [floats(1, 9, 7, 7), floats(9, 1, 3, 3)], {"padding": 4, "groups": 9}
    yield "nn.conv2d_transpose", [image, floats(3, 2, 1, 1)], {"strides": 3, "output_padding": 2}
    yield "nn.max_pool2d", [image], {"padding": 2}
    yield "nn.avg_pool2d", [image], {"padding": 2, "count_include_pad": False}
    yield "nn.attention", [floats(1, 5, 2, 8), floats(1, 0, 2, 8), floats(1, 0, 2, 8)], {}
    masked = {"causal_mask": "BottomRight"}
    yield "nn.attention", [floats(1, 9, 2, 8), floats(1, 3, 2, 8), floats(1, 3, 2, 8)], masked
    yield "vision.roi_pool", [image, np.float32([[0, 50, 50, 60, 60]])], bins
    yield "vision.roi_align", [image, np.float32([[0, 50, 50, 60, 60]])], bins
    yield "spread_regions", [floats(0, 3, 2, 2), no_regions, image], bins
    yield "vision.all_class_non_max_suppression", [boxes, scores, 5, 0.5, 0.0], {}
    yield "vision.get_valid_counts", [rows], {"score_threshold": 1.5}
    yield "vision.non_max_suppression", [rows, np.int32([4]), ranks], {}
    yield "unique", [np.int32([3] * 40 + [1]), True, True, True, True], {}
    yield "nonzero", [np.eye(9, dtype=np.int32)], {}


@pytest.mark.parametrize(("op", "args", "attrs"), list(partly_filled()))
def test_partly_filled_results(run_after_others, op, args, attrs):
    inputs = {f"x{i}": arg for i, arg in enumerate(args) if isinstance(arg, np.ndarray)}
    operands = [f"x{i}" if f"x{i}" in inputs else arg for i, arg in enumerate(args)]
    params = {name: struct_info(array) for name, array in inputs.items()}
    run_after_others(module(params, [], call(op, *operands, **attrs)), inputs)


@pytest.mark.parametrize("case", {case.op: case for case in CASES}.values(), ids=lambda x: x.op)
def test_a_case_of_each_operator(run_after_others, case):
    run_after_others(*build(case, case.args))
