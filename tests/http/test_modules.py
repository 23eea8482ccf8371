"""The module language: reading it, its errors, and that what is written can be read back."""

import json

import pytest
from samples import module

RECURSION = """
fn main(x: float32[n], count: int64[]) { return @repeat(x, count) }
fn repeat(x: float32[n], left: int64[]) -> float32[n] {
  y = if greater(left, 0) { return @repeat(multiply(x, 2), subtract(left, 1)) } else { return x }
  return y
}"""
GROWING_LOOP = """
fn main(x: float32[1]) {
  out = loop (i, all = x) limit 3 {
    longer = concat([all, all])
    return (true, longer, sum(longer))
  }
  return (flatten(out[0]), out[1])
}"""
LOOP_ON_A_CONDITION = """
fn main(x: float32[]) {
  out = loop (i, value = x) while less(x, 100) {
    next = multiply(value, 3)
    return (less(next, 100), next)
  }
  return out[0]
}"""
CAST = """
fn main(x: float32[...]) {
  y: float32[a, b] = match_cast(x)
  require(a <= b)
  return reshape(y, [a * b])
}"""
SIGNED_PRIM = """
fn main(x: prim[int64]) {
  `twice x` = multiply(x, 2)
  return shape[max(x, -x), 1]
}"""
VALUES_OF_A_TENSOR = """
fn main(x: int64[2]) { return reshape(const(int32[4], [1, 2, 3, 4]), tensor_to_shape(x)) }"""
NON_FINITE = "fn main(x: float64[2]) { return where(less(x, 0), -Infinity, add(x, [0.1, NaN])) }"

PROGRAMS = [
    (RECURSION, [[1, 2], 3], [8, 16]),
    (GROWING_LOOP, [[1.5]], [[1.5] * 8, [3, 6, 12]]),
    (LOOP_ON_A_CONDITION, [2], [162]),
    (CAST, [[[1, 2, 3], [4, 5, 6]]], [1, 2, 3, 4, 5, 6]),
    (SIGNED_PRIM, [-7], [7, 1]),
    (VALUES_OF_A_TENSOR, [[4, 1]], [1, 2, 3, 4]),
    (NON_FINITE, [[-1, 0.2]], ["-Infinity", "NaN"]),
]
AS_TEXT = {"Accept": "text/plain"}


def plain(value):
    if value["kind"] == "tuple":
        return [plain(field) for field in value["fields"]]
    return value["data" if value["kind"] == "tensor" else "values"]


def run(client, program, inputs):
    return plain(client.post("/v1/run", {"module": program, "inputs": inputs}).ok()["result"])


def errors(client, program):
    reply = client.post("/v1/infer", program)
    assert reply.status == 422, reply.text
    return [d for d in reply.json["diagnostics"] if d["severity"] == "error"]


@pytest.mark.parametrize(("program", "inputs", "expected"), PROGRAMS, ids=range(len(PROGRAMS)))
def test_every_written_form_runs_the_same(client, program, inputs, expected):
    assert run(client, program, inputs) == expected
    for route in ("/v1/infer", "/v1/legalize"):
        assert run(client, client.post(route, program, AS_TEXT).text, inputs) == expected
    for _ in range(2):
        program = client.post("/v1/legalize", program).ok()["module"]
        assert run(client, program, inputs) == expected


def test_one_step_of_size(client):
    size = module("float32[n, 3]", [{"let": "y", "op": "size", "args": ["x"]}], "y")
    reply = client.post("/v1/legalize", {"module": size, "steps": 1}).ok()
    inner = {"op": "shape_to_tensor", "args": [{"op": "shape_of", "args": ["x"]}]}
    assert reply["module"]["functions"]["main"]["body"] == [
        {"let": "y", "op": "prod", "args": [inner]}
    ]


@pytest.mark.parametrize(
    ("param", "call", "dtype", "shape"),
    [
        ("float16[n]", "add(1, x)", "float16", ["n"]),
        ("uint8[n, 1]", "add(x, [1, 255])", "uint8", ["n", 2]),
        ("float32[n, 4]", "take(x, [0, 2.0], axis=1)", "float32", ["n", 2]),
        ("bool[n]", "where(x, 1, 0.5)", "float32", ["n"]),
        ("int32[n]", "concat([x, [7]])", "int32", ["n + 1"]),
        ("float32[n, 6]", "reshape(x, [n * 2, 3])", "float32", ["2 * n", 3]),
        ("float32[n]", "full([n], 0.1, dtype=float64)", "float64", ["n"]),
        ("float32[8]", "strided_slice(x, [0], [1], [5], null)", "float32", [4]),
    ],
)
def test_bare_literals_become_what_the_operator_takes(client, param, call, dtype, shape):
    reply = client.post("/v1/infer", f"fn main(x: {param}) {{ return {call} }}").ok()
    result = reply["functions"]["main"]["return"]
    assert (result["dtype"], result["shape"]) == (dtype, shape)


def test_independent_errors_and_no_follow_on(client):
    params = [
        {"name": "x", "struct_info": "float32[n, 4]"},
        {"name": "w", "struct_info": "flaot32[k]"},
    ]
    body = [
        {"let": "a", "op": "nn.rleu", "args": ["x"]},
        {"let": "b", "op": "exp", "args": ["a"]},
        {"let": "c", "op": "reshape", "args": ["x", ["k", -1]]},
        {"let": "d", "op": "add", "args": ["xx", "later"]},
        {"let": "later", "op": "exp", "args": ["x"]},
        {"let": "e", "if": "b", "then": {"return": "f"}, "else": {"return": {"global": "mian"}}},
        {"let": "later", "op": "exp", "arg": ["x"]},
    ]
    program = {"functions": {"main": {"params": params, "body": body, "return": "e"}}}
    found = [
        (d["code"], d["path"].removeprefix("/functions/main")) for d in errors(client, program)
    ]
    assert found == [
        ("unknown-dtype", "/params/1/struct_info"),
        ("unknown-operator", "/body/0/op"),
        ("unknown-variable", "/body/3/args/0"),
        ("unknown-variable", "/body/3/args/1"),
        ("unknown-variable", "/body/5/then/return"),
        ("unknown-function", "/body/5/else/return/global"),
        ("unknown-key", "/body/6/arg"),
        ("duplicate-name", "/body/6/let"),
    ]
    inferred = client.post("/v1/infer", program).json["functions"]["main"]["bindings"]
    assert [binding["name"] for binding in inferred] == ["later"]


@pytest.mark.parametrize(
    ("program", "code", "words"),
    [
        ("fn main(x: int8[1]) { return @main(x) }", "missing-annotation", "return_struct_info"),
        ("fn main(x: int8[1]) { return add(x, 300) }", "invalid-value", "out of the range of int8"),
        ("fn main(x: int8[1]) { return add(x, 0.5) }", "invalid-value", "not an integer"),
        ("fn main(x: int8[-1]) { return x }", "invalid-dimension", "write a symbol"),
        ("fn main(x: int8[n,\u00a02]) { return x }".encode(), "invalid-dimension", "non-breaking"),
        (module("int8[]", [{"var": "x"}], "y"), "invalid-module", "`let`"),
        ("fn main(x: int8[n]) { return n }", "unknown-variable", "prim"),
        ("fn main(x: int8[n]) { require(m > 1) return x }", "unknown-symbol", "`m`"),
        ("fn main(x: int8[2]) { y: int8[3] = x return y }", "shape-mismatch", "int8[3]"),
        (
            "fn main(x: bool[]) { y = if x { z = x return z } else { return x } return z }",
            "unknown-variable",
            "local to a branch",
        ),
    ],
)
def test_errors_name_their_cause(client, program, code, words):
    (error,) = errors(client, program)
    assert error["code"] == code
    assert words in error["message"] + error.get("hint", "")


def test_a_long_chain_of_callees_meets_a_limit(client):
    chain = [f"fn f{i}(x: int8[]) {{ return @f{i + 1}(x) }}" for i in range(2000)]
    found = errors(client, "\n".join([*chain, "fn f2000(x: int8[]) { return x }"]))
    assert {error["code"] for error in found} == {"limit-exceeded"}


def test_names_and_absent_weights_survive_writing(client):
    name = 'a/~"`\\ \u00e9\n'
    weight = {"dtype": "float32", "shape": [40], "absent": True}
    body = [{"let": name, "const": weight}, {"let": "%0", "op": "size", "args": [name]}]
    program = module("float32[40]", body, {"tuple": [{"op": "add", "args": ["x", name]}, "%0"]})
    program["functions"]["main"]["outputs"] = ["sum", "count"]
    for source in (program, client.post("/v1/infer", program, AS_TEXT).body):
        written = client.post("/v1/legalize", source).ok()["module"]["functions"]["main"]
        assert written["body"][0] == body[0]
        assert written["outputs"] == ["sum", "count"]


def test_text_quotes_the_line_with_a_caret(client):
    program = module("float32[n]", [{"let": "\u00e9", "op": "exp", "args": ["xx"]}], "x")
    text = json.dumps(program, ensure_ascii=False).replace('"body"', '\r\n"body"')
    assert client.post("/v1/infer", text.encode(), AS_TEXT).text.endswith(
        "error[unknown-variable]: unknown variable `xx`\n"
        " --> 2:45 /functions/main/body/0/args/0 in `\u00e9` of `main`\n"
        "  |\n"
        '2 | "body": [{"let": "\u00e9", "op": "exp", "args": ["xx"]}], "return": "x"}}}\n'
        "  |                                             ^\n"
        "  = hint: did you mean `x`?\n"
    )


def test_a_printed_program_has_its_own_positions(client):
    (error,) = errors(
        client, "fn main(x: float32[n]) {\n  y = add(exp(x), (x, z)[1])\n  return y }"
    )
    assert (error["line"], error["column"]) == (2, 23)
    error = client.post("/v1/infer", "fn main(x: float32[n]) {\n y = exp(x }").error(400)
    assert (error["code"], error["line"], error["column"]) == ("invalid-syntax", 2, 12)


def test_graph(client):
    program = 'fn main(x: float32[n]) { `y"` = exp(x) return `y"` }'
    reply = client.post("/v1/infer", program, {"Accept": "text/vnd.graphviz"})
    assert reply.headers["Content-Type"].startswith("text/vnd.graphviz")
    assert 'n4 [label="exp\\ny\\""];' in reply.text
    assert 'n2 -> n4 [label=" float32[n]"];' in reply.text


def test_a_graph_draws_a_loop_level_function_as_one_box(client):
    program = """fn fill(out: int8[1]) loops [
      {"let": "v", "value": 3}, {"set": "out[0]", "value": "v"}]"""
    reply = client.post("/v1/infer?format=dot", program)
    assert reply.status == 200
    assert reply.text.count("[label=") == 3
    assert 'n3 [label="loops"];' in reply.text
    assert 'n2 -> n3 [label=" int8[1]"];' in reply.text


def test_a_graph_cuts_long_labels_short(client):
    program = f"fn main(x: float32[n]) {{ t = ({'x, ' * 500}) return t }}"
    edge = client.post("/v1/infer?format=dot", program).text.splitlines()[-2]
    assert edge.endswith('float32[n], ..."];') and len(edge) < 200


@pytest.mark.parametrize("program", [GROWING_LOOP, RECURSION, CAST], ids=range(3))
def test_no_cut_of_a_program_is_our_fault(client, program):
    as_json = json.dumps(client.post("/v1/legalize", program).ok()["module"], separators=(",", ":"))
    for text, step in ((program, 1), (as_json, 7)):
        for at in range(0, len(text), step):
            assert client.post("/v1/infer", text[:at]).status == 400 or text is program
            assert client.post("/v1/infer", text[:at] + text[at + 1 :], AS_TEXT).status < 500


def test_a_reply_with_warnings_can_be_posted_back(client):
    text = client.post("/v1/legalize", "fn main(x: ?[...]) { return nn.relu(x) }", AS_TEXT).text
    assert "warning[" in text
    assert run(client, text, [[-1.5, 2]]) == [0, 2]


def test_a_value_nested_without_end_is_refused(client):
    program = "fn main() { return loop (i, t = ()) limit 1000 { return (true, (t, t)) } }"
    client.post("/v1/run", program).error(422, "limit-exceeded")


def test_a_loop_keeps_the_names_of_its_parameters(client):
    assert "loop (i, value = x)" in client.post("/v1/infer", LOOP_ON_A_CONDITION, AS_TEXT).text
