"""Each route reaches the library, and every failure has the documented form."""

import base64
import json
import math

import numpy as np
import pytest
from samples import FIRST_REQUEST, adder, floats, run_of


def test_first_request(client):
    probabilities, count = client.post("/v1/run", FIRST_REQUEST).ok()["result"]["fields"]
    total = sum(math.exp(i) for i in range(1, 7))
    assert probabilities["shape"] == [1, 6]
    assert probabilities["data"] == pytest.approx([math.exp(i) / total for i in range(1, 7)], 1e-5)
    assert count["data"] == [6]


def test_infer(client):
    main = client.post("/v1/infer", FIRST_REQUEST["module"]).ok()["functions"]["main"]
    assert main["bindings"][0]["struct_info"]["shape"] == ["n", 6]


def test_legalized_module_can_be_posted_back(client):
    legal = client.post("/v1/legalize", adder(2)).ok()["module"]
    assert client.post("/v1/run", run_of(legal)).ok()["result"]["data"] == [3]


def test_transform_refuses_a_request_without_a_module(client):
    client.post("/v1/transform", {}).error(400, "invalid-request")


def test_ops(client):
    assert "nn.softmax" in {op["name"] for op in client.get("/v1/ops").ok()["ops"]}


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_probes(client, path):
    client.get(path).ok()
    assert client.get(path + "?format=text").text == "ok\n"
    head = client.request("HEAD", path)
    assert (head.status, head.body) == (200, b"")


def test_bad_json_has_line_and_column(client):
    error = client.post("/v1/infer", b'{\n  "module": ?}').error(400, "invalid-json")
    assert (error["line"], error["column"]) == (2, 13)


def test_empty_body(client):
    client.post("/v1/run", b"").error(400)


def test_unknown_route(client):
    assert "/v1/nothing" in client.get("/v1/nothing").error(404, "unknown-route")["message"]


def test_wrong_method(client):
    reply = client.request("PATCH", "/v1/models/a")
    reply.error(405, "method-not-allowed")
    assert reply.headers["Allow"] == "GET, PUT, DELETE"


def test_bytes_in_a_path_stay_text(client):
    message = client.get("/%ff%0d%0a%22%00x").error(404)["message"]
    assert '/%FF%0D%0A"%1Ax' in message


@pytest.mark.parametrize("path", ["/v1/nothing", "/v1/models/absent", "/v1/ops", "/v1/models"])
@pytest.mark.parametrize(
    ("query", "accept", "as_text"),
    [
        ("?format=text", "*/*", True),
        ("", "text/plain", True),
        ("", "*/*", False),
        ("", "application/json, text/plain, */*", False),
        ("?format=json", "text/plain", False),
    ],
)
def test_front_and_library_agree_on_text(client, path, query, accept, as_text):
    reply = client.get(path + query, {"Accept": accept})
    assert reply.headers["Content-Type"].startswith("text/plain" if as_text else "application/json")
    assert reply.text.startswith("{") != as_text


def test_the_query_reaches_the_library(client):
    result = client.post("/v1/run?encoding=base64", run_of(adder(1))).ok()
    assert base64.b64decode(result["result"]["base64"]) == np.float32(2).tobytes()


# The last size is past what the mailbox holds, in both directions.
@pytest.mark.parametrize("count", [0, 150_000, 3_300_000])
@pytest.mark.parametrize("chunked", [False, True])
def test_bodies_and_replies_of_every_size(client, count, chunked):
    x = np.arange(count, dtype=np.float32)
    request = {"module": adder(1), "inputs": {"x": floats(x.tobytes())}, "encoding": "base64"}
    body = json.dumps(request).encode()
    pieces = (body[i : i + 1_000_003] for i in range(0, len(body), 1_000_003))
    result = client.post("/v1/run", pieces if chunked else body).ok()["result"]
    assert base64.b64decode(result["base64"]) == (x + 1).tobytes()


def test_an_earlier_body_does_not_show_through(start_daemon):
    client = start_daemon().client()
    body = json.dumps(run_of(adder(1))).encode()
    client.post("/v1/run", body).ok()
    client.post("/v1/run", body[:-1]).error(400, "invalid-json")
