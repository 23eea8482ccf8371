"""The Open Inference Protocol at /v2, over plain HTTP."""

import gzip
import json
import zlib

import jsonschema
import numpy as np
import onnx_graphs
import pytest
from samples import slow_run
from tensors import BFLOAT16

LENGTH = "Inference-Header-Content-Length"
INFER = "/v2/models/pair/infer"
DATATYPES = {"BOOL": "bool", "BF16": BFLOAT16} | {f"FP{x}": f"float{x}" for x in (16, 32, 64)}
DATATYPES |= {f"{u}INT{x}": f"{u.lower()}int{x}" for u in ("", "U") for x in (8, 16, 32, 64)}
PAIR = """(float[n, 2] x, int8 k) => (float[n, 2] scaled, float[2, n] flipped) {
    f = Cast<to = 1>(k) scaled = Mul(x, f) flipped = Transpose(x) }"""
X = {"name": "x", "datatype": "FP32", "shape": [2, 2], "data": [[1, 2], [3, 4]]}
K = {"name": "k", "datatype": "INT8", "shape": [], "data": [2]}


@pytest.fixture(autouse=True)
def pair_id(client):
    return client.put("/v1/models/pair", onnx_graphs.model(PAIR).SerializeToString()).ok()["id"]


def in_bytes(tensor, size):
    return tensor | {"data": None, "parameters": {"binary_data_size": size}}


def framed(request, tail):
    """The body and the headers of a request with binary inputs."""
    head = json.dumps(request).encode()
    return head + tail, {LENGTH: len(head)}


def split(reply, body=None):
    assert reply.status == 200, reply.body[:2000]
    body, size = body or reply.body, int(reply.headers[LENGTH])
    return json.loads(body[:size]), body[size:]


def refusal(reply, status):
    """The protocol's text of a failure, which must be that of its diagnostic."""
    assert reply.headers["Content-Type"] == "application/json" and LENGTH not in reply.headers
    assert reply.error(status)["message"] in reply.json["error"]
    return reply.json["error"]


def test_the_server(client):
    assert client.get("/v2").json["extensions"] == ["binary_tensor_data", "statistics"]
    for route in "live", "ready":
        assert client.get(f"/v2/health/{route}").json == {"live": True, "ready": True}


@pytest.mark.parametrize("model", ["/v2/models/pair", "/v2/models/pair/versions/1"])
def test_a_model(client, pair_id, model):
    assert client.get(f"{model}/ready").json == {"name": "pair", "ready": True}
    assert client.get(model).json == {
        "name": "pair",
        "platform": "relax",
        "versions": ["1"],
        "inputs": [
            {"name": "x", "datatype": "FP32", "shape": [-1, 2]},
            {"name": "k", "datatype": "INT8", "shape": []},
        ],
        "outputs": [
            {"name": "scaled", "datatype": "FP32", "shape": [-1, 2]},
            {"name": "flipped", "datatype": "FP32", "shape": [2, -1]},
        ],
    }
    first = client.get(f"{model}/config").json["input"][0]
    assert first == {"name": "x", "data_type": "TYPE_FP32", "dims": [-1, 2]}
    reply = client.post(f"{model}/infer", {"id": 'é"', "inputs": [K, X], "model_name": "other"})
    assert LENGTH not in reply.headers and reply.json == {
        "model_name": "pair",
        "model_version": "1",
        "id": 'é"',
        "parameters": {"model_id": pair_id},
        "outputs": [
            {"name": "scaled", "datatype": "FP32", "shape": [2, 2], "data": [2, 4, 6, 8]},
            {"name": "flipped", "datatype": "FP32", "shape": [2, 2], "data": [1, 3, 2, 4]},
        ],
    }


@pytest.mark.parametrize("datatype", DATATYPES)
def test_every_datatype_as_bytes_and_as_json(client, datatype):
    dtype = np.dtype(DATATYPES[datatype])
    array = np.array([0, 1, np.iinfo(dtype).max if "INT" in datatype else 0.5], dtype)
    client.put("/v1/models/same", f"fn main(x: {dtype.name}[n]) {{ return x }}").ok()
    tensor = {"name": "x", "datatype": datatype, "shape": [3]}
    request = framed({"inputs": [in_bytes(tensor, array.nbytes)]}, array.tobytes())
    (output,) = client.post("/v2/models/same/infer", *request).json["outputs"]
    assert output == tensor | {"name": "result", "data": array.tolist()}
    request = {"inputs": [output | tensor], "parameters": {"binary_data_output": True}}
    head, tail = split(client.post("/v2/models/same/infer", request))
    assert head["outputs"][0]["parameters"] == {"binary_data_size": array.nbytes}
    assert tail == array.tobytes()


@pytest.mark.parametrize("rows", [0, 3, 200_000])
def test_binary_and_json_tensors_mix(client, rows):
    array = np.arange(rows * 2, dtype=np.float32).reshape(rows, 2)
    request = {
        "inputs": [in_bytes(K, 1), in_bytes(X, array.nbytes) | {"shape": [rows, 2]}],
        "outputs": [{"name": "flipped"}, {"name": "scaled", "parameters": {"binary_data": False}}],
        "parameters": {"binary_data_output": True},
    }
    head, tail = split(client.post(INFER, *framed(request, b"\x03" + array.tobytes())))
    assert tail == array.T.tobytes() and head["outputs"][0]["shape"] == [2, rows]
    assert head["outputs"][1]["data"] == (array * 3).ravel().tolist()


def test_tuples_prims_shapes_and_words_for_floats(client):
    source = "fn main(s: shape[a, b], p: prim[float32]) { return (p, (s,)) }"
    client.put("/v1/models/odd", source).ok()
    shape = {"name": "s", "datatype": "INT64", "shape": [2], "data": [3, 4]}
    prim = {"name": "p", "datatype": "FP32", "shape": [], "data": [float("nan")]}
    outputs = client.post("/v2/models/odd/infer", {"inputs": [shape, prim]}).json["outputs"]
    assert outputs == [prim | {"name": "result.0", "data": ["NaN"]}, shape | {"name": "result.1.0"}]
    described = client.get("/v2/models/odd").json["outputs"]
    assert described == [{k: v for k, v in x.items() if k != "data"} for x in outputs]
    refusal(client.post("/v2/models/odd/infer", {"inputs": [shape | {"data": [3, -4]}, prim]}), 422)


@pytest.mark.parametrize("coding, codec", [("gzip", gzip), ("deflate", zlib)])
def test_compression(client, coding, codec):
    def ask(array, accepted):
        inputs = [K, in_bytes(X, array.nbytes) | {"shape": [len(array) // 2, 2]}]
        request = {"inputs": inputs, "parameters": {"binary_data_output": True}}
        body, headers = framed(request | {"outputs": [{"name": "scaled"}]}, array.tobytes())
        headers |= {"Content-Encoding": coding, "Accept-Encoding": accepted}
        return client.post(INFER, codec.compress(body), headers)

    for plain in np.ones(2, np.float32), np.arange(600_000, dtype=np.float32):
        reply = ask(plain, f"br, {coding}")
        assert reply.headers["Content-Encoding"] == coding
        assert split(reply, codec.decompress(reply.body))[1] == (plain * 2).tobytes()
    noise = np.random.default_rng(0).standard_normal(10_000, np.float32)
    for array, accepted in (noise, coding), (plain, f"{coding};q=0"):
        reply = ask(array, accepted)
        assert "Content-Encoding" not in reply.headers and split(reply)[1] == (array * 2).tobytes()


@pytest.mark.parametrize(
    "request_, status, words",
    [
        (b"", 400, "no body"),
        (b"{", 400, ""),
        ([], 400, "object"),
        ({}, 400, "inputs"),
        ({"inputs": [3]}, 400, "object"),
        ({"inputs": [X, K], "id": 3}, 400, "string"),
        ({"inputs": [X, X, K]}, 400, "twice"),
        ({"inputs": [X | {"datatype": "TEXT"}, K]}, 400, "BYTES"),
        ({"inputs": [X | {"shape": [3, 2]}, K]}, 400, "6 elements"),
        ({"inputs": [X | {"shape": [-1, 2]}, K]}, 400, "at least 0"),
        ({"inputs": [X | {"data": None}, K]}, 400, "binary_data_size"),
        ({"inputs": [X, K | {"data": [300]}]}, 422, "300"),
        ({"inputs": [X, K], "outputs": [{"name": "scale"}]}, 400, "did you mean `scaled`"),
        ({"inputs": [X, K], "outputs": [{"parameters": {}}]}, 400, "name"),
        ({"inputs": [X | {"parameters": {"shared_memory_region": "r"}}, K]}, 400, "not supported"),
        ({"inputs": []}, 422, "`k` (int8[]) is missing"),
        ({"inputs": [X | {"name": "xx"}, K]}, 422, "did you mean `x`"),
        ({"inputs": [X | {"datatype": "FP64"}, K]}, 422, "float64"),
        ({"inputs": [X | {"shape": [1, 4], "data": [1, 2, 3, 4]}, K]}, 422, "`x`"),
    ],
)
def test_wrong_requests(client, request_, status, words):
    assert words in refusal(client.post(INFER, request_, {"Accept": "text/plain"}), status)


def test_wrong_framing(client):
    def ask(tensor, tail, **headers):
        body, length = framed({"inputs": [tensor, K]}, tail)
        return client.post(INFER, body, length | headers)

    assert "has 15 left" in refusal(ask(in_bytes(X, 16), bytes(15)), 400)
    assert "no input claims" in refusal(ask(in_bytes(X, 16), bytes(17)), 400)
    for size in 12, -16, 2**62:
        assert "takes 16 bytes" in refusal(ask(in_bytes(X, size), bytes(16)), 400)
    for length in "", "0", "-1", "1e2", "9" * 30:
        assert LENGTH in refusal(ask(in_bytes(X, 16), bytes(16), **{LENGTH: length}), 400)
    refusal(ask(in_bytes(X, 16) | {"shape": [2**62, 4]}, bytes(16)), 422)
    assert "0 or 1" in refusal(ask(in_bytes(X, 4) | {"datatype": "BOOL"}, b"\0\1\2\3"), 422)


def test_wrong_routes(client):
    for path in "absent", "absent/ready", "absent/config", "pair/versions/2", "pair/other":
        refusal(client.get(f"/v2/models/{path}", {"Accept": "text/plain"}), 404)
    refusal(client.post("/v2/models/absent/infer", {"inputs": []}), 404)
    reply = client.get(INFER)
    assert refusal(reply, 405) and reply.headers["Allow"] == "POST"


def test_stored_assumptions_and_the_time_limit(client):
    client.put("/v1/models/short?assume=n<=1", onnx_graphs.model(PAIR).SerializeToString()).ok()
    assert "n<=1" in refusal(client.post("/v2/models/short/infer", {"inputs": [X, K]}), 422)
    client.put("/v1/models/slow", slow_run()["module"]).ok()
    request = {"inputs": [X | {"shape": [1], "data": [0]}], "parameters": {"timeout": 1000}}
    refusal(client.post("/v2/models/slow/infer", request), 504)


def test_the_index_and_tokens(start_daemon, tmp_path):
    (tmp_path / "tokens").write_text(f"{'w' * 32}\n{'r' * 32} read-only\n")
    daemon = start_daemon("--token-file", tmp_path / "tokens")
    writer, reader = (daemon.client({"Authorization": f"Bearer {x * 32}"}) for x in "wr")
    assert daemon.client().get("/v2/health/ready").status == 200
    refusal(daemon.client().post("/v2/repository/index", None), 401)
    assert reader.post("/v2/repository/index", None).json == []

    for name in "ab":
        writer.put(f"/v1/models/{name}", "fn main() { return prim(1, int32) }").ok()
    nameless = writer.post("/v1/models", "fn main() { return prim(2, int32) }").ok()["id"]
    index = reader.post("/v2/repository/index", {"ready": True}).json
    assert sorted(x["name"] for x in index) == sorted(["a", "b", nameless])
    assert {x["state"] for x in index} == {"READY"}
    reply = reader.post(f"/v2/models/{nameless}/infer", {"inputs": []})
    assert reply.json["outputs"][0]["data"] == [2]


def test_replies_fit_their_description(client):
    openapi = client.get("/openapi.json").json
    for path in (x for x in openapi["paths"] if x.startswith("/v2")):
        (method,) = openapi["paths"][path].keys() - {"parameters"}
        body = {"inputs": [X, K]} if method == "post" else None
        reply = client.request(method.upper(), path.format(model="pair", version=1), body)
        name = openapi["paths"][path][method]["responses"]["200"]["$ref"].split("/")[-1]
        schema = openapi["components"]["responses"][name]["content"]["application/json"]["schema"]
        jsonschema.validate(reply.json, schema | {"components": openapi["components"]})
