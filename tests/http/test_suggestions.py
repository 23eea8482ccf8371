"""`suggested`: a few plain conditions that prove a model, under which its shapes are short."""

import itertools
import random

import numpy as np
import pytest
from onnx_graphs import ints, model, post_infer, post_run, run
from tensors import encode
from test_requirements import check, requires

POOL = "nn.max_pool2d({}, pool_size=[2, 2], strides=[2, 2])"


def main_of(reply):
    return reply.json["functions"]["main"]


def unet(depth):
    lines = [f"down{i + 1} = {POOL.format(f'down{i}')}" for i in range(depth)]
    lines.append(f"up{depth} = nn.relu(down{depth})")
    for i in reversed(range(depth)):
        doubled = f"repeat(repeat(up{i + 1}, repeats=2, axis=2), repeats=2, axis=3)"
        lines.append(f"up{i} = concat(({doubled}, down{i}), axis=1)")
    return "fn main(down0: float32[1, 1, h, w]) {{\n{}\nreturn up0 }}".format("\n".join(lines))


def strided_stack(windows):
    lines, channels = [], "const(float32[1, 1, {}], {})"
    for i, (size, stride) in enumerate(windows):
        weight = channels.format(size, [1.0] * size)
        lines.append(f"x{i + 1} = nn.conv1d(x{i}, {weight}, strides=[{stride}])")
    body = "\n".join(lines)
    return f"fn main(x0: float32[1, 1, samples]) {{\n{body}\nreturn x{len(windows)} }}"


def test_a_pyramid_gets_one_condition_for_each_side(client):
    main = main_of(check(client, unet(4)))
    assert sorted(main["suggested"]) == ["h % 16 == 0", "w % 16 == 0"]
    assert sorted(r["condition"] for r in main["requires"]) == ["h % 16 == 0", "w % 16 == 0"]
    assert all(len(r["implies"]) >= 3 for r in main["requires"])
    proved = check(client, unet(4), *main["suggested"], strict=True)
    assert (proved.status, main_of(proved)["suggested"]) == (200, [])
    assert main_of(proved)["return"]["shape"] == [1, 5, "h", "w"]


def test_a_long_chain_of_windows_has_a_short_length(client):
    program = strided_stack([(10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2)])
    main = main_of(check(client, program))
    assert main["suggested"] == ["samples >= 400"]
    assert main["return"]["shape"] == [1, 1, "(samples - 80) // 320"]


def test_what_is_assumed_leaves_no_choice_in_a_shape(client):
    program = (
        "fn main(x: float32[h]) { return zeros(shape[select(h >= 1, min(h, 64), 7)], dtype=int8) }"
    )
    assert main_of(check(client, program))["return"]["shape"] == ["min(h, 64)"]
    assert main_of(check(client, program, "h <= 64"))["return"]["shape"] == ["h"]


def test_a_baked_constant_is_named(client):
    reply = check(client, "fn main(x: float32[batch, seq]) { return reshape(x, [batch, 8]) }")
    assert (main_of(reply)["suggested"], main_of(reply)["baked_in"]) == (["seq == 8"], ["seq"])
    assert "baked in" in reply.json["diagnostics"][0]["hint"]


def test_a_bound_is_no_baked_constant(client):
    program = "fn main(x: float32[seq], t: float32[3]) { return take(t, arange(seq)) }"
    main = main_of(check(client, program))
    assert main["suggested"] == ["seq <= 3"] and "baked_in" not in main


def test_nothing_is_suggested_where_nothing_would_help(client):
    program = """fn main(x: float32[n], a: float32[4], b: float32[5]) {
      return (concat((stack((x, a)), stack((x, b))), axis=0),) }"""
    assert "suggested" not in main_of(check(client, program))


STEPS = [
    POOL,
    "nn.max_pool2d({}, pool_size=[3, 3], strides=[2, 2], padding=[1, 1])",
    "nn.max_pool2d({}, pool_size=[3, 1])",
    "repeat({}, repeats=2, axis=2)",
    "repeat({}, repeats=3, axis=3)",
    "strided_slice({}, [2], [0], [20])",
    "reshape({}, [1, -1, 2, 3])",
]


def random_network(rng):
    names, lines = ["x"], []
    for i in range(rng.randint(2, 5)):
        joined = f"concat(({names[-1]}, {rng.choice(names)}), axis=1)"
        lines.append(
            f"v{i} = {joined if rng.random() < 0.25 else rng.choice(STEPS).format(names[-1])}"
        )
        names.append(f"v{i}")
    return "fn main(x: float32[1, 1, h, w]) {{\n{}\nreturn {} }}".format(
        "\n".join(lines), names[-1]
    )


def test_suggestions_suffice_and_each_is_needed(client):
    suggesting = 0
    for seed in range(150):
        program = random_network(random.Random(seed))
        first = check(client, program)
        suggested = main_of(first).get("suggested")
        if first.status != 200 or not suggested:
            continue
        suggesting += 1
        proved = check(client, program, *suggested, strict=True)
        assert proved.status == 200, (program, suggested)
        for left_out in suggested:
            fewer = [condition for condition in suggested if condition != left_out]
            assert check(client, program, *fewer, strict=True).status == 422, (program, left_out)
        sizes = ({"h": h, "w": w} for h, w in itertools.product(range(1, 25), repeat=2))
        admitted = [s for s in sizes if all(eval(c, {}, s) for c in suggested)]
        for size in admitted[:: max(1, len(admitted) // 3)]:
            x = encode(np.zeros((1, 1, size["h"], size["w"]), np.float32))
            result = client.post("/v1/run", {"module": program, "inputs": {"x": x}}).ok()["result"]
            for shown in (first, proved):
                shape = main_of(shown)["return"]["shape"]
                assert [eval(str(d), {}, size) for d in shape] == result["shape"], (program, size)
    assert suggesting > 50


# ---- Ranks that depend on a symbol ----

SQUEEZED = """fn main(x: float32[batch, 1, 8]) {
  rows = squeeze(x)
  return nn.softmax(rows, axis=1) }"""


def test_a_case_that_fails_becomes_a_requirement(client):
    reply = check(client, SQUEEZED)
    assert requires(reply) == [("batch >= 2", "refuted", {"batch": 1})]
    assert main_of(reply)["suggested"] == ["batch >= 2"]
    proved = check(
        client, SQUEEZED, "batch >= 2", strict=True, expect={"rows": "float32[batch, 8]"}
    )
    assert (proved.status, main_of(proved)["return"]["shape"]) == (200, ["batch", 8])


def test_cases_that_all_work_need_nothing(client):
    reply = check(client, "fn main(x: float32[n, m, 8]) { return exp(squeeze(x)) }", strict=True)
    assert (reply.status, requires(reply)) == (200, [])
    assert "shape" not in main_of(reply)["return"]


@pytest.mark.parametrize("assume", [[], ["n >= 2"]])
def test_cases_that_all_fail_are_an_error(client, assume):
    program = "fn main(x: float32[n, 1, 8], w: float32[5, 3]) { return matmul(squeeze(x), w) }"
    reply = check(client, program, *assume)
    assert reply.status == 422
    assert "shape-mismatch" in [d["code"] for d in reply.json["diagnostics"]]


def test_a_case_has_requirements_of_its_own(client):
    program = """fn main(x: float32[n, k], w: float32[k, 4], bias: float32[m, 4]) {
      return add(matmul(squeeze(x), w), bias) }"""
    assert check(client, program, "n == 1", "k >= 2", strict=True).status == 200
    assert check(client, program, "n >= 2", "k >= 2", "m >= 2", strict=True).status == 422
    assert check(client, program, "n >= 2", "k >= 2", "m == n", strict=True).status == 200


def test_an_exported_squeeze_of_one_axis_is_split_too(client):
    graph = model(
        """(float[batch, 8] x) => (float[batch, 8] y) {
          extent = Shape<end = 1>(x)
          is_one = Equal(extent, one)
          rows = If(is_one) <
            then_branch = squeezed () => (float[8] a) { a = Squeeze(x, zero) },
            else_branch = kept () => (float[batch, 8] b) { b = Identity(x) }>
          y = Softmax<axis = 1>(rows) }""",
        one=ints(1),
        zero=ints(0),
    )
    assert main_of(post_infer(client, graph))["suggested"] == ["batch >= 2"]
    assert post_infer(client, graph, assume=["batch >= 2"], strict=True).status == 200


# ---- Sequences of a symbolic length ----


@pytest.mark.parametrize(
    ("split", "position", "shape", "suggested", "expected"),
    [
        ("SplitToSequence<keepdims = 0>(x)", 2, [3], ["n >= 3"], lambda x: x[2]),
        ("SplitToSequence(x)", -1, [1, 3], [], lambda x: x[-1:]),
        ("SplitToSequence(x, two)", 2, ["min(n - 4, 2)", 3], ["n >= 5"], lambda x: x[4:6]),
    ],
)
def test_a_piece_needs_no_sequence(client, split, position, shape, suggested, expected):
    graph = model(
        f"""(float[n, 3] x) => (piece, length) {{
          pieces = {split}
          piece = SequenceAt(pieces, position)
          length = SequenceLength(pieces) }}""",
        position=np.int64(position),
        two=np.int64(2),
    )
    assert main_of(post_infer(client, graph))["suggested"] == suggested
    proved = post_infer(client, graph, assume=suggested, strict=True)
    assert (proved.status, main_of(proved)["return"]["fields"][0]["shape"]) == (200, shape)
    x = np.arange(15, dtype=np.float32).reshape(5, 3)
    piece, length = run(client, graph, x=x)
    assert np.array_equal(piece, expected(x)) and length == (3 if "two" in split else 5)
    assert post_run(client, graph, {"x": x[:2]}).status == (422 if suggested else 200)
