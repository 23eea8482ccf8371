"""The fixed limits of include/relax/limits.h, each at its value and one past it."""

import re

import pytest
from harness import ROOT
from samples import module, run_of

HEADER = (ROOT / "include/relax/limits.h").read_text()


def limit(name):
    return int(re.search(rf"#define RX_MAX_{name} (\d+)\n", HEADER)[1])


def of_rank(rank):
    return module({"dtype": "float32", "shape": [1] * rank}, [], "x")


def nested_tuples(depth):
    body = [{"let": f"t{i + 1}", "tuple": [f"t{i}" if i else "x"]} for i in range(depth)]
    return module("float32[]", body, "x")


def nested_dimension(depth):
    return module("float32[n]", [], {"shape": ["(" * depth + "n" + ")" * depth]})


def wide_tuple(size):
    """The tuple itself counts as one."""
    return module("float32[]", [{"let": "t", "tuple": ["x"] * (size - 1)}], "x")


def sum_of_products(factor_counts):
    """Each term has a symbol of its own, and shares the others."""
    terms = [[f"a{i}", *(f"b{j}" for j in range(n - 1))] for i, n in enumerate(factor_counts)]
    names = sorted({name for term in terms for name in term})
    params = [{"name": name, "struct_info": {"kind": "prim", "dtype": "int64"}} for name in names]
    dimension = "+".join("*".join(term) for term in terms)
    return {"functions": {"main": {"params": params, "return": {"shape": [dimension]}}}}


def long_sum(terms):
    return sum_of_products([1] * terms)


def large_dimension(size):
    """The sum, each product and each symbol count as one."""
    whole, rest = divmod(size - 4, 32)
    return sum_of_products([31] * whole + [rest + 2])


@pytest.mark.parametrize(
    ("name", "build"),
    [
        ("RANK", of_rank),
        ("NESTING", nested_tuples),
        ("NESTING", nested_dimension),
        ("TERMS", long_sum),
        ("DIM_SIZE", large_dimension),
        ("TYPE_SIZE", wide_tuple),
    ],
)
def test_modules(client, name, build):
    client.post("/v1/infer", build(limit(name))).ok()
    error = client.post("/v1/infer", build(limit(name) + 1)).error(422)
    assert str(limit(name)) in error["message"]


def test_json_depth(client):
    def error_at(depth):
        body = b'{"unknown":' * depth + b"0" + b"}" * depth
        return client.post("/v1/infer", body).error(400)

    assert error_at(limit("JSON_DEPTH"))["code"] != "invalid-json"
    assert str(limit("JSON_DEPTH")) in error_at(limit("JSON_DEPTH") + 1)["message"]


def test_call_depth(client):
    def calls(depth):
        """The entry and its `depth` - 1 recursions, each but the last in a branch."""
        again = {"call": {"global": "main"}, "args": [{"op": "subtract", "args": ["x", 1]}]}
        more = {"op": "greater", "args": ["x", 1]}
        step = {"let": "y", "if": more, "then": {"return": again}, "else": {"return": "x"}}
        program = module("int64[]", [step], "y")
        program["functions"]["main"]["return_struct_info"] = "int64[]"
        return {"module": program, "inputs": {"x": depth}}

    most = limit("CALL_DEPTH") // 2  # a call and its branch are a level each
    assert client.post("/v1/run", calls(most)).ok()["result"]["data"] == [1]
    error = client.post("/v1/run", calls(most + 1)).error(422, "limit-exceeded")
    assert str(limit("CALL_DEPTH")) in error["message"]


def test_diagnostics(client):
    def reply_to(errors):
        body = [{"let": f"y{i}", "var": f"undefined{i}"} for i in range(errors)]
        return client.post("/v1/run", run_of(module("float32[1]", body, "x"))).json

    most = limit("DIAGNOSTICS") + 1  # a last place is kept for an error
    assert "diagnostics_left_out" not in reply_to(most)
    past = reply_to(most + 1)
    assert (len(past["diagnostics"]), past["diagnostics_left_out"]) == (most, 1)
