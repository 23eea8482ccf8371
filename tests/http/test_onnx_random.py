"""Random operators draw anew wherever and whenever they run, unless a seed says otherwise."""

import numpy as np
import pytest
from onnx_graphs import envelope, model, post_run, value
from tensors import decode

# Each gives 64 numbers, so two results are equal by chance once in 2**64 at most.
NODES = [
    "RandomUniform<shape = [1, 64]{seed}>()",
    "RandomNormal<shape = [1, 64]{seed}>()",
    "RandomUniformLike<dtype = 1{seed}>(x)",
    "RandomNormalLike<dtype = 1{seed}>(x)",
    "Bernoulli<dtype = 1{seed}>(x)",
    "Multinomial<sample_size = 64{seed}>(x)",
    "Dropout<{alone}>(x, , yes)",
]
HALVES = np.full((1, 64), 0.5, np.float32)
CONSTANTS = {"yes": True, "two": np.int64(2)}


@pytest.fixture(params=NODES, ids=lambda node: node.split("<")[0])
def node(request):
    """Writes the node, with the attribute `seed` or without."""

    def write(seeded=False):
        if seeded:
            return request.param.format(seed=", seed = 7.0", alone="seed = 7")
        return request.param.format(seed="", alone="").replace("<>", "")

    return write


@pytest.fixture(params=["known", "unknown", "constant"])
def draw(request, client):
    """Runs nodes on `x`, whose rank is known or unknown, or which is constant."""

    def run(nodes, functions="", **options):
        parameter = {"known": "float[1, n] x", "unknown": "float[] x"}.get(request.param, "")
        inputs, constant = ({"x": HALVES}, {}) if parameter else ({}, {"x": HALVES})
        graph = model(f"({parameter}) => (y) {{ {nodes} }} {functions}", **CONSTANTS, **constant)
        return decode(post_run(client, graph, inputs, **options).ok()["result"])

    return run


def distinct(rows):
    return len({row.tobytes() for row in np.reshape(rows, (-1, 64))})


def in_loop(output, node, name):
    body = f"{name}_on = Identity({name}_if) {name}_item = {node}"
    header = f"{name} (int64 {name}_turn, bool {name}_if) => (bool {name}_on, {name}_item)"
    return f"{output} = Loop<body = {header} {{ {body} }}>(two, yes)"


def test_runs_differ_unless_the_request_has_a_seed(draw, node):
    nodes = f"y = {node()}"
    assert distinct([draw(nodes), draw(nodes), draw(nodes, seed=1), draw(nodes, seed=2)]) == 4
    assert distinct([draw(nodes, seed=1), draw(nodes, seed=1, threads=1, trace=True)]) == 1


def test_a_seeded_node_gives_the_same_in_every_run(draw, node):
    nodes = f"a = {node(seeded=True)} b = {node(seeded=True)} y = Concat<axis = 0>(a, b)"
    assert distinct([draw(nodes), draw(nodes), draw(nodes, seed=1)]) == 1


def test_nodes_differ_inside_a_function_and_between_its_calls(draw, node):
    body = f"a = {node()} b = {node()} y = Concat<axis = 0>(a, b)"
    function = f'<domain: "local", opset_import: ["": 18]> Two(x, yes) => (y) {{ {body} }}'
    nodes = "a = local.Two(x, yes) b = local.Two(x, yes) y = Concat<axis = 0>(a, b)"
    assert distinct(draw(nodes, function, seed=0)) == 4


@pytest.mark.parametrize("seeded", [False, True])
def test_each_turn_of_nested_loops_draws_anew(draw, node, seeded):
    inner = in_loop("", node(seeded), "inner").removeprefix(" = ")
    nodes = in_loop("y", inner, "outer")
    first = draw(nodes, seed=3)
    assert distinct(first) == 4
    np.testing.assert_array_equal(draw(nodes, seed=3), first)


def test_each_item_of_a_mapped_sequence_draws_anew(draw, node):
    body = f"each (x_item) => (item) {{ item = {node(seeded=True)} }}"
    nodes = f"both = SequenceConstruct(x, x) drawn = SequenceMap<body = {body}>(both)"
    assert distinct(draw(f"{nodes} y = ConcatFromSequence<axis = 0>(drawn)")) == 2


def test_a_stored_model_draws_anew(client):
    graph = model("(float[1, 64] x) => (y) { y = Bernoulli(x) }")
    stored = client.post("/v1/models", envelope(graph)).ok()["id"]
    request = {"model": stored, "inputs": {"x": value(HALVES)}}
    assert distinct([decode(client.post("/v1/run", request).ok()["result"]) for _ in range(5)]) == 5


def test_draws_of_different_turns_are_unrelated(client):
    nodes = in_loop("y", "RandomNormal<shape = [20000]>()", "loop")
    graph = model(f"() => (y) {{ {nodes} }}", **CONSTANTS)
    rows = [decode(post_run(client, graph, {}, seed=seed).ok()["result"]) for seed in (0, 1)]
    assert np.abs(np.corrcoef(np.concatenate(rows)) - np.eye(4)).max() < 0.03
