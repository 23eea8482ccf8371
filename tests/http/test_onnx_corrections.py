"""A run refuses only what the operators cannot take, whatever the file says of itself."""

import numpy as np
import pytest
from onnx_graphs import floats, ints, model, post_infer, post_run, run, shapes, value
from tensors import assert_close, decode

DECODER = model("""
(float[batch, seq] new, float[batch, past] old, float[batch, "past + 1"] mask) => (float[] y) {
  all = Concat<axis = 1>(old, new)
  y = Mul(all, mask)
}""")
SQUEEZES_A_LAST_ONE = """
  last = Shape<start = -1>(x)
  is_one = Equal(last, one)
  t = If(is_one) <
    then_branch = squeezed () => (float[] a) { a = Squeeze(x, minus_one) },
    else_branch = same () => (float[] b) { b = Identity(x) }>"""


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def codes(reply):
    return [d["code"] for d in reply.ok()["diagnostics"]]


def decoder_inputs(seq, past, mask):
    return {"new": counting(1, seq), "old": counting(1, past), "mask": counting(1, mask)}


def test_a_check_takes_names_at_their_word_and_says_so(client):
    reply = post_infer(client, DECODER).ok()
    assert shapes(reply)["mask"] == ["batch", "past + 1"]
    assert "mask_dim1 == past + 1" in reply["assumed"]
    post_infer(client, DECODER, assume=[*reply["assumed"], "seq == 1"], strict=True).ok()


def test_a_name_that_the_inputs_contradict_is_a_warning(client):
    stored = client.post("/v1/models", DECODER.SerializeToString()).ok()["id"]
    for seq, past in [(3, 0), (1, 3), (2, 4), (1, 6)]:
        inputs = decoder_inputs(seq, past, seq + past)
        request = {"model": stored, "inputs": {k: value(v) for k, v in inputs.items()}}
        reply = client.post("/v1/run", request)
        assert codes(reply) == ["misnamed-dimension"] * (seq != 1)
        want = np.concatenate([inputs["old"], inputs["new"]], 1) * inputs["mask"]
        assert_close(decode(reply.json["result"]), want)


def test_the_operators_still_refuse_what_they_cannot_take(client):
    post_run(client, DECODER, decoder_inputs(3, 0, 2)).error(422, "broadcast-mismatch")
    fixed = model("(float[2] x) => (float[] y) { y = Neg(x) }")
    post_run(client, fixed, {"x": counting(3)}).error(422, "input-mismatch")


def test_strict_makes_a_wrong_name_an_error(client):
    graph = model("(float[n] a, float[n] b) => (float[] y) { y = Concat<axis = 0>(a, b) }")
    inputs = {"a": floats(1), "b": floats(2, 3)}
    assert_close(run(client, graph, **inputs), floats(1, 2, 3))
    post_run(client, graph, inputs, strict=True).error(422, "misnamed-dimension")


def test_names_that_could_never_be_right_do_not_stop_a_run(client):
    graph = model(
        "(float[n] a, float[n, 1] b) => (float[] y) {"
        " longer = Concat<axis = 0>(a, extra) y = MatMul(longer, b) }",
        extra=floats(10),
    )
    post_infer(client, graph).error(422, "shape-mismatch")
    assert_close(run(client, graph, a=floats(1), b=floats(2, 3).reshape(2, 1)), floats(32))


def test_none_is_no_name(client):
    graph = model('(float["None", "None"] x) => (float["None", "None"] y) { y = Transpose(x) }')
    reply = post_run(client, graph, {"x": counting(2, 3)}, strict=True)
    assert_close(decode(reply.ok()["result"]), counting(2, 3).T)


def test_an_input_overrides_its_initializer(client):
    graph = model("(float[1] k, float[1] x) => (float[] y) { y = Mul(x, k) }", k=floats(2))
    stored = client.post("/v1/models", graph.SerializeToString()).ok()["id"]
    for inputs, want in [({"x": [3]}, 6), ({"x": [3], "k": [5]}, 15), ([[3]], 6)]:
        reply = client.post("/v1/run", {"model": stored, "inputs": inputs})
        assert reply.ok()["result"]["data"] == [want]
    post_run(client, graph, {"x": floats(3), "j": floats(5)}).error(422, "unknown-input")


@pytest.mark.parametrize("shape", [(2, 1), (2, 3), (1, 3)])
@pytest.mark.parametrize("annotation", ["float[n]", "float[n, k]", "double[n, k, 1]"])
@pytest.mark.parametrize("kind", ["If", "Squeeze"])
def test_a_stale_annotation_is_ignored(client, kind, annotation, shape):
    nodes = SQUEEZES_A_LAST_ONE if kind == "If" else "t = Squeeze(x)"
    text = f"(float[n, k] x) => (float[] y) <{annotation} t> {{ {nodes} y = Transpose(t) }}"
    x = counting(*shape)
    want = np.squeeze(x) if kind == "Squeeze" else x[:, 0] if shape[1] == 1 else x
    assert_close(run(client, model(text, one=ints(1), minus_one=ints(-1)), x=x), want.T)


def test_an_annotation_that_makes_later_nodes_misfit_is_ignored(client):
    text = """(float[n, k] x) => (float[] y) <float[n] t> {
      t = Squeeze(x) y = Transpose<perm = [1, 0]>(t) }"""
    main = post_infer(client, model(text)).ok()["functions"]["main"]
    assert sorted(main["suggested"]) == ["k >= 2", "n >= 2"]
    assert_close(run(client, model(text), x=counting(2, 3)), counting(2, 3).T)


def test_an_annotation_after_a_loop_may_be_of_its_first_value(client):
    text = """(float[2] x) => (float[] y) <float[2] t> {
      t = Loop(two, , x) <body = step (int64 i, bool c, float[] a) => (bool d, float[] b) {
        d = Identity(c) b = Unsqueeze(a, zero) }>
      y = Neg(t) }"""
    graph = model(text, two=np.int64(2), zero=ints(0))
    assert_close(run(client, graph, x=floats(1, 2)), -floats(1, 2).reshape(1, 1, 2))


@pytest.mark.parametrize(("unfit", "fit"), [("then", "else"), ("else", "then")])
def test_a_branch_that_does_not_fit_fails_only_when_it_is_taken(client, unfit, fit):
    text = f"""(bool c, float[6] x) => (float[] y) {{ y = If(c) <
      {unfit}_branch = unfit () => (float[] a) {{ a = Reshape(x, square) }},
      {fit}_branch = fit () => (float[] b) {{ b = Neg(x) }}> }}"""
    graph, x = model(text, square=ints(2, 2)), counting(6)
    assert_close(run(client, graph, c=np.bool_(fit == "then"), x=x), -x)
    taken = post_run(client, graph, {"c": np.bool_(unfit == "then"), "x": x})
    assert "cannot reshape" in taken.error(422, "shape-mismatch")["message"]
    assert "cannot reshape" in post_infer(client, graph, strict=True).error(422)["message"]


def test_a_loop_with_only_a_count_obeys_its_body(client):
    text = """(float x) => (float[] y) {
      y = Loop(ten, , x) <body = step (int64 i, bool c, float a) => (bool go, float b) {
        b = Add(a, one) go = Less(b, top) }> }"""
    graph = model(text, ten=np.int64(10), one=np.float32(1), top=np.float32(3))
    assert run(client, graph, x=np.float32(0)) == 3


COMPUTED_TARGET = """(float[a, b] x, float[n] like) => (float[] y) {
  count = Shape(like)
  item = Sub(count, two)
  target = Concat<axis = 0>(item, three)
  y = Reshape(x, target)
}"""


@pytest.mark.parametrize(
    ("item", "shape", "want"), [(4, (2, 6), (4, 3)), (0, (5, 3), (5, 3)), (-1, (2, 9), (6, 3))]
)
def test_a_computed_target_keeps_the_meaning_of_0_and_minus_1(client, item, shape, want):
    graph, x = model(COMPUTED_TARGET, two=ints(2), three=ints(3)), counting(*shape)
    assert_close(run(client, graph, x=x, like=counting(item + 2)), x.reshape(want))


def test_a_computed_target_is_inferred_as_plain_extents(client):
    graph = model(COMPUTED_TARGET, two=ints(2), three=ints(3))
    assert shapes(post_infer(client, graph).ok())["y"] == ["n - 2", 3]
    post_infer(client, graph, assume=["a == n - 2", "b == 3"], strict=True).ok()
    at_zero = ["a >= 0", "b == 0", "n == 2"]
    assert post_infer(client, graph, assume=at_zero, strict=True).status == 422
