"""A decoder gives the same logits token by token as at once, and never copies its cache."""

import runpy

import numpy as np
import pytest
from harness import ROOT
from onnx_graphs import model
from stateful import State
from tensors import encode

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
