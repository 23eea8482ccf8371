"""dtensors, and the `shard` pass. What the ranks compute is held against the unsharded function."""

import itertools
import json
import math
import random

import numpy as np
import pytest
from tensors import (
    assert_close,
    call,
    calls_in,
    decode,
    encode,
    infer,
    let,
    module,
    run,
    struct_info,
)

RANDOM = np.random.default_rng(0)


def sample(*shape):
    return RANDOM.uniform(-1, 1, shape).astype("float32")


def dtensor(tensor, mesh, placement):
    return {"kind": "dtensor", "tensor": tensor, "mesh": mesh, "placement": placement}


def annotated(x, mesh, placement):
    return call("dist.annotate_sharding", x, device_mesh=mesh, placement=placement)


def transform(client, program):
    return client.post("/v1/transform", {"module": program, "passes": [{"name": "shard"}]})


def shard(client, program):
    return transform(client, program).ok()["module"]


def collectives(program):
    text = json.dumps(program)
    return {op: text.count(op) for op in ("ccl.allreduce", "ccl.allgather") if op in text}


def run_parts(client, program, inputs, **options):
    listed = [{name: encode(x) for name, x in own.items()} for own in inputs]
    request = {"module": program, "ranks": len(inputs), "inputs": listed} | options
    return decode(client.post("/v1/run", request).ok()["result"])


def part(array, mesh, axes, rank):
    """`axes` has the axis that each axis of the mesh cuts, or None."""
    for extent, axis, position in zip(mesh, axes, np.unravel_index(rank, mesh), strict=True):
        array = array if axis is None else np.split(array, extent, axis)[position]
    return array


def spelt(axes):
    return ", ".join("R" if axis is None else f"S[{axis}]" for axis in axes)


def placements(rank, mesh):
    return list(itertools.product([None, *range(rank)], repeat=len(mesh)))


MLP_INPUTS = {"x": sample(3, 8), "w1": sample(8, 16), "b1": sample(16), "w2": sample(16, 5)}


def mlp(params, w1, w2):
    body = [
        let("hidden", "nn.gelu", call("add", call("matmul", "x", w1), "b1")),
        let("y", "matmul", "hidden", w2),
    ]
    return module({"x": "float32[n, 8]", "b1": "float32[16]"} | params, body, "y")


WEIGHTS = {"w1": "float32[8, 16]", "w2": "float32[16, 5]"}


@pytest.mark.parametrize("ranks", [2, 4])
def test_a_tensor_parallel_mlp_from_annotations(client, ranks):
    unsharded = run(client, mlp(WEIGHTS, "w1", "w2"), MLP_INPUTS)
    program = mlp(WEIGHTS, annotated("w1", [ranks], "S[1]"), annotated("w2", [ranks], "S[0]"))
    assert_close(run(client, program, MLP_INPUTS), unsharded)
    sharded = shard(client, program)
    assert collectives(sharded) == {"ccl.allreduce": 1}
    assert shapes_in(client, sharded)["hidden"] == ["n", 16 // ranks]
    assert_close(run(client, sharded, MLP_INPUTS, ranks=ranks), (unsharded,) * ranks)


@pytest.mark.parametrize("ranks", [2, 4])
def test_a_tensor_parallel_mlp_whose_ranks_have_only_their_weights(client, ranks):
    unsharded = run(client, mlp(WEIGHTS, "w1", "w2"), MLP_INPUTS)
    cuts = {"w1": 1, "w2": 0}
    params = {w: dtensor(WEIGHTS[w], [ranks], f"S[{axis}]") for w, axis in cuts.items()}
    program = mlp(params, "w1", "w2")
    bindings = infer(client, program)["bindings"]
    assert [b["struct_info"]["placement"] for b in bindings] == ["S[1]", "R"]
    assert_close(run(client, program, MLP_INPUTS), unsharded)
    inputs = [
        MLP_INPUTS | {w: part(MLP_INPUTS[w], [ranks], [axis], rank) for w, axis in cuts.items()}
        for rank in range(ranks)
    ]
    sharded = shard(client, program)
    assert collectives(sharded) == {"ccl.allreduce": 1}
    assert_close(run_parts(client, sharded, inputs), (unsharded,) * ranks)


def test_a_sharded_symbol_is_bound_by_its_part(client):
    params = {"x": dtensor("float32[n, 4]", [2], "S[0]"), "y": "float32[n + 1]"}
    rows = call("astype", call("arange", {"prim": "n"}), dtype="float32")
    result = [call("add", call("sum", "x", axis=1), rows), call("size", "y"), call("mean", "x")]
    sharded = shard(client, module(params, [], {"tuple": result}))
    shapes = [p["struct_info"]["shape"] for p in infer(client, sharded)["params"]]
    assert shapes == [["n_part", 4], ["2 * n_part + 1"]]
    x = sample(6, 4)
    results = run_parts(client, sharded, [{"x": half, "y": sample(7)} for half in np.split(x, 2)])
    sums = np.split(x.sum(1) + np.arange(6), 2)
    assert_close(results, tuple((own, np.int64(7), x.mean()) for own in sums))


def test_every_redistribution_on_a_mesh(client):
    mesh, x = [2, 3], sample(6, 12)
    targets = placements(2, mesh)
    moved = [call("dist.redistribute", "x", device_mesh=mesh, placement=spelt(t)) for t in targets]
    for source in targets:
        params = {"x": dtensor(struct_info(x), mesh, spelt(source))}
        sharded = shard(client, module(params, [], {"tuple": [*moved, call("dist.collect", "x")]}))
        results = run_parts(client, sharded, [{"x": part(x, mesh, source, r)} for r in range(6)])
        wanted = tuple((*(part(x, mesh, t, rank) for t in targets), x) for rank in range(6))
        assert_close(results, wanted, 0)


CALLS = [
    ("add", [(4, 1, 8), (4, 8)], {}),
    ("matmul", [(4, 4, 8), (8, 4)], {}),
    ("matmul", [(8,), (4, 8, 4)], {}),
    ("matmul", [(4, 8), (8,)], {}),
    ("linear", [(4, 8), (4, 8), (4,)], {}),
    ("sum", [(4, 8, 4)], {"axis": [0, 2]}),
    ("mean", [(4, 8)], {"axis": 1, "keepdims": True}),
    ("max", [(4, 8)], {}),
    ("argmax", [(4, 8)], {"axis": 0}),
    ("std", [(4, 8)], {"axis": -1}),
    ("nn.softmax", [(4, 8)], {}),
    ("nn.layer_norm", [(4, 8), (8,), (8,)], {"axes": [-1]}),
    ("nn.prelu", [(4, 4, 4), (4,)], {}),
    ("permute_dims", [(4, 8, 12)], {"axes": [-1, 0, 1]}),
    ("flatten", [(4, 8)], {}),
    ("expand_dims", [(4, 8)], {"axis": [1]}),
    ("nn.attention_bias", [(2, 4, 4, 4), (2, 4, 4, 4), (2, 4, 4, 4), (2, 4, 4, 4)], {}),
    ("nn.attention", [(2, 4, 4, 4), (2, 4, 2, 4), (2, 4, 2, 4)], {"causal_mask": "TopLeft"}),
    ("nn.conv2d", [(4, 4, 4, 4), (8, 4, 2, 2)], {}),
    ("nn.conv2d", [(4, 4, 4, 4), (8, 2, 2, 2)], {"groups": 2, "data_layout": "NHWC"}),
    ("nn.max_pool2d", [(4, 4, 4, 4)], {"pool_size": 2}),
    ("cumsum", [(4, 8)], {"axis": 1}),
    ("cumsum", [(4, 8)], {}),
    ("sort", [(4, 8)], {}),
    ("flip", [(4, 8)], {"axis": 0}),
    ("repeat", [(4, 8)], {"repeats": 2, "axis": 1}),
    ("normalize", [(4, 8), (8,)], {}),
    ("nn.pad", [(4, 4, 8)], {"pad_width": [0, 0, 1, -1, 2, 2]}),
    ("nn.instance_norm", [(4, 4, 4), (4,), (4,)], {"channel_axis": 1, "axes": [2]}),
    ("nn.group_norm", [(4, 8, 4), (8,), (8,)], {"num_groups": 2, "channel_axis": 1, "axes": [2]}),
    ("dequantize", [(4, 8), (8,), (1,)], {}),
    ("conv", [(4, 4, 4), (8, 4, 2)], {}),
    ("nn.conv1d", [(4, 4, 4), (4, 4, 2)], {"out_layout": ""}),
    ("nn.conv1d", [(4, 2, 4, 2), (8, 4, 2)], {"data_layout": "NCW2c", "out_layout": "WCN"}),
    ("nn.conv1d_transpose", [(4, 4, 4), (4, 8, 2)], {"strides": 2}),
    ("nn.avg_pool1d", [(4, 4, 4)], {"pool_size": 2, "out_layout": ""}),
    ("image.resize2d", [(4, 4, 4, 4), [4, 8]], {"layout": "NHWC"}),
    ("image.grid_sample", [(4, 4, 4, 4), (4, 2, 4, 4)], {}),
    (
        "vision.roi_align",
        [(2, 4, 4, 4), {"const": encode(np.float32([[1, 0, 0, 2, 3], [0, 1, 1, 3, 2]]))}],
        {"pooled_size": 2, "spatial_scale": 1},
    ),
    ("reshape", [(4, 12), [2, 2, 3, 4]], {}),
    ("take", [(4, 8), {"const": encode(np.int64([[0, 3], [2, 1]]))}], {"axis": 0}),
]


@pytest.mark.parametrize(("op", "operands", "attrs"), CALLS, ids=[case[0] for case in CALLS])
def test_an_operator_under_many_placements(client, op, operands, attrs):
    mesh, chance = [2, 2], random.Random(op)
    inputs = {f"x{i}": sample(*x) for i, x in enumerate(operands) if isinstance(x, tuple)}
    params = {name: struct_info(x) for name, x in inputs.items()}

    def spread(x, shape):
        options = placements(len(shape), mesh)
        even = [p for p in options if all(n % 2 ** p.count(i) == 0 for i, n in enumerate(shape))]
        return annotated(x, mesh, spelt(chance.choice(even)))

    rest = operands[len(inputs) :]
    plain = call(op, *inputs, *rest, **attrs)
    wanted = run(client, module(params, [], plain), inputs)
    forward = [
        call(op, *(spread(name, x.shape) for name, x in inputs.items()), *rest, **attrs)
        for _ in range(30)
    ]
    backward = [spread(plain, wanted.shape) for _ in range(15)]
    sharded = shard(client, module(params, [], {"tuple": forward + backward}))
    assert_close(run(client, sharded, inputs, ranks=math.prod(mesh)), ((wanted,) * 45,) * 4)


def shapes_in(client, program):
    return {b["name"]: b["struct_info"].get("shape") for b in infer(client, program)["bindings"]}


def test_an_annotation_spreads_back_to_what_computes_its_tensor(client):
    """Only the second weight is annotated. `gate` has two users, which want the same share."""
    body = [
        let("gate", "add", call("matmul", "x", "w1"), "b1"),
        let("hidden", "multiply", "gate", call("sigmoid", "gate")),
        let("y", "matmul", "hidden", annotated("w2", [2], "S[0]")),
    ]
    program = module({"x": "float32[n, 8]", "b1": "float32[16]"} | WEIGHTS, body, "y")
    sharded = shard(client, program)
    assert collectives(sharded) == {"ccl.allreduce": 1}
    assert [shapes_in(client, sharded)[name] for name in ("gate", "hidden")] == [["n", 8]] * 2
    shared = [x["args"][0] for x in calls_in(sharded) if x["op"].startswith("dist.")]
    assert sorted(shared) == ["b1", "w1", "w2"]
    assert_close(run(client, sharded, MLP_INPUTS, ranks=2), (run(client, program, MLP_INPUTS),) * 2)


def test_spreading_back_stops_at_a_value_that_is_needed_whole(client):
    body = [
        let("needed", "exp", "x"),
        let("joined", "concat", ["needed", "x"], axis=1),
        let("y", "tanh", "joined"),
    ]
    result = {"tuple": [annotated("y", [2, 2], "S[0], S[1]"), "needed"]}
    program, inputs = module({"x": "float32[4, 6]"}, body, result), {"x": sample(4, 6)}
    sharded = shard(client, program)
    shapes = shapes_in(client, sharded)
    assert [shapes[name] for name in ("needed", "joined", "y")] == [[4, 6], [2, 12], [2, 6]]
    assert_close(run(client, sharded, inputs, ranks=4), (run(client, program, inputs),) * 4)


def test_a_join_keeps_the_cut_of_another_axis(client):
    joined = call("concat", ["y", annotated("x", [2], "S[0]")], axis=1)
    program = module({"x": "float32[4, 3]", "y": "float32[4, 2]"}, [], call("sum", joined))
    sharded, inputs = shard(client, program), {"x": sample(4, 3), "y": sample(4, 2)}
    assert collectives(sharded) == {"ccl.allreduce": 1}
    assert_close(run(client, sharded, inputs, ranks=2), (run(client, program, inputs),) * 2)


def test_parts_reach_into_branches_and_are_gathered_for_other_users(client):
    branch = {
        "if": call("greater", call("max", "s"), 0),
        "then": {"body": [], "return": call("exp", "s")},
        "else": {"body": [], "return": "s"},
    }
    body = [{"let": "s"} | annotated("x", [2], "S[0]")]
    result = {"tuple": [branch, call("concat", ["s", "s"]), call("shape_of", "s")]}
    program = module({"x": "float32[n, 3]"}, body, result)
    sharded = shard(client, program)
    for x in sample(4, 3), -abs(sample(4, 3)):
        assert_close(run(client, sharded, {"x": x}, ranks=2), (run(client, program, {"x": x}),) * 2)
    request = {"module": sharded, "inputs": {"x": encode(sample(3, 3))}, "ranks": 2}
    assert "must divide" in client.post("/v1/run", request).error(422, "shape-mismatch")["message"]


def test_a_data_parallel_gradient(client):
    outputs = call("tanh", call("matmul", annotated("x", [2], "S[0]"), "w"))
    program = module({"x": "float32[4, 8]", "w": "float32[8, 3]"}, [], call("mean", outputs))
    inputs = {"x": sample(4, 8), "w": sample(8, 3)}

    def gradient(passes, **options):
        reply = client.post("/v1/transform", {"module": program, "passes": ["gradient", *passes]})
        adjoint = reply.ok()["module"]
        return adjoint, run(client, adjoint, inputs, function="main_adjoint", **options)

    sharded, results = gradient([{"name": "shard", "function": "main_adjoint"}], ranks=2)
    assert collectives(sharded["functions"]["main_adjoint"])["ccl.allreduce"] == 2
    assert_close(results, (gradient([])[1],) * 2)


def test_each_rank_gets_the_gradient_of_its_own_weights(client):
    def adjoint(params, *passes):
        program = mlp(params, "w1", "w2")
        main = program["functions"]["main"]
        moved = call("dist.redistribute", "y", device_mesh=[2], placement="S[0]")
        main["return"] = call("mean", call("square", "y" if params is WEIGHTS else moved))
        passes = [{"name": "gradient", "wrt": list(WEIGHTS)}, *passes]
        return client.post("/v1/transform", {"module": program, "passes": passes}).ok()["module"]

    inputs, cuts = MLP_INPUTS | {"x": sample(4, 8)}, {"w1": 1, "w2": 0}
    loss, whole = run(client, adjoint(WEIGHTS), inputs, function="main_adjoint")
    params = {w: dtensor(WEIGHTS[w], [2], f"S[{axis}]") for w, axis in cuts.items()}
    assert_close(run(client, adjoint(params), inputs, function="main_adjoint"), (loss, whole))

    def parts(arrays, rank):
        return tuple(part(x, [2], [a], rank) for x, a in zip(arrays, cuts.values(), strict=True))

    sharded = adjoint(params, {"name": "shard", "function": "main_adjoint"})
    own = [dict(zip(cuts, parts([inputs[w] for w in cuts], r), strict=True)) for r in range(2)]
    results = run_parts(client, sharded, [inputs | x for x in own], function="main_adjoint")
    assert_close(results, tuple((loss, parts(whole, rank)) for rank in range(2)))


@pytest.mark.parametrize("outputs", [1, 2])
def test_a_loop_level_function_sees_only_its_part(client, outputs):
    names = [f"out{i}" for i in range(outputs)]
    reversal = [{"set": f"{name}[i]", "value": "a[n - 1 - i]"} for name in names]
    kernel = {
        "kind": "loops",
        "params": [{"name": name, "struct_info": "float32[n]"} for name in ["a", *names]],
        "body": [{"for": "i", "to": "n", "body": reversal}],
    }
    halves = dtensor("float32[6]", [2], "S[0]")
    local = call("dist.call_tir_local_view", {"global": "kernel"}, ["x"])
    body = [{"let": "y", "sinfo_args": [halves] * outputs} | local]
    last = "y" if outputs == 1 else {"get": "y", "index": 1}
    program = module({"x": halves}, body, call("dist.collect", last))
    program["functions"]["kernel"] = kernel
    parts = [{"x": half} for half in np.split(np.arange(6, dtype="float32"), 2)]
    results = run_parts(client, shard(client, program), parts)
    assert_close(results, (np.float32([2, 1, 0, 5, 4, 3]),) * 2, 0)


def test_what_cannot_be_sharded_is_named(client):
    body = [{"let": "s"} | annotated("x", [4], "S[1]")]
    error = transform(client, module({"x": "float32[4, 6]"}, body, "s")).error(
        422, "shape-mismatch"
    )
    assert error["binding"] == "s" and "must divide into 4 parts" in error["message"]
    uneven = module({"x": dtensor("float32[3]", [2], "S[0]")}, [], "x")
    transform(client, uneven).error(422, "shape-mismatch")
    transform(client, module({"x": {"kind": "tensor"}}, body, "s")).error(422, "unsupported")
    other = call("dist.distribute", "s", device_mesh=[2], placement="R")
    transform(client, module({"x": "float32[4, 8]"}, body, other)).error(422, "device-mismatch")
