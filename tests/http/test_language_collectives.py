"""Runs with `ranks`, and the operators through which ranks exchange tensors."""

import numpy as np
import pytest
from tensors import BFLOAT16, assert_close, call, decode, encode, let, module, transform

ANY = {"kind": "tensor"}
REDUCTIONS = {"sum": np.sum, "prod": np.prod, "min": np.min, "max": np.max, "avg": np.mean}
FOREVER = "loop (i) { return (true,) }"


def samples(ranks, shape, dtype="float32"):
    return list(np.random.default_rng(ranks).uniform(1, 4, (ranks, *shape)).astype(dtype))


def post(client, program, inputs, **options):
    """`inputs` has the one input of each rank."""
    request = {"module": program, "ranks": len(inputs), "inputs": [[encode(x)] for x in inputs]}
    return client.post("/v1/run", request | {"encoding": "base64"} | options)


def exchange(client, inputs, op, **attrs):
    program = module({"x": ANY}, [], call(op, "x", **attrs))
    return decode(post(client, program, inputs).ok()["result"])


@pytest.mark.parametrize("op_type", REDUCTIONS)
@pytest.mark.parametrize(("ranks", "shape"), [(1, [3]), (2, []), (3, [5, 7]), (4, [0, 2])])
def test_allreduce(client, op_type, ranks, shape):
    inputs = samples(ranks, shape)
    results = exchange(client, inputs, "ccl.allreduce", op_type=op_type)
    assert_close(results, (REDUCTIONS[op_type](inputs, axis=0),) * ranks)
    assert len({result.tobytes() for result in results}) == 1


@pytest.mark.parametrize("dtype", ["int8", "uint64", "float16", BFLOAT16, "float64"])
def test_allreduce_keeps_the_dtype(client, dtype):
    inputs = samples(3, [10], dtype)
    results = exchange(client, inputs, "ccl.allreduce")
    assert_close(results, (np.sum(np.float64(inputs), axis=0).astype(dtype),) * 3)


@pytest.mark.parametrize("axis", [0, -1])
def test_allgather_and_scatter(client, axis):
    inputs = samples(3, [6, 3])
    gathered = exchange(client, inputs, "ccl.allgather", num_workers=3, axis=axis)
    assert_close(gathered, (np.concatenate(inputs, axis),) * 3, 0)
    scattered = exchange(client, inputs, "ccl.scatter_from_worker0", num_workers=3, axis=axis)
    assert_close(scattered, tuple(np.split(inputs[0], 3, axis)), 0)
    kept = exchange(client, inputs, "dist.redistribute_replica_to_shard", num_workers=3, axis=axis)
    assert_close(kept, tuple(np.split(x, 3, axis)[rank] for rank, x in enumerate(inputs)), 0)


def test_broadcast_of_a_view(client):
    inputs = samples(4, [2, 3])
    sent = call("ccl.broadcast_from_worker0", call("permute_dims", "x"))
    reply = post(client, module({"x": "float32[2, 3]"}, [], sent), inputs)
    assert_close(decode(reply.ok()["result"]), (inputs[0].T,) * 4, 0)


@pytest.mark.parametrize("mesh_axis", [0, 1])
def test_groups_along_a_mesh(client, mesh_axis):
    inputs = samples(6, [4])
    sums = np.reshape(inputs, (2, 3, 4)).sum(mesh_axis, keepdims=True)
    results = exchange(client, inputs, "ccl.allreduce", device_mesh=[2, 3], mesh_axis=mesh_axis)
    assert_close(results, tuple(np.broadcast_to(sums, (2, 3, 4)).reshape(6, 4)))


def test_inputs_that_all_ranks_share(client):
    program = module({"x": "int32[2]"}, [], call("ccl.allreduce", "x"))
    request = {"module": program, "inputs": {"x": [1, 2]}}
    assert client.post("/v1/run", request).ok()["result"]["data"] == [1, 2]
    fields = client.post("/v1/run?ranks=64", request).ok()["result"]["fields"]
    assert [field["data"] for field in fields] == [[64, 128]] * 64
    client.post("/v1/run?ranks=65", request).error(422, "limit-exceeded")


def test_rank_0_is_watched_and_all_ranks_print(client):
    body = [let("p", "print", {"string": "{}"}, "x"), let("y", "ccl.allreduce", "x")]
    program = module({"x": "int32[]"}, body, "y", pure=False)
    reply = post(client, program, [np.int32(5), np.int32(6)], watch=["x", "y"]).ok()
    assert reply["printed"].split() == ["5", "6"]
    assert {name: decode(value) for name, value in reply["watched"].items()} == {"x": 5, "y": 11}
    stopped = post(client, program, [np.int32(5), np.int32(6)], stop_at="y").ok()
    assert decode(stopped["result"]) == 11


def branching(then, otherwise):
    """Ranks whose input is not positive take the second branch."""
    branch = {
        "if": call("greater", "x", 0),
        "then": {"body": [], "return": then},
        "else": {"body": [], "return": otherwise},
    }
    return module({"x": "float32[]"}, [], branch)


SUM = call("ccl.allreduce", "x")
SIGNS = [np.float32(1), np.float32(2), np.float32(-4)]


def test_ranks_may_meet_at_different_bindings(client):
    program = branching(SUM, call("ccl.allreduce", call("negative", "x")))
    assert decode(post(client, program, SIGNS).ok()["result"]) == (7, 7, 7)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (call("ccl.allreduce", "x", op_type="max"), "ccl.allreduce (max)"),
        (call("ccl.broadcast_from_worker0", "x"), "ccl.broadcast_from_worker0"),
        ("x", "rank 2 has returned"),
        (call("ccl.allreduce", SUM), "has returned"),
    ],
)
def test_ranks_that_disagree(client, other, words):
    reply = post(client, branching(SUM, other), SIGNS)
    assert words in reply.error(422, "collective-mismatch")["message"]
    assert len(reply.json["diagnostics"]) == 1


def test_ranks_with_different_shapes(client):
    inputs = [np.zeros(2, "float32"), np.zeros(3, "float32")]
    error = post(client, module({"x": ANY}, [], SUM), inputs).error(422, "collective-mismatch")
    assert error["rank"] == 1 and error["path"] == "/module/functions/main/return"
    assert "float32[3]" in error["message"] and "float32[2]" in error["message"]


def test_the_wrong_number_of_ranks_is_reported_once(client):
    program = module({"x": ANY}, [], call("ccl.allgather", "x", num_workers=2))
    reply = post(client, program, samples(3, [2]))
    assert "is for 2 ranks" in reply.error(422, "collective-mismatch")["message"]
    assert len(reply.json["diagnostics"]) == 1


def test_wrong_inputs_name_their_rank(client):
    program = module({"x": "float32[2]"}, [], SUM)
    inputs = [np.zeros(2, "float32"), np.zeros(3, "float32")]
    error = post(client, program, inputs).error(422, "input-mismatch")
    assert (error["rank"], error["path"]) == (1, "/inputs/1/0")
    post(client, program, inputs, ranks=3).error(400, "invalid-request")


def test_a_failure_ends_ranks_that_would_never_end(client):
    program = f"fn main(x: float32[n]) {{ require(n > 1) return {FOREVER} }}"
    inputs = [np.zeros(2, "float32"), np.zeros(1, "float32")]
    assert post(client, program, inputs).error(422, "assertion-failed")["rank"] == 1
    post(client, program, inputs[:1] * 3, timeout_ms=20).error(504, "timeout")


def test_ranks_share_the_limit_on_tensors(start_daemon):
    client = start_daemon("--max-tensor-bytes", "1M").client()
    large = call("cumsum", call("broadcast_to", "x", [50000]))
    program = module({"x": "float32[]"}, [], call("max", large))
    post(client, program, SIGNS[:1]).ok()
    post(client, program, SIGNS * 3).error(422, "out-of-memory")


def test_each_rank_knows_its_number(client):
    program = module({"x": ANY}, [], call("ccl.worker_id"))
    assert decode(post(client, program, samples(3, [1])).ok()["result"]) == (0, 1, 2)


def with_adjoint(client, op, **attrs):
    """Each rank weighs the result in its own way."""
    weight = call("add", call("astype", call("ccl.worker_id"), dtype="float64"), 1)
    loss = call("sum", call("sin", call("multiply", call(op, "x", **attrs), weight)))
    return transform(client, module({"x": "float64[n, m]"}, [], loss), "gradient")


GROUP = {"device_mesh": [2, 2], "mesh_axis": 0}
EXCHANGES = [
    *(("ccl.allreduce", {"op_type": op_type}) for op_type in REDUCTIONS),
    ("ccl.allreduce", {"op_type": "max", **GROUP}),
    ("ccl.allgather", {"num_workers": 4}),
    ("ccl.allgather", {"num_workers": 2, "axis": -1, **GROUP}),
    ("ccl.broadcast_from_worker0", {}),
    ("ccl.scatter_from_worker0", {"num_workers": 4, "axis": 1}),
    ("dist.redistribute_replica_to_shard", {"num_workers": 4, "axis": -1}),
    ("dist.redistribute_replica_to_shard", {"num_workers": 2, "axis": 0, **GROUP}),
]


@pytest.mark.parametrize(("op", "attrs"), EXCHANGES)
def test_the_gradient_is_that_of_the_sum_over_the_ranks(client, op, attrs):
    program = with_adjoint(client, op, **attrs)
    point, step = np.random.default_rng(0).uniform(-1, 1, (2, 4, 2, 8))
    if attrs.get("op_type") == "prod":
        point[0, 0, :2] = point[1, 0, 0] = 0
    results = decode(post(client, program, point, function="main_adjoint").ok()["result"])
    ahead, behind = (
        sum(decode(post(client, program, point + h * step).ok()["result"])) for h in (1e-6, -1e-6)
    )
    slope = (np.stack([gradient for _, (gradient,) in results]) * step).sum()
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)
