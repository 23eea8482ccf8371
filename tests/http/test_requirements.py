"""`assume`, `expect`, `strict`, and what a reply says that a model needs and costs."""

import pytest
from tensors import infer, run

POSITIONS = """
fn main(x: float32[batch, seq, 8], table: float32[512, 8]) {
  rows = take(table, arange(seq), axis=0)
  first = add(x, rows)
  second = add(first, take(table, arange(seq), axis=0))
  return second
}"""

DECODER = """
fn main(x: float32[seq, 8], cache: float32[past, 8], table: float32[1024, 8]) {
  rows = take(table, arange(prim(past), prim(past + seq)), axis=0)
  return concat((cache, add(x, rows)))
}"""


def check(client, program, *assume, **options):
    return client.post("/v1/infer", {"module": program, "assume": list(assume), **options})


def requires(reply, function="main"):
    listed = reply.json["functions"][function]["requires"]
    return [(r["condition"], r["status"], r.get("counterexample")) for r in listed]


def test_a_requirement_is_listed_once_with_its_counterexample(client):
    reply = check(client, POSITIONS)
    assert requires(reply) == [("seq <= 512", "refuted", {"seq": 513})]
    (warning,) = reply.ok()["diagnostics"]
    assert (warning["severity"], warning["binding"]) == ("warning", "rows")
    assert reply.json["assumed"] == ["batch >= 1", "seq >= 1"]


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("n <= 4", "`n <= 4` must hold, but it fails for n = 5"),
        ("2 * n < 10", "`2 * n < 10` must hold; that needs `n <= 4`, which fails for n = 5"),
    ],
)
def test_a_condition_is_restated_only_in_a_simpler_form(client, condition, message):
    reply = check(client, f"fn main(x: float32[n]) {{ require({condition}); return x }}")
    assert [d["message"] for d in reply.ok()["diagnostics"]] == [message]


def test_strict_and_assumptions_make_errors(client):
    check(client, POSITIONS, strict=True).error(422, "requirement-refuted")
    check(client, POSITIONS, strict=True, allow=["requirement-refuted"]).ok()
    check(client, POSITIONS, "seq <= 513").error(422, "requirement-refuted")
    check(client, POSITIONS, "seq > 512").error(422, "index-out-of-range")
    assert requires(check(client, POSITIONS, "1 <= seq <= 512", strict=True)) == []
    client.post("/v1/infer?strict=true&assume=seq%3C%3D512&assume=batch%3D%3D2", POSITIONS).ok()


def test_a_symbol_may_be_zero_once_it_is_compared_with_zero(client):
    check(client, DECODER, "0 <= past", "past + seq <= 1024", strict=True).ok()
    assert requires(check(client, DECODER))[0][2] == {"seq": 1, "past": 1024}
    window = "fn main(x: float32[n]) { return argmax(x) }"
    check(client, window, "n <= 9", strict=True).ok()
    assert requires(check(client, window, "0 <= n <= 9")) == [("n >= 1", "refuted", {"n": 0})]


def test_only_the_strongest_divisibility_is_listed(client):
    lines = ["fn main(x0: float32[1, 1, h]) {"]
    lines += [f"x{i + 1} = nn.max_pool1d(x{i}, pool_size=2, strides=2)" for i in range(5)]
    lines += [
        f"y{i} = concat((x{i}, repeat(x{i + 1}, repeats=2, axis=2)), axis=1)" for i in range(5)
    ]
    program = "\n".join([*lines, "return x5 }"])
    ((condition, _, example),) = requires(check(client, program, "h >= 32"))
    assert condition == "h % 32 == 0" and example["h"] % 32
    check(client, program, "h % 64 == 0", strict=True).ok()


@pytest.mark.parametrize(
    ("target", "condition"),
    [
        ("h // 16, 16, w // 16, 16, k", "h % 16 == 0 and w % 16 == 0"),
        ("h, k, k, w // k", "w % k == 0"),
    ],
)
def test_a_requirement_reads_as_divisibility(client, target, condition):
    program = f"fn main(x: float32[h, w, k]) {{ return reshape(x, shape[{target}]) }}"
    assert [found for found, _, _ in requires(check(client, program))] == [condition]


def test_a_long_chain_of_windows_gives_one_requirement(client):
    lines = [f"x{i + 1} = nn.max_pool1d(x{i}, pool_size=3)" for i in range(100)]
    program = "\n".join(["fn main(x0: float32[1, 1, h]) {", *lines, "return x100 }"])
    assert [found for found, _, _ in requires(check(client, program))] == ["h >= 201"]


@pytest.mark.parametrize(
    "assume",
    [["seq < 1"], ["seq % 2 == 0", "seq % 4 == 1"], ["seq > batch", "batch > seq"], ["1 == 2"]],
)
def test_contradictory_assumptions_prove_nothing(client, assume):
    check(client, POSITIONS, *assume).error(422, "contradictory-assumptions")


def test_an_assumption_names_symbols_of_the_module(client):
    error = check(client, POSITIONS, "seq > 1", "sqe < 9").error(422, "unknown-symbol")
    assert error["path"] == "/assume/1" and "`seq`" in error["hint"]
    assert error["message"] == "the symbol `sqe` in `assume` is not one of the function's"


def test_what_is_too_hard_stays_unproved(client):
    program = (
        "fn main(x: float32[a, b, c]) { require(a * a * a + b * b * b != c * c * c) return x }"
    )
    assert [status for _, status, _ in requires(check(client, program))] == ["unproved"]
    check(client, program, "a >= 1").ok()
    check(client, program, strict=True).error(422, "requirement-unproved")


def test_a_branch_assumes_its_condition(client):
    program = """
    fn main(x: float32[n], table: float32[8]) {{
      y = if less_equal(size(x), {limit}) {{ return take(table, arange(n)) }} else {{ return x }}
      return add(x, y)
    }}"""
    check(client, program.format(limit=8), strict=True).ok()
    assert requires(check(client, program.format(limit=20)))[0][2] == {"n": 9}


def test_a_callee_is_judged_at_each_call(client):
    program = """
    fn pairs(x: float32[k]) { return reshape(x, [-1, 2]) }
    fn main(x: float32[n]) { even = @pairs(concat((x, x))) any = @pairs(x) return even }"""
    reply = check(client, program)
    assert requires(reply, "pairs") == [("k % 2 == 0", "refuted", {"k": 1})]
    assert [d["binding"] for d in reply.ok()["diagnostics"]] == ["any"]
    check(client, program, "n % 2 == 0", strict=True).ok()


def test_an_assumption_does_not_cover_a_recursive_call(client):
    program = """
    fn main(x: float32[n], c: bool[]) -> float32[] {
      require(n <= 4)
      y = if c { return @main(concat((x, x)), logical_not(c)) } else { return sum(x) }
      return y
    }"""
    assert requires(check(client, program, "n <= 4")) == [("n <= 4", "unproved", None)]


def test_a_cast_symbol_stands_for_what_it_was_cast_from(client):
    program = """
    fn main(x: float32[n]) {
      y = match_cast(concat((x, x)), float32[k])
      return reshape(y, [-1, 4])
    }"""
    assert requires(check(client, program)) == [("n % 2 == 0", "refuted", {"n": 1})]


def test_what_depends_on_contents_is_not_listed(client):
    program = """
    fn main(x: float32[n], ids: int64[m]) { return (take(x, ids), reshape(nonzero(x), [-1, 2])) }"""
    assert requires(check(client, program)) == []


def test_expect(client):
    right = {
        "return": "float32[batch, seq, 8]",
        "*s*": {"dtype": "float32"},
        "rows": "float32[?, 8]",
    }
    check(client, POSITIONS, expect=right).ok()
    for wrong in ("float32[batch, seq, 9]", "int8[batch, seq, 8]", "float32[seq, seq, 8]"):
        error = check(client, POSITIONS, expect={"first": wrong}).error(422, "expectation-failed")
        assert (error["path"], error["binding"]) == ("/expect/first", "first")
    check(
        client, POSITIONS, "batch == seq", "seq < 9", expect={"first": "float32[seq, seq, 8]"}
    ).ok()
    assert "`first`" in check(client, POSITIONS, expect={"frist": "int8[]"}).error(422)["hint"]
    check(client, POSITIONS, expect={"x": "float32[n, seq, 8]"}).error(422, "unknown-symbol")
    unranked = "fn main(x: float32[...]) { return x }"
    check(client, unranked, expect={"return": "float32[2]"}).error(422, "expectation-failed")


def test_stored_assumptions_hold_for_runs(client):
    program = "fn main(x: float32[n]) { return sum(x) }"
    stored = client.post("/v1/models", {"module": program, "assume": ["n <= 2"]}).json["id"]
    client.post("/v1/run", {"model": stored, "inputs": {"x": [1, 2]}}).ok()
    reply = client.post("/v1/run", {"model": stored, "inputs": {"x": [1, 2, 3]}})
    assert "n = 3" in reply.error(422, "assumption-violated")["message"]


def test_a_run_checks_its_own_sizes_and_allows_zero(client):
    program = "fn main(x: float32[n], y: float32[m]) { z = add(x, y) return z }"
    assert infer(client, program)["return"]["shape"] == ["select(n == 1, m, n)"]
    assert run(client, program, {"x": [1], "y": []}).shape == (0,)
    reply = client.post("/v1/run", {"module": program, "inputs": {"x": [1, 2], "y": [1, 2, 3]}})
    assert "n = 2, m = 3" in reply.error(422, "broadcast-mismatch")["message"]


def test_cost(client):
    program = """
    fn main(x: float32[n, 64]) {
      h = matmul(x, const(float32[64, 256]))
      a = nn.relu(h)
      return sum(reshape(a, [-1]))
    }"""
    assert infer(client, program)["cost"] == {
        "parameters": 64 * 256,
        "flops": f"{2 * 64 * 256 + 256 + 256} * n",
        "peak_activation_bytes": f"{2 * 4 * 256} * n",
    }


@pytest.mark.parametrize(
    ("expression", "flops"),
    [
        ('einsum((x, w), subscripts="...ij,kjl->...ikl")', 2 * 4 * 5 * 4 * 3),
        ('einsum((x, w, w), subscripts="bij,kjl,kml->bim")', 2 * (2 * 4 * 5 * 4 * 3)),
        ('einsum((x,), subscripts="bij->b")', 4 * 5),
        ("nn.conv1d_transpose(x, w, strides=2)", 2 * 4 * 5 * 5 * 3),
        ("tile(nn.pad(flip(x, axis=1), pad_width=[0, 0, 1, 1, 0, 0]), repeats=[2])", 0),
    ],
)
def test_the_arithmetic_of_composed_operators(client, expression, flops):
    program = f"fn main(x: float32[n, 4, 5], w: float32[4, 5, 3]) {{ return {expression} }}"
    assert infer(client, program)["cost"]["flops"] == (f"{flops} * n" if flops else 0)
