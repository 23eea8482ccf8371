"""Whatever could fail on a shape is proved, listed as a requirement, or reported as `unchecked`."""

import numpy as np
import pytest
from onnx_graphs import ints, model, post_infer
from test_requirements import check, requires

TABLE = "x: float32[n], table: float32[32]"
LOWERED_PRODUCT = {
    "functions": {
        "product": {
            "kind": "loops",
            "params": [
                {"name": "a", "struct_info": "float32[k]"},
                {"name": "b", "struct_info": "float32[j]"},
                {"name": "out", "struct_info": "float32[]"},
            ],
            "body": [
                {"for": "i", "to": "k", "body": [{"set": "out[]", "value": "out[] + a[i] * b[i]"}]}
            ],
        },
        "main": {
            "params": [
                {"name": "x", "struct_info": "float32[n]"},
                {"name": "y", "struct_info": "float32[m]"},
            ],
            "return": {
                "op": "call_tir",
                "args": [{"global": "product"}, ["x", "y"]],
                "sinfo_args": ["float32[]"],
            },
        },
    }
}


def warnings(reply):
    return [(d["code"], d.get("binding")) for d in reply.ok()["diagnostics"]]


@pytest.mark.parametrize(
    ("params", "expression"),
    [
        ("x: float32[...], w: float32[5, 3]", "matmul(x, w)"),
        ("x: ?[n], w: float32[n]", "add(x, w)"),
        ("x: float32[...]", "match_cast(x, float32[a, b])"),
        ("x: object", "match_cast(x, float32[...])"),
        ("x: object", "x[1]"),
        ("x: float32[...]", "@vector(x)"),
        ("x: float32[n], c: bool[...]", "if c { return x } else { return x }"),
        ("x: float32[n]", "reshape(nonzero(x), [-1, 2])"),
        ("x: float32[n], s: int64[2]", "reshape(x, tensor_to_shape(s))"),
        ("x: float32[n]", "invoke_pure_closure(make_closure(@vector, ()), (x,))"),
        ("x: float32[n]", "loop (i, v = x) limit 2 { return (true, concat((v, v)), v) }"),
        (TABLE, "take(table, cumsum(ones(shape[n], dtype=int64), axis=0))"),
        (TABLE, "loop (i) limit size(x) { return (true, take(table, multiply(i, i))) }"),
    ],
)
def test_what_cannot_be_stated_fails_a_strict_check(client, params, expression):
    program = f"""
    fn main({params}) {{ y = {expression}; return y }}
    fn vector(v: float32[k]) {{ return v }}"""
    assert set(warnings(check(client, program))) == {("unchecked", "y")}
    check(client, program, strict=True).error(422, "unchecked")
    check(client, program, strict=True, allow=["unchecked"]).ok()


def test_what_a_loop_level_function_needs_is_stated_at_its_call(client):
    error = check(client, LOWERED_PRODUCT, strict=True).error(422, "requirement-refuted")
    assert error["function"] == "main" and "`b[i]`" in error["message"]
    check(client, LOWERED_PRODUCT, strict=True, assume=["n <= m"]).ok()


@pytest.mark.parametrize(
    ("params", "expression"),
    [
        ("x: float32[...]", "size(x)"),
        ("x: float32[n]", "sum(nonzero(x))"),
        ("x: float32[n], ids: int64[m]", "take(x, add(ids, 1))"),
        ("x: float32[n, 1]", "if equal(size(x), 0) { return squeeze(x) } else { return x }"),
        ("x: float32[n]", "loop (i) limit size(x) { return (true, take(x, i)) }"),
        (TABLE, "take(table, floor_mod(multiply(arange(n), 7), 32))"),
        (TABLE, "take(table, minimum(abs(subtract(arange(n), 5)), 31))"),
    ],
)
def test_what_cannot_fail_passes(client, params, expression):
    check(client, f"fn main({params}) {{ return {expression} }}", strict=True).ok()


@pytest.mark.parametrize(("last", "status"), [(31, 200), (32, 422)])
def test_buckets_of_positions_are_followed_through_a_logarithm(client, last, status):
    program = f"""fn main({TABLE}) {{
      far = arange(n)
      scaled = multiply(log(divide(astype(far, dtype=float32), 16)), 7.7)
      coarse = minimum(add(astype(scaled, dtype=int64), 16), {last})
      return take(table, where(less(far, 16), far, coarse))
    }}"""
    assert check(client, program, strict=True).status == status


@pytest.mark.parametrize(
    ("params", "expression", "condition"),
    [
        ("x: float32[n]", "zeros(shape[8 // (n - 1)], dtype=int8)", "n >= 2"),
        ("x: float32[n]", "match_cast(shape[n - 3], shape[k])", "n >= 3"),
        ("x: float32[n], ids: int64[2]", "take(strided_slice(x, [0], [1], [n]), ids)", "n >= 2"),
        (TABLE, "loop (i) limit size(x) { return (true, take(table, i)) }", "n <= 32"),
    ],
)
def test_hidden_needs_are_requirements(client, params, expression, condition):
    program = f"fn main({params}) {{ return {expression} }}"
    assert check(client, program, strict=True).status == 422
    assert requires(check(client, program))
    check(client, program, condition, strict=True).ok()


def test_a_long_list_is_cut_short(client):
    lines = [f"x{i + 1} = exp(x{i})" for i in range(99)]
    reply = check(client, "\n".join(["fn main(x0: float32[...]) {", *lines, "return x99 }"]))
    assert len(warnings(reply)) == 11
    assert "89 more bindings" in reply.json["diagnostics"][-1]["message"]


def test_onnx_nodes_after_an_open_sequence_are_unchecked(client):
    graph = model(
        """(float[n, 4] x, float[3, 3] w) => (float[] y) {
          pieces = SplitToSequence(x)
          first = SequenceAt(pieces, zero)
          y = MatMul(first, w)
        }""",
        zero=np.int64(0),
    )
    assert post_infer(client, graph, strict=True).status == 422


def test_a_rank_from_an_annotation_is_not_taken_on_trust(client):
    graph = model(
        "(float[n, 8] x) => (float[n, 8] y) <float[n, 8] t> { t = Squeeze(x) y = Neg(t) }"
    )
    assert post_infer(client, graph, strict=True).status == 422


def test_a_declared_output_is_a_claim(client):
    text = "(float[batch, seq, 8] x) => (float[batch, seq, 8] y) { y = Reshape(x, target) }"
    graph = model(text, target=ints(2, -1, 8))
    reply = post_infer(client, graph, assume=["seq % 2 == 0"])
    assert warnings(reply) == [("stale-annotation", "y")] and requires(reply) == []
    assert "fails for batch = 1" in reply.json["diagnostics"][0]["message"]
    post_infer(client, graph, assume=["seq % 2 == 0"], strict=True).error(422, "stale-annotation")
    post_infer(client, graph, assume=["batch == 2"], strict=True).ok()
