"""Documents that `tvm.ir.save_json` wrote. tests/peers/tvm_documents.py has their programs."""

import gzip
import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
from tensors import assert_close, decode, encode, infer, run

X = np.linspace(-1, 1, 18, dtype=np.float32).reshape(3, 6)


@pytest.fixture(params=["0.26", "0.27"])
def documents(request):
    path = Path(__file__).parent / "saved_by_tvm" / f"{request.param}.json.gz"
    return json.loads(gzip.decompress(path.read_bytes()))


def nodes_of(document, kind):
    return [(i, x) for i, x in enumerate(document["nodes"]) if x["type"].split(".")[-1] == kind]


def network(x):
    linear = x.reshape(-1, 3) @ (np.arange(12).reshape(3, 4) / 8)
    hidden = linear * (1 + np.vectorize(math.erf)(linear / math.sqrt(2))) / 2
    weights = np.pad(np.exp(hidden), [(0, 0), (1, 0)])
    softmax = weights / weights.sum(1, keepdims=True)
    return softmax, hidden.argmax(1), np.maximum(hidden[:, :2], hidden[:, 2:])


def integers(x):
    blocked = np.pad(x, [(0, 0), (0, 1)], constant_values=7).reshape(2, 2, 2).transpose(1, 0, 2)
    return blocked, (x << 4) ^ ~x, x // 3, x.astype(np.uint64).max()


def loops(x, w):
    product = x @ w + 1
    return product, np.where(np.cumsum(product > 0, 1) == 0, -np.inf, product)


PROGRAMS = {
    "control": ({"i": np.array(3, np.int32), "x": X[0]}, lambda i, x: x * 8 + 7),
    "nested": ({"x": X[0], "y": X[1]}, lambda x, y: x + 2 * y),
    "loops": ({"x": X[:, :4].copy(), "w": np.float32([[1, -1, 0]] * 3 + [[2, 3, 4]])}, loops),
    "network": ({"x": X}, network),
    "integers": ({"x": np.int8([[-128, -7, 0], [5, 9, 127]])}, integers),
    "fused": ({"x": X}, lambda x: np.maximum(np.exp(x).sum(1) - 6, 0)),
    "overreading": (
        {"x": X.reshape(1, 1, 3, 6), "y": np.float32([[[[1, 2]]]])},
        lambda x, y: (
            np.float32([[[[0] * 6, [0, 1, 0, 0, 2, 0], [0] * 6]]]),
            np.concatenate([x[..., :1, :1], y, x[..., :1, 3:]], 3),
        ),
    ),
}


def test_programs_run_as_they_are_and_written_back(client, documents):
    for name in documents.keys() - {"effects"}:
        inputs, oracle = PROGRAMS[name.split()[0]]
        assert_close(run(client, documents[name], inputs), oracle(**inputs))
        legalized = client.post("/v1/legalize", documents[name]).ok()["module"]
        assert_close(run(client, legalized, inputs), oracle(**inputs))


def test_effects_devices_shapes_and_prims(client, documents):
    fields = infer(client, documents["effects"])["return"]["fields"]
    assert fields[0]["vdevice"] == "llvm:1"
    request = {"module": documents["effects"], "inputs": {"x": [5, 3, 5, 4]}}
    reply = client.post("/v1/run", request).ok()
    assert_close(decode(reply["result"]), (np.array([[3, 4, 5]]), [6, 2], 4))
    assert "found" in reply["printed"]


def test_a_document_is_stored_and_given_shapes(client, documents):
    result = infer(client, documents["network lowered"], shapes={"x": "float32[batch, 6]"})
    assert result["return"]["fields"][0]["shape"] == ["2 * batch", 5]
    stored = client.post("/v1/models", documents["network"]).ok()["id"]
    reply = client.post("/v1/run", {"model": stored, "inputs": {"x": encode(X)}}).ok()
    assert_close(decode(reply["result"]), network(X))


@pytest.mark.parametrize(
    "document",
    [
        {"root": 1, "nodes": [{"type_key": ""}], "attrs": {"tvm_version": "0.18.0"}},
        {"root_index": 0, "nodes": [{"type": "None"}], "metadata": {"tvm_version": "0.18.0"}},
    ],
)
def test_another_release_is_named(client, document):
    assert "TVM 0.18.0" in client.post("/v1/infer", document).error(422, "unsupported")["message"]


def test_an_error_points_at_the_node_of_its_binding(client, documents):
    document = documents["network"]
    next(x for _, x in nodes_of(document, "Op") if "gelu" in x["data"])["data"] = "relax.nn.gelo"
    error = client.post("/v1/infer", {"module": document}).error(422, "unknown-operator")
    assert error["path"] in [f"/module/nodes/{i}" for i, _ in nodes_of(document, "VarBinding")]
    assert (error["function"], error["binding"]) == ("main", "lv2")


def test_what_cannot_be_read_is_named(client, documents):
    lowered = documents["network lowered"]
    index, node = nodes_of(lowered, "For")[0]
    node["type"] = "tirx.TilePrimitiveCall"
    error = client.post("/v1/infer", lowered).error(422, "unsupported")
    assert error["path"] == f"/nodes/{index}" and node["type"] in error["message"]

    _, tensor = nodes_of(documents["network"], "Tensor")[0]
    tensor["data"] = tensor["data"][:-8]
    client.post("/v1/infer", documents["network"]).error(422, "invalid-tvm")

    index, call = nodes_of(documents["control"], "Call")[0]
    call["data"]["args"] = index
    error = client.post("/v1/infer", documents["control"]).error(422, "invalid-tvm")
    assert "earlier node" in error["message"]


def test_a_primfunc_is_held_to_its_bounds(client, documents):
    document = documents["fused"]
    for _, loop in nodes_of(document, "For"):
        loop["data"]["min"] = loop["data"]["extent"]
    request = {"module": document, "inputs": {"x": encode(X)}}
    client.post("/v1/run", request).error(422, "index-out-of-range")


def test_damaged_documents_get_an_answer(client, documents):
    chance = random.Random(0)
    for name in ("control", "nested", "loops", "integers lowered", "overreading lowered") * 40:
        nodes = list(documents[name]["nodes"])
        at = chance.choice([i for i, x in enumerate(nodes) if isinstance(x.get("data"), dict)])
        damage = {chance.choice(list(nodes[at]["data"])): chance.randrange(max(at, 1))}
        nodes[at] = nodes[at] | {"data": nodes[at]["data"] | damage}
        reply = client.post("/v1/legalize", documents[name] | {"nodes": nodes})
        assert reply.status in (200, 422), reply.text


def test_an_inner_function_is_no_variable(client, documents):
    document = documents["nested"]
    inner, _ = nodes_of(document, "Function")[0]
    binding = next(x for i, x in nodes_of(document, "VarBinding") if x["data"]["value"] == inner)
    later = nodes_of(document, "VarBinding")[-1][1]
    assert later is not binding
    later["data"]["var"] = inner
    assert "as a variable" in client.post("/v1/infer", document).error(422)["message"]


def renamed_overreader(documents):
    """No function, block or buffer has the name that TVM gave it."""
    text = json.dumps(documents["overreading lowered"])
    for name in ("slice_scatter", "T_take", "max_pool2d_backward", "maxpool_grad_argmax"):
        assert name in text
        text = text.replace(name, name[::-1])
    return json.loads(text)


def stray_read_error(client, document):
    inputs = {name: encode(x) for name, x in PROGRAMS["overreading"][0].items()}
    reply = client.post("/v1/run", {"module": document, "inputs": inputs})
    return reply.error(422, "index-out-of-range")["message"]


def test_needless_reads_past_a_buffer_are_known_by_their_form(client, documents):
    inputs, oracle = PROGRAMS["overreading"]
    assert_close(run(client, renamed_overreader(documents), inputs), oracle(**inputs))


def test_a_gathered_element_that_is_out_of_range_fails_once_it_is_chosen(client, documents):
    document = documents["overreading lowered"]

    def is_load(index):
        return document["nodes"][index]["type"].endswith("Load")

    (choice,) = [
        x["data"]
        for _, x in nodes_of(document, "Select")
        if is_load(x["data"]["true_value"])
        and is_load(x["data"]["false_value"])
        and document["nodes"][x["data"]["condition"]]["type"].endswith("LT")
    ]
    choice["true_value"], choice["false_value"] = choice["false_value"], choice["true_value"]
    message = stray_read_error(client, document)
    assert "index 2 is out of range for axis 3 of `y`, whose extent is 2" in message


@pytest.mark.parametrize(("kind", "other"), [("EQ", "NE"), ("Add", "Max")])
def test_only_a_sum_over_matches_passes_over_missing_entries(client, documents, kind, other):
    document = documents["overreading lowered"]
    for _, node in nodes_of(document, kind):
        if document["nodes"][node["data"]["a"]]["type"].endswith("Load"):
            node["type"] = node["type"].removesuffix(kind) + other
    assert "of `maxpool_grad_argmax" in stray_read_error(client, document)
