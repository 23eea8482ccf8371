"""A decoder gives the same logits token by token as at once, and never copies its cache."""

import runpy

import ml_dtypes
import numpy as np
import pytest
from harness import ROOT
from onnx_graphs import model
from stateful import State
from tensors import decode, encode

LENGTHS = [70, 1, 1, 3, 130, 1]


@pytest.mark.parametrize("spelling", ["Plain", "Grouped"])
@pytest.mark.parametrize(("batch", "head"), [(1, 64), (2, 20)])
def test_token_by_token(client, monkeypatch, spelling, batch, head):
    monkeypatch.syspath_prepend(ROOT / "tests/bench")
    decoders = runpy.run_path(str(ROOT / "tests/bench/decoders.py"))
    content = decoders[spelling](decoders["Sizes"](2, 6, 2, head, 32, 50)).build()
    tokens = np.random.default_rng(0).integers(0, 50, (batch, sum(LENGTHS)))

    def inputs(first, end):
        mask = np.ones((batch, end), np.int64)
        return {"input_ids": encode(tokens[:, first:end]), "attention_mask": encode(mask)}

    whole, state = (State.of(client, content, {"present.*": "past.*"}) for _ in range(2))
    wanted, ends = whole.run(inputs(0, sum(LENGTHS))), np.cumsum(LENGTHS)
    for first, end in zip([0, *ends], ends):
        got = state.run(inputs(first, end), outputs=["logits[:, -1]"])
        np.testing.assert_allclose(got, wanted[:, end - 1], atol=2e-4)
    profile = state.post(
        inputs(end - 1, end) | {"attention_mask": [[1] * (end + 1)] * batch}, profile=True
    )
    one_tensor = state.describe()["bytes"] / 4
    assert profile.ok()["profile"]["activation_bytes"] < one_tensor + 40_000


def test_the_attention_operator_appends_in_place(client):
    graph = model(
        """(float[1, 4, n, 64] q, float[1, 2, n, 64] k,
            float[1, 2, p, 64] past_k, float[1, 2, p, 64] past_v)
            => (float[1, 4, n, 64] y, float[1, 2, t, 64] present_k, float[1, 2, t, 64] present_v) {
            y, present_k, present_v = Attention(q, k, k, , past_k, past_v) }""",
        opset=23,
    )
    state = State.of(client, graph.SerializeToString(), {"present*": "past*"})

    def inputs(count, value):
        return {
            name: encode(np.full((1, heads, count, 64), value * (name == "k"), np.float32))
            for name, heads in (("q", 4), ("k", 2))
        }

    state.run(inputs(999, 1))
    reply = state.post(
        inputs(1, 1001), profile=True, outputs=["y[0, 3, 0, 0]"], encoding="decimal"
    ).ok()
    assert reply["result"]["data"] == pytest.approx([2])
    assert reply["profile"]["activation_bytes"] < state.describe()["bytes"] / 10


SPELT_OUT = """present_k = Concat<axis = 2>(past_k, doubled)
    present_v = Concat<axis = 2>(past_v, doubled)
    wide_k = Unsqueeze(present_k, two)  wide_v = Unsqueeze(present_v, two)
    spread_k = Expand(wide_k, twice)    spread_v = Expand(wide_v, twice)
    keys = Reshape(spread_k, heads)     values = Reshape(spread_v, heads)
    turned = Transpose<perm = [0, 1, 3, 2]>(keys)
    scores = MatMul(q, turned)
    weights = Softmax(scores)
    y = MatMul(weights, values)"""
ATTENTION = """y, present_k, present_v
    = Attention<scale = 1.0>(q, doubled, doubled, , past_k, past_v)"""
GROUPED = """flat_q = Reshape(q, row)  flat_k = Reshape(doubled, row)
    total = Add(last, one)
    flat_y, present_k, present_v = com.microsoft.GroupQueryAttention
        <num_heads = 4, kv_num_heads = 2, scale = 1.0>
        (flat_q, flat_k, flat_k, past_k, past_v, last, total)
    y = Reshape(flat_y, heads)"""


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("attention", [SPELT_OUT, ATTENTION, GROUPED], ids=["plain", "op", "gqa"])
def test_a_16_bit_cache_is_neither_copied_nor_widened(client, dtype, attention):
    t, length = np.dtype(dtype).name, 999
    graph = model(
        f"""({t}[1, 4, 1, 64] q, {t}[1, 2, 1, 64] k, int32[1] last,
             {t}[1, 2, p, 64] past_k, {t}[1, 2, p, 64] past_v)
            => ({t}[1, 4, 1, 64] y, {t}[1, 2, r, 64] present_k, {t}[1, 2, r, 64] present_v) {{
            doubled = Add(k, k)
            {attention} }}""",
        opset=23,
        two=[2],
        twice=[1, 1, 2, 1, 1],
        heads=[1, 4, -1, 64],
        row=[1, 1, -1],
        one=np.ones(1, np.int32),
    )
    random = np.random.default_rng(0)
    query = (random.standard_normal((1, 4, 1, 64)) / 4).astype(dtype)
    halves = random.standard_normal((1, 2, length + 2, 64)).astype(dtype)
    cache = halves + halves

    def inputs(last):
        return {"q": encode(query), "k": encode(halves[:, :, last : last + 1]), "last": [last]}

    state = State.of(client, graph.SerializeToString(), {"present*": "past*"})
    past = encode(cache[:, :, :length])
    state.run(inputs(length) | {"past_k": past, "past_v": past})
    reply = state.post(inputs(length + 1), profile=True).ok()
    keys = np.repeat(cache.astype(np.float64), 2, axis=1)
    weights = np.exp(query.astype(np.float64) @ keys.swapaxes(2, 3))
    want = weights / weights.sum(-1, keepdims=True) @ keys
    np.testing.assert_allclose(
        decode(reply["result"]).astype(np.float64), want, rtol=1e-2, atol=1e-4
    )
    assert reply["profile"]["activation_bytes"] < state.describe()["bytes"] / 5
