"""`outputs` with an index, as in `logits[:, -1]`."""

import numpy as np
import pytest
from limits import assert_boundary
from onnx_graphs import envelope, model, post_run
from stateful import store
from tensors import decode, encode

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 5, 8)).astype(np.float32)
# Each position is by itself after the running sum, and the softmax needs its whole row.
HEAD = model(
    """(float[b, n, 8] x) => (float[b, n, 6] y, float[b, n, 8] hidden) {
        mixed = CumSum(x, one)
        active = Tanh(mixed)
        hidden = Add(mixed, active)
        product = MatMul(hidden, w)
        y = Softmax(product)
    }""",
    one=1,
    w=RANDOM.normal(size=(8, 6)).astype(np.float32),
)
INDICES = """:, -1 | 1 | ..., 2 | 0, 1, 2 | :, 1:3 | :, -2: | :, :-9 | :, 3:99, ::2 | :, ::-1
    | :, 3:0:-2 | :, -99::-1 | :, 4:2 | None, ..., None, -1 | -1, | : | :, 99:-99:-3, 1:"""


@pytest.mark.parametrize("index", [text.strip() for text in INDICES.split("|")])
@pytest.mark.parametrize("is_stored_with_it", [False, True])
def test_an_index_means_what_it_does_in_numpy(client, index, is_stored_with_it):
    whole, hidden = decode(post_run(client, HEAD, {"x": X}).ok()["result"])
    outputs = {"outputs": [f"y[{index}]", "hidden[:, 0]"]}
    stored = store(client, envelope(HEAD, **outputs if is_stored_with_it else {}))
    request = {
        "model": stored,
        "inputs": {"x": encode(X)},
        **({} if is_stored_with_it else outputs),
    }
    result = client.post("/v1/run", request).ok()["result"]
    assert result["names"] == outputs["outputs"]
    for got, wanted in zip(
        decode(result), (eval(f"whole[{index}]", {"whole": whole}), hidden[:, 0])
    ):
        assert got.shape == wanted.shape
        np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-7)


def test_other_positions_are_not_computed(start_daemon):
    wide = model(
        "(float[n, 1] x) => (float[n, 4096] y) { product = MatMul(x, w) y = Relu(product) }",
        w=np.ones((1, 4096), np.float32),
    )
    client = start_daemon("--max-tensor-bytes", "1M").client()
    x = {"x": np.arange(1000, dtype=np.float32)[:, None]}
    post_run(client, wide, x).error(422)
    assert (
        decode(post_run(client, wide, x, outputs=["y[-2]"]).ok()["result"]).tolist() == [998] * 4096
    )


def test_one_compilation_serves_every_number(start_daemon):
    """The model's file is spoilt after the first run, so it cannot have been read again."""
    daemon = start_daemon()
    client = daemon.client()
    stored = store(client, HEAD.SerializeToString())
    whole = decode(post_run(client, HEAD, {"x": X}, outputs=["y"]).ok()["result"])

    def ask(index):
        return client.post(
            f"/v1/run?outputs=y[:,{index}]", {"model": stored, "inputs": {"x": encode(X)}}
        )

    ask(0).ok()
    path = daemon.store / "models" / stored
    path.chmod(0o600)
    with path.open("ab") as file:
        file.write(b"spoilt")
    for position in range(-5, 5):
        np.testing.assert_allclose(decode(ask(position).ok()["result"]), whole[:, position], 1e-5)
    ask(5).error(422, "index-out-of-range")
    ask("1:").error(500, "store-damaged")


def test_a_check_gives_the_type(client):
    reply = client.post("/v1/infer", envelope(HEAD, outputs=["y[:, -1, 1:4]"])).ok()
    assert reply["functions"]["main"]["return"]["shape"] == ["b", 3]


def test_a_name_with_brackets_is_a_name_first(client):
    graph = model('(float[2] x) => (float[2] y, float[2] "y[0]") { y = Abs(x) "y[0]" = Neg(x) }')
    request = {"model": store(client, graph.SerializeToString()), "inputs": {"x": [1, 2]}}
    results = [
        client.post(f"/v1/run?outputs={x}", request).ok()["result"] for x in ("y[1]", "y[0]")
    ]
    assert [result["data"] for result in results] == [[2], [-1, -2]]


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("y[]", 400),
        ("y[1", 422),
        ("y[::0]", 400),
        ("y[[0, 1]]", 400),
        ("y[a]", 400),
        ("z[0]", 422),
        ("y[0, 0, 0, 0]", 422),
        ("y[..., ...]", 422),
        ("y[2]", 422),
        ("y[..., -7]", 422),
        ("y[99999999999999999999999]", 422),
    ],
)
def test_a_wrong_index(client, output, status):
    post_run(client, HEAD, {"x": X}, outputs=[output]).error(status)


def test_the_most_indices(client):
    assert_boundary(
        "RX_MAX_INDEXED_OUTPUTS", lambda n: post_run(client, HEAD, {"x": X}, outputs=["y[0]"] * n)
    )
