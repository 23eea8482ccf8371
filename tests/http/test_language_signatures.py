"""What inference checks of the operators that call something, or span several ranks."""

import pytest
from tensors import call, function, infer, module

X = {"x": "float32[n, 4]"}
EXTERN = {"extern": "f"}
REPLICATED = {"kind": "dtensor", "tensor": "float32[8, 4]", "mesh": [2], "placement": "R"}


def declaring(result, op, *args, **attrs):
    return call(op, *args, **attrs) | {"sinfo_args": [result]}


def fail(client, program):
    return client.post("/v1/infer", program).error(422)["code"]


EXTERNAL_CALLS = [
    ("call_dps_packed", [EXTERN, ["x"]], {}),
    ("call_pure_packed", [EXTERN, "x"], {}),
    ("call_inplace_packed", [EXTERN, "x"], {"inplace_indices": [0]}),
    ("call_builtin_with_ctx", [EXTERN, ["x"]], {}),
    ("call_py_func", [{"string": "f"}, ["x"]], {}),
]


@pytest.mark.parametrize(("op", "args", "attrs"), EXTERNAL_CALLS)
def test_an_external_call_gives_what_it_declares(client, op, args, attrs):
    program = module(X, [], declaring("float32[n, 4]", op, *args, **attrs), pure=False)
    assert infer(client, program)["return"]["shape"] == ["n", 4]
    unbound = module(X, [], declaring("float32[k, 4]", op, *args, **attrs), pure=False)
    assert fail(client, unbound) == "unknown-symbol"


@pytest.mark.parametrize(
    ("indices", "result", "code"),
    [
        ([1], "float32[n, 4]", "invalid-attribute"),
        ([-1], "float32[n, 4]", "invalid-attribute"),
        ([0, 0], "float32[n, 4]", "invalid-attribute"),
        ([0], "float32[n, 5]", "shape-mismatch"),
    ],
)
def test_what_is_changed_in_place_must_be_an_argument(client, indices, result, code):
    wrong = declaring(result, "call_inplace_packed", EXTERN, "x", inplace_indices=indices)
    assert fail(client, module(X, [], wrong)) == code


def test_a_destination_needs_its_whole_shape(client):
    wrong = declaring("float32[?, 4]", "call_dps_packed", EXTERN, ["x"])
    assert fail(client, module(X, [], wrong)) == "missing-annotation"


@pytest.mark.parametrize(
    ("op", "attrs"),
    [
        ("call_tir", {}),
        ("call_tir_inplace", {"inplace_indices": [0]}),
        ("call_tir_with_grad", {"te_grad_name": "g"}),
    ],
)
def test_call_tir_needs_a_function_of_the_module(client, op, attrs):
    wrong = declaring("float32[n, 4]", op, EXTERN, ["x"], **attrs)
    assert fail(client, module(X, [], wrong)) == "argument-kind"


@pytest.mark.parametrize(
    ("op", "attrs", "shape"),
    [
        ("ccl.allreduce", {}, ["n", 4]),
        ("ccl.broadcast_from_worker0", {}, ["n", 4]),
        ("ccl.allgather", {"num_workers": 3}, ["3 * n", 4]),
        ("ccl.scatter_from_worker0", {"num_workers": 2, "axis": 1}, ["n", 2]),
        ("dist.redistribute_replica_to_shard", {"num_workers": 4, "axis": 1}, ["n", 1]),
    ],
)
def test_the_shape_of_a_collective(client, op, attrs, shape):
    assert infer(client, module(X, [], call(op, "x", **attrs)))["return"]["shape"] == shape


def test_placements(client):
    spread = call("dist.redistribute", "x", device_mesh=[2], placement="S[1]")
    assert infer(client, module({"x": REPLICATED}, [], spread))["return"]["placement"] == "S[1]"
    beyond = call("dist.annotate_sharding", "x", device_mesh=[2], placement="S[2]")
    assert fail(client, module(X, [], beyond)) == "invalid-attribute"
    uneven = call("ccl.scatter_from_worker0", "x", num_workers=3, axis=1)
    assert fail(client, module(X, [], uneven)) == "shape-mismatch"
    undeclared = call("dist.call_tir_local_view", {"global": "f"}, ["x"])
    functions = {"f": function(X, [], "x"), "main": function(X, [], undeclared)}
    assert fail(client, {"functions": functions}) == "missing-annotation"
