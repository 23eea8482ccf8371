"""`independent`: the proof that the rows of a batch do not mix."""

import random

import numpy as np
import pytest
from onnx_graphs import ints, model, post_infer
from tensors import decode, encode

PARAMS = "x: float32[n, 4], w: float32[4, 4], ids: int64[n, 4]"
HELPERS = """
fn rowwise(v: float32[k, 4]) { return nn.softmax(v, axis=1) }
fn columnwise(v: float32[k, 4]) { return nn.softmax(v, axis=0) }"""
NUMBERS = "reshape(arange(n), shape[n, 1])"
COLUMNS = "reshape(arange(4), [1, 4])"

# Each takes and gives float32[n, 4].
APART = [
    "nn.softmax({a}, axis=1)",
    "matmul({a}, w)",
    "add({a}, {b})",
    "subtract({a}, mean({b}, axis=[1], keepdims=true))",
    "cumsum({a}, axis=1)",
    "flip({a}, axis=1)",
    "sort({a}, axis=1)",
    "permute_dims(nn.softmax(permute_dims({a}), axis=0))",
    "reshape(nn.softmax(reshape({a}, [-1, 2]), axis=1), [-1, 4])",
    "permute_dims(reshape(exp(flatten(permute_dims({a}))), shape[4, n]))",
    "take(sum(w, axis=[0]), ids, axis=0)",
    "gather_elements({a}, ids, axis=1)",
    "add({a}, ones(shape[n, 4], dtype=float32))",
    "strided_slice(concat(({a}, {b}), axis=1), [1], [2], [6])",
    f"take(flatten({{a}}), add(multiply({NUMBERS}, 4), {COLUMNS}), axis=0)",
    "@rowwise({a})",
    "match_cast({a}, float32[n, 4])",
    "if greater(sum(w), 0.0) {{ return exp({a}) }} else {{ return {b} }}",
    "(loop (i, v = {a}) limit 2 {{ return (true, tanh(matmul(v, w))) }})[0]",
]
MIXING = [
    "nn.softmax({a}, axis=0)",
    "subtract({a}, mean({b}, axis=[0], keepdims=true))",
    "divide({a}, max(abs({b})))",
    "cumsum({a}, axis=0)",
    "flip({a}, axis=0)",
    "matmul(matmul({a}, permute_dims({b})), {a})",
    "reshape(permute_dims({a}), [-1, 4])",
    "multiply({a}, astype(shape_to_tensor(shape[n]), dtype=float32))",
    f"add({{a}}, astype({NUMBERS}, dtype=float32))",
    "add({a}, take(w, arange(n), axis=0))",
    "add({a}, strided_slice(w, [0], [0], [n]))",
    "gather_elements(w, ids, axis=1)",
    "tril({a})",
    f"take(flatten({{a}}), add(multiply({NUMBERS}, 2), {COLUMNS}), axis=0)",
    "broadcast_to(strided_slice({a}, [0], [0], [1]), shape[n, 4])",
    "@columnwise({a})",
    "if greater(sum({b}), 0.0) {{ return exp({a}) }} else {{ return {a} }}",
    "(loop (i, v = {a}) limit 2 {{ return (true, cumsum(v, axis=0)) }})[0]",
    "(loop (i, v = {a}) limit prim(n) {{ return (true, tanh(v)) }})[0]",
]


def program_of(*expressions):
    lines = "\n".join(f"v{i} = {text}" for i, text in enumerate(expressions))
    return f"fn main({PARAMS}) {{\n{lines}\nreturn v{len(expressions) - 1} }}{HELPERS}"


def errors(client, program, symbol="n"):
    reply = client.post("/v1/infer", {"module": program, "independent": [symbol]})
    return [d for d in reply.json["diagnostics"] if d["severity"] == "error"]


@pytest.mark.parametrize("step", APART)
def test_rows_that_stay_apart_are_proved_to(client, step):
    assert errors(client, program_of(step.format(a="x", b="x"))) == []


@pytest.mark.parametrize("step", MIXING)
def test_mixing_is_an_error(client, step):
    (error,) = errors(client, program_of("tanh(x)", step.format(a="v0", b="x"), "exp(v1)"))
    assert error["code"] == "rows-mix"
    assert error.get("binding") == "v1" or "@" in step


def test_what_no_output_needs_may_mix(client):
    assert errors(client, program_of("nn.softmax(x, axis=0)", "exp(x)")) == []


def test_an_unknown_symbol_is_named(client):
    (error,) = errors(client, program_of("exp(x)"), "m")
    assert (error["code"], error["path"]) == ("unknown-symbol", "/independent/0")


@pytest.mark.parametrize(("training", "status"), [(0, 200), (1, 422)])
def test_batch_norm_in_training_mode_mixes(client, training, status):
    outputs = "y, a, b" if training else "y"
    graph = model(
        f"""(float[batch, 2, 3] x) => (y) {{
          {outputs} = BatchNormalization<training_mode = {training}>(x, one, one, one, one) }}""",
        one=np.ones(2, np.float32),
    )
    assert post_infer(client, graph, independent=["batch"]).status == status


def test_a_mask_that_is_indexed_by_row_numbers_stays_apart(client):
    graph = model(
        """(bool[batch, seq] mask) => (y) {
          sizes = Shape(mask)
          count = Gather(sizes, zero)
          numbers = Range(zero, count, one)
          column = Unsqueeze(numbers, last)
          zeros = ConstantOfShape<value = int64[1] {0}>(single)
          places = Shape(column)
          first = Expand(zeros, places)
          indices = Concat<axis = 1>(column, first)
          y = GatherND(mask, indices) }""",
        zero=np.int64(0),
        one=np.int64(1),
        last=ints(1),
        single=ints(1),
    )
    assert post_infer(client, graph, independent=["batch"]).status == 200
    graph.graph.node[-2].input[:] = ["first", "column"]
    assert post_infer(client, graph, independent=["batch"]).status == 422


def test_relaxctl_has_the_flag(relaxctl):
    relaxctl.write("a.rx", program_of("nn.softmax(x, axis=0)"))
    assert "rows-mix" in relaxctl("check", "a.rx", "--independent", "n", status=1).stdout


def test_what_is_proved_gives_each_row_its_own_result(client):
    def result(program, x, w, ids):
        inputs = {"x": encode(x), "w": encode(w), "ids": encode(ids)}
        return decode(client.post("/v1/run", {"module": program, "inputs": inputs}).ok()["result"])

    proved = 0
    for seed in range(150):
        pick, rng = random.Random(seed), np.random.default_rng(seed)
        steps = []
        for i in range(4):
            names = ["x", *(f"v{k}" for k in range(i))]
            step = pick.choice(MIXING if pick.random() < 0.25 else APART)
            steps.append(step.format(a=pick.choice(names[-2:]), b=pick.choice(names)))
        program = program_of(*steps)
        if errors(client, program):
            continue
        proved += 1
        x, w = (rng.uniform(-1, 1, (rows, 4)).astype(np.float32) for rows in (3, 4))
        ids = rng.integers(0, 4, (3, 4))
        alone = [result(program, x[i : i + 1], w, ids[i : i + 1]) for i in range(3)]
        together = result(program, x, w, ids)
        assert np.allclose(together, np.concatenate(alone), 1e-4, 1e-5), program
    assert proved > 50
