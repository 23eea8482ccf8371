"""float16 and bfloat16 are held in float32 between the casts and the results that round them."""

import numpy as np
import onnx_graphs
import pytest
from tensors import BFLOAT16, decode, encode, transform

X = np.full((2, 4), 800, np.float16)
SIGNATURE = "fn main(x: float16[n, 4], flag: bool[])"
# Each squares 800, which float16 cannot hold, and divides by it again.
PROGRAMS = {
    "maps": "{ s = multiply(x, x); return divide(s, x) }",
    "a reduction": "{ s = multiply(x, x); return divide(mean(s, axis=[0]), x) }",
    "a product": "{ s = matmul(x, permute_dims(x)); return divide(max(s), multiply(x, 4)) }",
    "moves": "{ s = multiply(x, x); both = concat((s, x), axis=1); parts = split(both, "
    "indices_or_sections=2, axis=1); return divide(parts[0], parts[1]) }",
    "an activation": "{ s = nn.leakyrelu(multiply(x, x)); return divide(s, x) }",
    "constants": "{ c = const(float16[2], [800, 800]); s = multiply(c, c);"
    " return divide(max(s), x) }",
    "a branch": "{ s = if flag { return multiply(x, x) } else { return x }; return divide(s, x) }",
    "a call": "{ s = @square(x); return @over(s, x) }"
    " fn square(a: float16[n, 4]) { return multiply(a, a) }"
    " fn over(a: float16[n, 4], b: float16[n, 4]) { return divide(a, b) }",
    "an unknown rank": "{ s = @square(x); return divide(s, x) }"
    " fn square(a: float16[...]) { return multiply(a, a) }",
}
WAYS_TO_LOOK = [{}, {"watch": ["s"]}, {"trace": True}]


def post(client, text, x=X, **options):
    inputs = {"x": encode(x), "flag": True}
    return client.post("/v1/run", {"module": text, "inputs": inputs, **options}).ok()


@pytest.mark.parametrize("options", WAYS_TO_LOOK, ids=str)
@pytest.mark.parametrize("name", PROGRAMS)
def test_nothing_overflows_between_operators(client, name, options):
    result = decode(post(client, f"{SIGNATURE} {PROGRAMS[name]}", **options)["result"])
    np.testing.assert_array_equal(result, X, strict=True)


@pytest.mark.parametrize("options", WAYS_TO_LOOK, ids=str)
@pytest.mark.parametrize(
    "nodes",
    [
        "s = ReduceSumSquare(x, last) n = Div(s, x) y = Div(n, four)",
        """s, all = Loop(two, "", x) <body = turn (int64 i, bool go, float16[n, 4] a) =>
               (bool go, float16[n, 4] b, float16[n, 4] c) { b = Mul(a, x) c = Identity(b) }>
           first = Gather(all, zero) y = Div(s, first)""",
    ],
    ids=["a converter", "a loop"],
)
def test_nor_in_an_onnx_model(client, nodes, options):
    numbers = {"last": [1], "four": np.float16(4), "two": 2, "zero": 0}
    graph = onnx_graphs.model(f"(float16[n, 4] x) => (float16[n, 4] y) {{ {nodes} }}", **numbers)
    reply = onnx_graphs.post_run(client, graph, {"x": X}, **options).ok()
    np.testing.assert_array_equal(decode(reply["result"]), X, strict=True)


def test_a_watched_value_is_rounded_to_its_dtype(client):
    reply = post(client, f"{SIGNATURE} {PROGRAMS['maps']}", watch=["s"])
    np.testing.assert_array_equal(
        decode(reply["watched"]["s"]), np.full_like(X, np.inf), strict=True
    )


@pytest.mark.parametrize("options", WAYS_TO_LOOK, ids=str)
@pytest.mark.parametrize("dtype", [np.dtype(np.float16), BFLOAT16])
@pytest.mark.parametrize(("cast", "want"), [("s", 1), ('astype(s, dtype="{}")', 0)])
def test_only_a_cast_rounds(client, dtype, cast, want, options):
    text = f"""fn main(x: {dtype}[], flag: bool[]) {{
        s = add(x, 1); return subtract({cast.format(dtype)}, x) }}"""
    assert decode(post(client, text, np.array(4096, dtype), **options)["result"]) == want


def test_bits_are_those_of_the_rounded_value(client):
    text = f"{SIGNATURE} {{ return memory.view(divide(x, 3), null, dtype(uint16)) }}"
    np.testing.assert_array_equal(decode(post(client, text)["result"]), (X / 3).view(np.uint16))


def test_the_fold_pass_rounds_nothing_either(client):
    folded = transform(client, f"{SIGNATURE} {PROGRAMS['constants']}", "fold")
    np.testing.assert_array_equal(decode(post(client, folded)["result"]), X, strict=True)
