"""Triton's raw binary request, whose body is the elements of the one input."""

import json

import numpy as np
import pytest

HEADER = "Inference-Header-Content-Length"
X = np.arange(6, dtype=np.float32)


def post_raw(client, params, body):
    stored = client.post("/v1/models", f"fn main({params}) {{ return (x, x) }}").ok()["id"]
    return client.post(f"/v2/models/{stored}/infer", body, {HEADER: "0"})


@pytest.mark.parametrize(
    ("declared", "shape"),
    [("2, 3", [2, 3]), ("n, 2", [3, 2]), ("1, n, 3", [1, 2, 3]), ("", []), ("n, 2", [0, 2])],
)
def test_the_shape_follows_from_the_size(client, declared, shape):
    elements = X[: int(np.prod(shape))].tobytes()
    reply = post_raw(client, f"x: float32[{declared}]", elements)
    assert reply.status == 200, reply.body
    size = int(reply.headers[HEADER])
    assert [output["shape"] for output in json.loads(reply.body[:size])["outputs"]] == [shape] * 2
    assert reply.body[size:] == elements * 2


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ("x: float32[n, 4]", "a multiple of 16 bytes, but the body has 24"),
        ("x: float32[5]", "takes 20 bytes"),
        ("x: float32[n, 0]", "but the body has 24"),
        ("x: float32[n, m]", "at most one open extent"),
        ("x: float32[...]", "at most one open extent"),
        ("x: float32[6], y: float32[6]", "the model takes 2"),
    ],
)
def test_what_the_size_cannot_tell_is_refused(client, params, cause):
    assert cause in post_raw(client, params, X.tobytes()).error(400, "invalid-request")["message"]
