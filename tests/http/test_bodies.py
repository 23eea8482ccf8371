"""Tensors and bodies in every form that they come in."""

import base64
import gzip
import hashlib
import io
import json
import struct
import zlib

import numpy as np
import onnx
import pytest
from samples import adder, module, run_of

LINEAR = "fn main(x: float32[n, k], w: float32[k, m]) { return matmul(x, w) }"
SAFETENSORS_DTYPES = {"float32": "F32", "int64": "I64", "bool": "BOOL"}


def identity(struct_info):
    return module(struct_info, [], "x")


def run_on(client, struct_info, text):
    """Runs the identity on an input that is given as JSON text."""
    body = f'{{"module": {json.dumps(identity(struct_info))},\n"inputs": {{"x": {text}}}}}'
    return client.post("/v1/run", body.encode())


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def safetensors(**arrays):
    header, data = {"__metadata__": {"format": "np"}}, b""
    for name, array in arrays.items():
        span = [len(data), len(data) + array.nbytes]
        dtype = SAFETENSORS_DTYPES[array.dtype.name]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": span}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def from_safetensors(content):
    start = 8 + struct.unpack_from("<Q", content)[0]
    dtypes = {code: name for name, code in SAFETENSORS_DTYPES.items()}
    return {
        name: np.frombuffer(content[start:][slice(*entry["data_offsets"])], dtypes[entry["dtype"]])
        .reshape(entry["shape"])
        .tolist()
        for name, entry in json.loads(content[8:start]).items()
        if name != "__metadata__"
    }


def form(parts):
    """Bytes are sent as files, and anything else as a plain field."""
    body = b""
    for name, content in parts.items():
        file = '; filename="file"' if isinstance(content, bytes) else ""
        text = json.dumps(content) if isinstance(content, dict) else content
        body += f'--cut\r\nContent-Disposition: form-data; name="{name}"{file}\r\n\r\n'.encode()
        body += (text if file else text.encode()) + b"\r\n"
    return body + b"--cut--\r\n"


def post_form(client, path, parts):
    content_type = 'multipart/form-data; boundary="cut"; charset=utf-8'
    return client.post(path, form(parts), {"Content-Type": content_type})


@pytest.mark.parametrize(
    ("dtype", "text", "data"),
    [
        ("int64", "[9007199254740993, -9223372036854775808, 3.0]", [2**53 + 1, -(2**63), 3]),
        ("uint64", "[18446744073709551615, 1e3]", [2**64 - 1, 1000]),
        ("float64", "[0.30000000000000004, 5e-324]", [0.1 + 0.2, 5e-324]),
        ("float32", '[NaN, "Infinity", -Infinity, 0.1]', ["NaN", "Infinity", "-Infinity", 0.1]),
        ("float16", "[2049, 65504]", [2048, 65504]),
        ("bool", "[true, 0, 1]", [True, False, True]),
        ("int16", '{"shape": [2], "base64": "AQAC\\nAA"}', [1, 2]),
        ("int16", str(list(range(300))), list(range(300))),
    ],
)
def test_elements_are_exact(client, dtype, text, data):
    assert run_on(client, f"{dtype}[n]", text).ok()["result"]["data"] == data


@pytest.mark.parametrize(
    ("struct_info", "text", "shape"),
    [
        ("int8[...]", "[ [[1],[2]] , [[3],[4]], [[5],[6]] ]", [3, 2, 1]),
        ("int8[...]", "[[], []]", [2, 0]),
        ("int8[n, 3]", "[]", [0, 3]),
        ("int8[]", "7", []),
        ("int8[...]", '{"shape": [2, 1], "data": [1, 2]}', [2, 1]),
    ],
)
def test_shapes_of_arrays(client, struct_info, text, shape):
    assert run_on(client, struct_info, text).ok()["result"]["shape"] == shape


@pytest.mark.parametrize(
    ("dtype", "text", "words", "path"),
    [
        ("uint8", "[1, 256]", "256 is out of the range of uint8", "/1"),
        ("uint64", "[-1]", "out of the range", "/0"),
        ("int64", "[9223372036854775808]", "out of the range", "/0"),
        ("float16", "[65520]", "out of the range", "/0"),
        ("float32", "[1e39]", "out of the range", "/0"),
        ("int32", "[NaN]", "out of the range", "/0"),
        ("int32", "[[1, 2], [3, 4.5]]", "4.5 is not an integer", "/1/1"),
        ("float32", "[1, null]", "null is not a number", "/1"),
        ("float32", '[["a,b"]]', "is not a number", "/0/0"),
        ("float32", '["1.5"]', "in quotes", "/0"),
        ("float32", "[[1, 2], [3]]", "ragged", "/1"),
        ("float32", "[[1], [2, 3]]", "ragged", "/1"),
        ("float32", "[[1], 2]", "ragged", "/1"),
        ("float32", "[1, [2]]", "ragged", "/1"),
        ("float32", '{"shape": [3], "data": [1, 2]}', "takes 3 elements", "/data"),
        ("float32", '{"shape": [2, 1], "data": [[1, 2]]}', "nested as [1, 2]", "/data"),
        ("float32", '{"shape": [2], "base64": "AAAAAA=="}', "takes 8 bytes", "/base64"),
        ("float32", '{"shape": [1], "base64": "AA*AAA=="}', "character 3", "/base64"),
        ("bool", '{"shape": [1], "base64": "Ag=="}', "0 or 1", "/base64"),
    ],
)
def test_wrong_elements(client, dtype, text, words, path):
    error = run_on(client, f"{dtype}[...]", text).error(422, "invalid-value")
    assert words in error["message"]
    assert (error["path"], error["line"]) == ("/inputs/x" + path, 2)


@pytest.mark.parametrize(
    ("text", "words", "column"),
    [
        (b'{"a": 1 // one\n}', "comment", 9),
        (b'{"a": [1, 2,]}', "trailing comma", 12),
        (b'{"a": 1, }', "trailing comma", 8),
        (b"{'a': 1}", "single quotes", 2),
        ("{\u201ca\u201d: 1}".encode(), "curly quotes", 2),
        (b"{a: 1}", "unquoted `a`", 2),
        (b'{"a": 1, "a": 2}', "duplicate key `a`", 10),
        (b'{"a": 1 "b": 2}', "comma is missing", 9),
        (b'{"a": True}', "write `true`", 7),
        (b'{"a": 01}', "leading zero", 7),
        (b'{"a": .5}', "digit on each side", 7),
        (b'{"a": "\\q"}', "invalid escape", 8),
        (b'{"a": "\\u0000"}', "u0000", 8),
        (b'{"a": "\\ud800"}', "surrogate", 8),
        (b'{"a": "\xe9"}', "not valid UTF-8", 8),
        (b'{"a": [1', "ends early", 9),
        (b"```json\n{}\n```", "code fence", 1),
        (b"{} {}", "nothing after", 4),
        (b"[" * 600, "nested more than 512", 513),
    ],
)
def test_syntax_errors_name_their_cause(client, text, words, column):
    error = client.post("/v1/infer", text).error(400, "invalid-json")
    assert words in error["message"] + error.get("hint", "")
    assert (error["line"], error["column"]) == (1, column)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"model.onnx", "name of a file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PK\x03\x04rest", "zip"),
        (json.dumps(json.dumps(adder(1))).encode(), "encoded twice"),
        (b'{"modul_": {}}', "did you mean `module`"),
    ],
)
def test_bodies_that_are_something_else(client, body, words):
    error = client.post("/v1/infer", body).error(400, "invalid-request")
    assert words in error["message"] + error.get("hint", "")


@pytest.mark.parametrize(
    ("encode", "coding"),
    [
        (lambda text: text.encode("utf-8-sig"), None),
        (lambda text: text.encode("utf-16"), None),
        (lambda text: ("\ufeff" + text).encode("utf-16-be"), None),
        (lambda text: gzip.compress(text.encode()), None),
        (lambda text: gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode()), "gzip"),
        (lambda text: zlib.compress(text.encode()), "deflate"),
        (lambda text: zlib.compress(text.encode())[2:-4], "deflate"),
    ],
)
def test_encodings(client, encode, coding):
    name = "\u00e9\u4e2d\U0001f600"
    program = module("int8[n]", [{"let": name, "op": "negative", "args": ["x"]}], name)
    text = json.dumps(run_of(program) | {"watch": [name]}, ensure_ascii=False, indent=1)
    headers = {"Content-Encoding": coding} if coding else {}
    reply = client.post("/v1/run", encode(text.replace("\n", "\r\n")), headers)
    assert reply.ok()["watched"][name]["data"] == [-1]


def test_a_compressed_body_that_is_cut_short_is_named(client):
    request = json.dumps(run_of(adder(1))).encode()
    assert "cut short" in client.post("/v1/run", gzip.compress(request)[:-9]).error(400)["message"]


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<f2", ">i2", "<u8", "|i1", "|b1"])
def test_npy_in_and_out(client, dtype, order):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    program = f"fn main(x: {array.dtype.name}[a, b, c]) {{ return permute_dims(x) }}"
    reply = post_form(client, "/v1/run?format=npy", {"module": program, "x": npy(array)})
    result = np.load(io.BytesIO(reply.body))
    assert (result.dtype.name, result.tolist()) == (array.dtype.name, array.T.tolist())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (npy(np.ones(4, "f4"))[:-1], "takes 16 bytes, but it has 15"),
        (npy(np.ones(4, "f4"))[:40], "cut short"),
        (npy(np.ones(4, "c8")), "dtype `c8`"),
        (npy(np.array([None])), "Python objects"),
        (safetensors(x=np.ones(4, "f4"))[:-1], "cut short"),
    ],
)
def test_wrong_tensor_files(client, content, words):
    error = post_form(client, "/v1/run", {"module": adder(1), "x": content}).error(422)
    assert words in error["message"]
    assert "part `x`" in error["message"]


def test_content_that_resembles_a_boundary(client):
    data = b"\r\n--cutlery\r\n--cut-\r"
    parts = {"module": identity("uint8[n]"), "x": npy(np.frombuffer(data, "u1"))}
    parts["encoding"] = "base64"
    assert base64.b64decode(post_form(client, "/v1/run", parts).ok()["result"]["base64"]) == data
    assert "cut short" in client.post("/v1/run", form(parts)[:-12]).error(400)["message"]


def test_weights_are_stored_with_a_module(client):
    weights = safetensors(w=np.array([[1, 2], [3, 4], [5, 6]], "f4"), spare=np.ones(1, "f4"))
    parts = {"module": LINEAR, "weights": weights, "request": {"shapes": {"x": "float32[1, 3]"}}}
    stored = post_form(client, "/v1/models", parts).ok()
    assert [param["name"] for param in stored["functions"]["main"]["params"]] == ["x"]
    assert "`spare`" in stored["diagnostics"][0]["message"]
    path = f"/v1/run?model={stored['id']}"
    row = np.array([[1, 0, 1]], "f4")
    for body in (npy(row), safetensors(x=row), form({"x": "[[1, 0, 1]]"})):
        reply = client.post(path, body, {"Accept": "application/x-safetensors"})
        assert from_safetensors(reply.body) == {"result": [[6, 8]]}
    client.post(path, npy(np.ones((2, 3), "f4"))).error(422, "input-mismatch")


def test_weights_with_a_run_do_not_stay(client):
    stored = client.post("/v1/models", LINEAR).ok()["id"]
    assert stored == hashlib.sha256(LINEAR.encode()).hexdigest()
    for weight in (2, 3):
        parts = {
            "model": stored,
            "x": "[[1]]",
            "weights": safetensors(w=np.full((1, 1), weight, "f4")),
        }
        assert post_form(client, "/v1/run", parts).ok()["result"]["data"] == [weight]
    post_form(client, "/v1/run", {"model": stored, "x": "[[1]]"}).error(422, "missing-input")


def test_onnx_with_external_data(client):
    weight = onnx.TensorProto(name="w", data_type=1, dims=[2], data_location=1)
    for key, value in (("location", "data/w.bin"), ("offset", "4"), ("length", "8")):
        weight.external_data.add(key=key, value=value)
    nodes = [onnx.helper.make_node(op, ["x", "w"], [op.lower()]) for op in ("Add", "Mul")]
    x, *outputs = (onnx.helper.make_tensor_value_info(name, 1, [2]) for name in ("x", "add", "mul"))
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [x], outputs, [weight]))
    parts = {"module": model.SerializeToString(), "data/w.bin": struct.pack("<3f", 0, 10, 20)}
    request = run_of(post_form(client, "/v1/models", parts).ok()["id"], [1, 2])
    reply = client.post("/v1/run?format=safetensors", request)
    assert from_safetensors(reply.body) == {"add": [11, 22], "mul": [10, 40]}
    assert client.post("/v1/run?outputs=mul", request).ok()["result"]["data"] == [10, 40]
    assert "one tensor" in client.post("/v1/run?format=npy", request).error(400)["message"]

    written = client.post("/v1/legalize", {"model": request["model"]}).ok()["module"]
    assert client.post("/v1/run", run_of(written, [1, 2])).ok()["result"]["names"] == ["add", "mul"]
    post_form(client, "/v1/models", parts | {"other.bin": b"0"}).error(422, "unknown-input")
