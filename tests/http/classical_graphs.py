"""Models of one node of ai.onnx.ml, and random trees for them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
# Few enough that features often equal a threshold.
POINTS = np.array([-np.inf, -1.5, -0.0, 0.0, 1e-45, 0.1, 1, 2, np.inf, np.nan], np.float32)


def declared(name, array):
    is_text = array.dtype.kind in "OU"
    element = onnx.TensorProto.STRING if is_text else helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, ["n", *array.shape[1:]][: array.ndim])


def ml_model(op_type, inputs, opset=3, **attributes):
    """The inputs, each an array or a type, are x0, x1 and so on."""
    infos = [
        declared(f"x{i}", x) if isinstance(x, np.ndarray) else helper.make_value_info(f"x{i}", x)
        for i, x in enumerate(inputs)
    ]
    outputs = ["label", "scores"] if op_type.endswith("Classifier") else ["y"]
    values = {
        name: numpy_helper.from_array(x) if isinstance(x, np.ndarray) else x
        for name, x in attributes.items()
    }
    node = helper.make_node(
        op_type, [x.name for x in infos], outputs, domain="ai.onnx.ml", **values
    )
    graph = helper.make_graph([node], "g", infos, [onnx.ValueInfoProto(name=x) for x in outputs])
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def random_trees(random, prefix, targets, trees=11, modes=MODES, lowest_weight=-1.0):
    """The attributes of trees on three features. `targets` are those that get votes."""
    nodes, votes = [], []

    def grow(tree, depth):
        row, own = len(nodes), sum(node[0] == tree for node in nodes)
        nodes.append((tree, own, "LEAF", 0, 0.0, 0, 0, 0))
        if depth == 0 or random.random() < 0.2:
            for target in random.permutation(targets)[: random.integers(1, 3)]:
                votes.append((tree, own, int(target), random.uniform(lowest_weight, 1) / trees))
        else:
            test = str(random.choice(modes)), int(random.integers(3)), float(random.choice(POINTS))
            children = grow(tree, depth - 1), grow(tree, depth - 1)
            nodes[row] = (tree, own, *test, int(random.integers(2)), *children)
        return own

    for tree in range(trees):
        grow(tree, 4)
    columns = "treeids nodeids modes featureids values missing_value_tracks_true"
    names = [f"nodes_{x}" for x in f"{columns} truenodeids falsenodeids".split()]
    names += [f"{prefix}_{x}" for x in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, map(list, [*zip(*nodes), *zip(*votes)])))


def chain(depth, **changes):
    """One tree, in which each test has a leaf on one side and the next test on the other."""
    attributes = {
        "n_targets": 1,
        "tree_roots": [0],
        "nodes_modes": np.zeros(depth, np.uint8),
        "nodes_featureids": [0] * depth,
        "nodes_splits": np.arange(depth, dtype=np.float32),
        "nodes_truenodeids": list(range(depth)),
        "nodes_trueleafs": [1] * depth,
        "nodes_falsenodeids": list(range(1, depth + 1)),
        "nodes_falseleafs": [0] * (depth - 1) + [1],
        "leaf_targetids": [0] * (depth + 1),
        "leaf_weights": np.arange(depth + 1, dtype=np.float32),
    }
    return ml_model("TreeEnsemble", [np.zeros((1, 1), np.float32)], 5, **attributes | changes)
