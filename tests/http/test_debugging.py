"""The envelope's options, and looking inside a run."""

import pytest

PROGRAM = """
fn main(x: float32[n]) {
  shifted = subtract(x, 1)
  logs = log(shifted)
  total = @summed(logs)
  return total
}
fn summed(x: float32[n]) {
  twice = multiply(x, 2)
  return sum(twice)
}"""


def run(client, values, query="", **options):
    return client.post(f"/v1/run{query}", {"module": PROGRAM, "inputs": [values], **options})


def test_watch_shows_what_fusion_would_remove(client):
    watched = run(client, [2, 2], watch=["x", "shifted", "summed.*"]).ok()["watched"]
    data = {name: value["data"] for name, value in watched.items()}
    assert data == {"x": [2, 2], "shifted": [1, 1], "summed.twice": [0, 0]}
    assert run(client, [2], watch="shiftd").error(422)["hint"] == "did you mean `shifted`?"


def test_trace_finds_the_first_nan(client):
    reply = run(client, [0, 1, 2, 5], "?trace").ok()
    assert (reply["first_nan"], reply["first_infinity"]) == ("logs", "logs")
    shifted, logs, *_, total = reply["trace"]
    assert [shifted[key] for key in ("shape", "min", "max", "mean")] == [[4], -1, 4, 1]
    assert (logs["nans"], logs["infinities"], logs["min"]) == (1, 1, 0)
    assert (total["name"], total["mean"]) == ("total", None)
    assert "first NaN: logs" in run(client, [0], "?trace&format=text").text


def test_a_failed_run_returns_what_it_got_to(client):
    program = "fn main(x: int32[n]) { less_one = subtract(x, 1) return floor_divide(x, less_one) }"
    reply = client.post("/v1/run?watch=less_one&trace=1", {"module": program, "inputs": [[1, 2]]})
    reply.error(422, "division-by-zero")
    assert reply.json["watched"]["less_one"]["data"] == [0, 1]
    assert [entry["name"] for entry in reply.json["trace"]] == ["less_one"]


def test_stop_at(client):
    reply = run(client, [3, 4], stop_at="shifted", trace=True).ok()
    assert (reply["stopped_at"], reply["result"]["data"]) == ("shifted", [2, 3])
    assert len(reply["trace"]) == 1


def test_first_divergence(client):
    expected = {"total": 9, "logs": [0, 0.01], "shifted": [1, 1]}
    found = run(client, [2, 2], compare=expected).ok()["first_divergence"]
    assert [found[key] for key in ("name", "index", "actual", "expected")] == ["logs", [1], 0, 0.01]
    assert (
        run(client, [2, 2], compare=expected, atol=0.1).ok()["first_divergence"]["name"] == "total"
    )
    assert run(client, [2, 2], compare={"total": 0}).ok()["first_divergence"] is None
    assert (
        "[3]" in run(client, [2], compare={"logs": [0, 0, 0]}).ok()["first_divergence"]["message"]
    )


def test_a_stored_model_is_compiled_for_each_set_of_options(client):
    request = {"model": client.post("/v1/models", PROGRAM).ok()["id"], "inputs": {"x": [2]}}
    for _ in range(2):
        assert "watched" not in client.post("/v1/run", request).ok()
        for name in ("logs", "shifted"):
            assert list(client.post(f"/v1/run?watch={name}", request).ok()["watched"]) == [name]
        narrowed = client.post("/v1/run?shapes=x:float32[2]", request)
        assert narrowed.error(422, "input-mismatch")["path"] == "/inputs/x"


def test_random_inputs(client):
    program = "fn main(x: float32[b, s], ids: int64[s + 1]) { return (reshape(x, [-1, 4]), ids) }"
    request = {"module": program, "inputs": "random", "assume": ["b == 3", "s >= 10", "s % 4 == 0"]}
    reply = client.post("/v1/run", request).ok()
    assert reply["symbols"] == {"b": 3, "s": 12}
    floats, ids = (field["data"] for field in reply["result"]["fields"])
    assert (len(set(floats)), len(ids), set(ids)) == (36, 13, {0, 1})
    assert -1 <= min(floats) < 0 < max(floats) < 1
    assert client.post("/v1/run", request).ok()["result"] == reply["result"]
    assert client.post("/v1/run?seed=1", request).ok()["result"] != reply["result"]
    unranked = "fn main(x: float32[...]) { return x }"
    assert "`shapes`" in client.post("/v1/run?inputs=random", unranked).error(422)["message"]


@pytest.mark.parametrize(("assume", "status"), [([], 200), (["s0 == 2"], 422)])
def test_random_inputs_for_thousands_of_linked_symbols(client, assume, status):
    """Where ones will not do, the search gives up on the requirements, and the run names one."""
    count = 2000
    params = ", ".join(f"p{i}: float32[s{i}]" for i in range(count))
    body = " ".join(f"v{i} = matmul(p{i - 1}, p{i})" for i in range(1, count))
    request = {"module": f"fn main({params}) {{ {body} return v1 }}", "inputs": "random"}
    reply = client.post("/v1/run", request | {"assume": assume})
    assert reply.status == status
    assert reply.json["symbols"] == {f"s{i}": 2 if assume and i == 0 else 1 for i in range(count)}


def test_random_inputs_for_requirements_that_no_search_meets(client):
    program = """fn main(x: int8[a, b, c, d], y: int8[e, f, g, h]) {
      require(a == e and b == f and c == g // 2 and d == h // 2 and g >= 2 and h >= 2)
      require(a * b * c * d == e * f * (h // 2) * (g // 4611686018427387904))
      return x
    }"""
    reply = client.post("/v1/run?inputs=random", program)
    reply.error(422, "assertion-failed")
    assert reply.json["symbols"] == dict.fromkeys("abcdefgh", 1)


def test_shapes_take_patterns(client):
    program = "fn main(k.0: int8[...], k.1: int8[...], k.2: int8[...]) { return k.0 }"
    request = {"module": program, "shapes": {"k.*": "int8[n]", "k.1": "int8[2]"}}
    params = client.post("/v1/infer", request).ok()["functions"]["main"]["params"]
    assert [param["struct_info"]["shape"] for param in params] == [["n"], [2], ["n"]]
    request["shapes"]["v.*"] = "int8[n]"
    assert client.post("/v1/infer", request).error(422)["path"] == "/shapes/v.*"


@pytest.mark.parametrize(
    ("query", "options", "status", "words"),
    [
        ("?thread=1", {}, 400, "did you mean `threads`"),
        ("?threads=many", {}, 400, "must be an integer"),
        ("?threads=1&threads=2", {}, 400, "two values"),
        ("", {"timeout_ms": 0}, 400, "at least 1"),
        ("", {"encoding": "hex"}, 400, "base64"),
        ("", {"model": "other"}, 400, "both"),
        ("", {"function": "sumed"}, 422, "did you mean `summed`"),
        ("", {"inputs": {"xx": [1]}}, 422, "did you mean `x`"),
        ("", {"inputs": [1, 2]}, 422, "takes 1"),
    ],
)
def test_wrong_options(client, query, options, status, words):
    reply = run(client, [1], query, **options)
    error = reply.error(status)
    assert words in error["message"] + error.get("hint", "")
    assert len(reply.json["diagnostics"]) == 1


def test_a_large_result_is_summarised(client):
    program = "fn main(x: int32[n]) { return reshape(x, [2, -1]) }"
    reply = client.post("/v1/run?format=text", {"module": program, "inputs": [list(range(2000))]})
    assert reply.text.startswith(
        "result: int32[2, 1000] =\n"
        "  [[   0,    1,    2, ...,  997,  998,  999],\n"
        "   [1000, 1001, 1002, ..., 1997, 1998, 1999]]\n"
    )


def test_lists_and_values_in_a_query(client):
    assert list(run(client, [2], "?watch=x,%20shifted").ok()["watched"]) == ["x", "shifted"]
    tensor = '{"dtype":"float32","data":[0]}'
    reply = run(client, [2], f"?compare=shifted:[1]&compare=logs:{tensor}&compare=total:%209").ok()
    assert (reply["compared"], reply["first_divergence"]["name"]) == (3, "total")
    assert "no divergence" not in run(client, [2], "?compare=shifted:wrong&format=text").text

    listed = client.post("/v1/transform", {"module": PROGRAM, "passes": ["fold", "fuse"]}).ok()
    for query in ("passes=fold,fuse", 'passes=fold&passes={"name":"fuse"}'):
        assert client.post(f"/v1/transform?{query}", PROGRAM).ok() == listed
