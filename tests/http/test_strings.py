"""String tensors: what runs on them, and how they travel."""

import io
import json

import numpy as np
import onnx_graphs
import pytest
import relaxd as python_client
from tensors import call, let, module, run
from test_onnx_classical import X, stump, with_maps
from test_protocol import framed, split

WORDS = np.array([["a,]", ""], ["süß 🍷", "NaN"]])
TURNED = module({"x": "string[n, m]"}, [let("y", "permute_dims", "x")], "y")


def of_words(expression):
    return module({"x": "string[n, 2]"}, [{"let": "y", **expression}], "y")


def text(data):
    return {"const": {"dtype": "string", "data": data}}


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        (call("concat", ["x", "x"]), np.vstack([WORDS, WORDS])),
        (call("take", "x", [1], axis=1), WORDS[:, 1:]),
        (call("not_equal", "x", text("NaN")), WORDS != "NaN"),
        (call("where", call("equal", "x", text("")), text("-"), "x"), np.where(WORDS, WORDS, "-")),
        (call("lookup", text(["NaN", ""]), "x"), np.array([[2, 1], [2, 0]])),
    ],
)
def test_what_runs(client, expression, want):
    assert run(client, of_words(expression), {"x": WORDS.tolist()}).tolist() == want.tolist()


@pytest.mark.parametrize(
    "expression",
    [
        call("add", "x", "x"),
        call("less", "x", "x"),
        call("equal", "x", {"const": {"dtype": "int64", "data": 1}}),
        call("sort", "x"),
        call("astype", "x", dtype="int64"),
        call("astype", [1], dtype="string"),
        call("map", [1], expression="string(x0)"),
        call("memory.view", "x", None, {"dtype": "int64"}),
        call("memory.view", [1], None, {"dtype": "string"}),
    ],
)
def test_strings_are_not_numbers(client, expression):
    client.post("/v1/infer", {"module": of_words(expression)}).error(422, "invalid-dtype")


@pytest.mark.parametrize(
    "given", [[["a", 1]], [["a"], ["b", "c"]], {"shape": [1, 1], "base64": "AQAAAAAAAAA="}]
)
def test_wrong_inputs(client, given):
    client.post("/v1/run", {"module": TURNED, "inputs": {"x": given}}).error(422, "invalid-value")


def test_a_trace_has_no_statistics_of_strings(client):
    request = {"module": TURNED, "inputs": {"x": [["a"]]}, "trace": True}
    assert client.post("/v1/run", request).ok()["trace"][-1].get("max") is None


def test_n_grams_of_strings(client):
    graph = onnx_graphs.model("""(string[n] x) => (y) { y = TfIdfVectorizer<mode = "TF",
        min_gram_length = 1, max_gram_length = 2, max_skip_count = 0, ngram_counts = [0, 1],
        ngram_indexes = [0, 1], pool_strings = ["a", "b", "a"]>(x) }""")
    assert onnx_graphs.run(client, graph, x=np.array(list("abaca"))).tolist() == [3, 1]


def test_a_state_cannot_carry_strings(client):
    graph = onnx_graphs.model("(string[n] x) => (y) { y = Identity(x) }")
    client.put("/v1/models/echo", graph.SerializeToString()).ok()
    reply = client.post("/v1/states", {"model": "echo", "carry": {"y": "x"}})
    assert reply.status in (400, 422) and "string" in reply.json["diagnostics"][0]["message"]


def counted(strings):
    return b"".join(len(x).to_bytes(4, "little") + x for x in strings)


def test_tritons_bytes(client):
    client.put("/v1/models/turned", {"module": TURNED}).ok()
    assert client.get("/v2/models/turned").json["inputs"][0]["datatype"] == "BYTES"
    assert client.get("/v2/models/turned/config").json["output"][0]["data_type"] == "TYPE_STRING"
    x = {"name": "x", "datatype": "BYTES", "shape": [2, 2]}
    reply = client.post("/v2/models/turned/infer", {"inputs": [x | {"data": list("abcd")}]})
    assert reply.json["outputs"][0]["data"] == list("acbd")

    def send(tail):
        inputs = [x | {"parameters": {"binary_data_size": len(tail)}}]
        request = {"inputs": inputs, "parameters": {"binary_data_output": True}}
        return client.post("/v2/models/turned/infer", *framed(request, tail))

    sent = counted([b"a\0b", b"", b"\xff", b"d"])
    head, tail = split(send(sent))
    assert tail == counted([b"a\0b", b"\xff", b"", b"d"])
    assert head["outputs"][0]["parameters"]["binary_data_size"] == len(tail)
    for wrong in (sent[:-1], sent + b"x", b"\xff" * 16, b""):
        assert "are not 4 strings" in send(wrong).json["error"]


@pytest.mark.parametrize("saved", [WORDS, WORDS.astype(">U9"), np.char.encode(WORDS)])
def test_relaxctl(relaxctl, tmp_path, saved):
    file = io.BytesIO()
    np.save(file, saved)
    (tmp_path / "x.npy").write_bytes(file.getvalue())
    (tmp_path / "m.json").write_text(json.dumps(TURNED))
    words = ("run", tmp_path / "m.json", "--input", f"x={tmp_path}/x.npy")
    assert '"süß 🍷"' in relaxctl(*words).stdout
    for output, written in (("y.npy", "y.npy"), ("out/", "out/result.npy")):
        relaxctl(*words, "--output", f"{tmp_path}/{output}")
        assert np.load(tmp_path / written).tolist() == WORDS.T.tolist()


def test_the_python_client(daemon):
    with python_client.Client(daemon.url) as client:
        for given in (WORDS, WORDS.astype(object)):
            assert client.run(TURNED, {"x": given}).tolist() == WORDS.T.tolist()
        model = with_maps(stump()).SerializeToString()
        for result in (client.run(model, {"x0": X}), client.debug(model, {"x0": X}).result):
            assert result["label"].tolist() == ["süß", "no"]
            assert result["maps"] == [{"no": 0.25, "süß": 0.75}, {"no": 0.75, "süß": 0.25}]
