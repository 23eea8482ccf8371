"""The operators of ai.onnx.ml. ONNX's own cases are in test_onnx_corpus.py."""

import operator

import numpy as np
import onnx
import pytest
from classical_graphs import MODES, POINTS, chain, ml_model, random_trees
from onnx import helper
from onnx_graphs import envelope, floats, ints, post_infer, post_run, run, shapes
from tensors import assert_close

COMPARISONS = dict(zip(MODES, (getattr(operator, x) for x in ("le", "lt", "ge", "gt", "eq", "ne"))))
X = floats([1, 2, 3], [-2, 0, 0.5])


def votes_for(trees, row):
    """Walks the lists as the specification describes them."""
    ids = list(zip(trees["nodes_treeids"], trees["nodes_nodeids"]))
    leaves = set()
    for tree in set(trees["nodes_treeids"]):
        at = ids.index((tree, 0))
        while (mode := trees["nodes_modes"][at]) != "LEAF":
            value = float(row[trees["nodes_featureids"][at]])
            holds = COMPARISONS[mode](value, trees["nodes_values"][at])
            holds = trees["nodes_missing_value_tracks_true"][at] if np.isnan(value) else holds
            at = ids.index((tree, trees[f"nodes_{'true' if holds else 'false'}nodeids"][at]))
        leaves.add(ids[at])
    votes = zip(*(trees[f"target_{x}"] for x in ("treeids", "nodeids", "ids", "weights")))
    return [(target, weight) for tree, node, target, weight in votes if (tree, node) in leaves]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("aggregate", ["SUM", "AVERAGE", "MIN", "MAX"])
def test_random_trees(client, aggregate, dtype):
    random = np.random.default_rng(len(aggregate) + np.dtype(dtype).itemsize)
    trees, x = random_trees(random, "target", range(4)), random.choice(POINTS, (150, 3))
    tally = {"SUM": sum, "AVERAGE": lambda w: sum(w) / 11, "MIN": min, "MAX": max}[aggregate]
    want = [
        [tally([w for t, w in votes if t == target] or [0]) for target in range(5)]
        for votes in (votes_for(trees, row) for row in x)
    ]
    x = x.astype(dtype)
    graph = ml_model(
        "TreeEnsembleRegressor", [x], n_targets=5, aggregate_function=aggregate, **trees
    )
    assert_close(run(client, graph, x0=x), np.array(want))


def test_a_threshold_finer_than_the_features(client):
    graph = chain(1, nodes_splits=np.float64([0.1]))
    below = np.nextafter(np.float32(0.1), np.float32(0))
    assert_close(run(client, graph, x0=floats([below], [0.1])), floats([0], [1]))


@pytest.mark.parametrize("missing", [0, 1])
def test_membership(client, missing):
    graph = chain(
        1,
        nodes_modes=np.uint8([6]),
        membership_values=floats(7, 1, 4, 5, 9, np.nan),
        nodes_missing_value_tracks_true=[missing],
    )
    x = floats(*np.arange(0, 11, 0.5), np.nan)[:, None]
    is_member = np.isin(x, [1, 4, 5, 7, 9]) | (np.isnan(x) & bool(missing))
    assert_close(run(client, graph, x0=x), 1.0 - is_member)


def test_shared_nodes_are_not_copied(client):
    sides = {"nodes_truenodeids": list(range(1, 201)), "nodes_trueleafs": [0] * 199 + [1]}
    assert_close(run(client, chain(200, **sides), x0=floats([3])), floats([200]))


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"nodes_falsenodeids": [1, 0, 3]}, "cycle"),
        ({"nodes_falsenodeids": [0, 2, 3]}, "cycle"),
        ({"nodes_falsenodeids": [1, 3, 3]}, "has 3, outside [0, 3)"),
        ({"nodes_truenodeids": [0, -1, 2]}, "has -1, outside [0, 4)"),
        ({"nodes_featureids": [0, 1 << 40, 0]}, "`nodes_featureids`"),
        ({"nodes_featureids": [0]}, "must have 3 items"),
        ({"nodes_modes": np.uint8([0, 7, 0])}, "unknown mode"),
        ({"nodes_modes": np.uint8([0, 6, 0])}, "no set"),
        ({"leaf_targetids": [0, 0, 1, 0]}, "`leaf_targetids`"),
        ({"tree_roots": [3]}, "`tree_roots`"),
    ],
)
def test_broken_trees(client, changes, phrase):
    error = post_infer(client, chain(3, **changes)).error(422, "invalid-attribute")
    assert phrase in error["message"]


STUMP = {
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LT", "LEAF", "LEAF"],
    "nodes_featureids": [2, 0, 0],
    "nodes_values": [1.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "class_treeids": [0, 0],
    "class_nodeids": [1, 2],
    "class_ids": [0, 0],
    "class_weights": [0.25, 0.75],
    "classlabels_strings": ["no", "süß"],
}


def stump(**changes):
    return ml_model("TreeEnsembleClassifier", [X], **STUMP | changes)


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [5, 0, 0]}, "node 5, which tree 0 lacks"),
        ({"nodes_nodeids": [0, 1, 1]}, "twice"),
        ({"class_treeids": [0, 1]}, "tree 1 lacks"),
        ({"class_ids": [0, 2]}, "`class_ids`"),
        ({"base_values": [1.0] * 3}, "`base_values`"),
    ],
)
def test_broken_trees_with_ids(client, changes, phrase):
    assert phrase in post_infer(client, stump(**changes)).error(422, "invalid-attribute")["message"]


def test_one_score_for_two_classes(client):
    labels = np.array(["süß", "no"], object)
    assert_close(run(client, stump(), x0=X), (labels, floats([0.25, 0.75], [0.75, 0.25])))
    chance = 1 / (1 + np.exp(-floats([-0.75, 0.75], [-0.25, 0.25])))
    assert_close(run(client, stump(post_transform="LOGISTIC"), x0=X), (labels[[0, 0]], chance))


def with_maps(graph):
    keys = {"classlabels_strings": ["no", "süß"], "domain": "ai.onnx.ml"}
    graph.graph.node.append(helper.make_node("ZipMap", ["scores"], ["zipped"], **keys))
    graph.graph.node.append(helper.make_node("Identity", ["zipped"], ["maps"]))
    graph.graph.output.append(onnx.ValueInfoProto(name="maps"))
    return graph


def test_a_strict_check_has_symbolic_shapes(client):
    found = shapes(post_infer(client, with_maps(stump()), strict=True).ok())
    assert (found["label"], found["maps"]) == (["n"], ["n", 2])
    narrow = post_infer(client, stump(), shapes={"x0": "float32[n, 2]"})
    assert "3 features" in narrow.error(422, "shape-mismatch")["message"]


@pytest.mark.parametrize("form", ["onnx", "json", "text"])
def test_only_maps_have_keys(client, form):
    request = envelope(with_maps(stump()))
    if form != "onnx":
        reply = client.post(f"/v1/legalize?format={form}", request)
        request = {"module": reply.text if form == "text" else reply.ok()["module"]}
    result = client.post("/v1/run", request | {"inputs": {"x0": X.tolist()}}).ok()["result"]
    assert [x.get("keys") for x in result["fields"]] == [None, None, ["no", "süß"]]
    assert result["fields"][0]["data"] == ["süß", "no"]


def test_a_support_vector_classifier(client):
    """Each class has one vector, so the nearest wins both of its contests."""
    vectors = floats([1, 2, 2], [9, 9, 9], [-2, 0, 0])
    settings = {
        "classlabels_ints": [5, 6, 7],
        "kernel_type": "RBF",
        "kernel_params": [0.25, 0.0, 0.0],
        "support_vectors": vectors.ravel().tolist(),
        "vectors_per_class": [1, 1, 1],
        "coefficients": [1.0, -1.0, -1.0, 1.0, 1.0, -1.0],
        "rho": [0.0] * 3,
    }
    near = np.exp(-0.25 * np.square(X[:, None] - vectors).sum(2))
    graph = ml_model("SVMClassifier", [X], **settings)
    assert_close(run(client, graph, x0=X), (ints(5, 7), near[:, [0, 0, 1]] - near[:, [1, 2, 2]]))
    post_infer(client, graph, strict=True).ok()


@pytest.mark.parametrize(
    ("op_type", "attributes", "want"),
    [
        ("Scaler", {"offset": [1.0], "scale": [1.0, 2.0, 4.0]}, (X - 1) * [1, 2, 4]),
        ("Imputer", {"imputed_value_floats": [7.0, 8.0, 9.0]}, np.where(X == 0, 8, X)),
        ("Normalizer", {"norm": "L1"}, X / [[6], [2.5]]),
        ("FeatureVectorizer", {"inputdimensions": [4]}, np.pad(X, [(0, 0), (0, 1)])),
        ("OneHotEncoder", {"cats_int64s": [0, 3]}, np.trunc(X)[..., None] == [0, 3]),
        ("LinearRegressor", {"coefficients": [1.0, 0.0, 2.0], "intercepts": [1.0]}, [[8], [0]]),
        ("SVMRegressor", {"coefficients": [1.0, 0.0, 2.0], "rho": [1.0]}, [[8], [0]]),
    ],
)
def test_one_node(client, op_type, attributes, want):
    graph = ml_model(op_type, [X], **attributes)
    assert_close(run(client, graph, x0=X), want)
    assert shapes(post_infer(client, graph, strict=True).ok())["y"][0] == "n"
    graph.graph.input[0].type.tensor_type.ClearField("shape")
    assert_close(run(client, graph, x0=X), want)


def test_an_unknown_category_is_named(client):
    x = np.array(["red", "blue"])
    graph = ml_model("OneHotEncoder", [x], cats_strings=["red", "white"], zeros=0)
    assert '"blue"' in post_run(client, graph, {"x0": x}).error(422, "invalid-value")["message"]


@pytest.mark.parametrize(
    ("op_type", "attributes", "want"),
    [
        ("DictVectorizer", {"int64_vocabulary": [3, 9, 0]}, [1.5, 0, 2.5]),
        ("CastMap", {}, [2.5, 1.5]),
        ("CastMap", {"map_form": "SPARSE", "max_map": 4, "cast_to": "TO_INT64"}, [2, 0, 0, 1]),
    ],
)
def test_a_map_as_input(client, op_type, attributes, want):
    values = helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [])
    graph = ml_model(
        op_type, [helper.make_map_type_proto(onnx.TensorProto.INT64, values)], **attributes
    )
    request = envelope(graph, inputs={"x0": {"keys": [3, 0], "data": [1.5, 2.5]}})
    assert client.post("/v1/run", request).ok()["result"]["data"] == want
    post_infer(client, graph, strict=True).ok()


def test_a_node_is_held_to_its_own_opset(client):
    graph = stump(opset=5)
    assert "only before opset 5" in post_infer(client, graph).error(422, "invalid-onnx")["message"]
