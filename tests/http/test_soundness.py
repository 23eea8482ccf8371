"""If a strict check passes, no run within `assumed` fails on a shape: on random programs."""

import itertools
import random

import numpy as np
import pytest
from tensors import encode

FUNCTIONS = {"select": lambda condition, a, b: a if condition else b}
ASSUMPTIONS = [
    *("n >= 0", "m >= 0", "n >= 2", "m >= 2", "n == m", "m == 1", "n <= 3"),
    *("n % 2 == 0", "m % 2 == 0", "n + m >= 5", "m == 2", "n >= 0 and n <= 1"),
]
EXTENTS = ["n", "m", "1", "2", "n - 1", "n + 1", "n * m", "n // 2", "n // m", "4 // n", "m - 2"]

# Each is an expression in earlier values `a` and `b`, and the extents `p` and `q`.
PLAIN = [
    "nn.relu({a})",
    "add({a}, {b})",
    "add({a}, {a})",
    "matmul({a}, permute_dims({b}))",
    "permute_dims({a})",
    "concat(({a}, {b}), axis=0)",
    "reshape({a}, shape[-1, {p}])",
    "reshape({a}, shape[{p}, {q}])",
    "zeros(shape[{p}, {q}], dtype=float32)",
    "broadcast_to({a}, shape[{p}, {q}])",
    "sum({a}, axis=1, keepdims=true)",
    "max({a}, axis=0, keepdims=true)",
    "strided_slice({a}, [0], [1], [prim({p})])",
    "take({a}, arange(prim({p})), axis=1)",
    "match_cast({a}, float32[{p}, {q}])",
    "@helper({a})",
    "@paired({a}, {b})",
]
# These hide a rank or an extent from inference.
OPEN = [
    "squeeze({a})",
    "squeeze({a}, axis=[0])",
    "expand_dims(unique({a}), axis=[0])",
    "astype(nonzero({a}), dtype=float32)",
    "match_cast({a}, float32[?, ?])",
    "@unranked({a})",
    "invoke_pure_closure(make_closure(@paired, ({b},)), ({a},))",
    "reshape({a}, tensor_to_shape(sizes))",
    "hidden",
]
CONDITIONS = ["flag", "less(size({a}), 3)", "equal(size({a}), size({b}))"]
CALLEES = """
fn helper(v: float32[r, c]) { return reshape(v, shape[c, r]) }
fn paired(v: float32[r, c], w: float32[r, k]) { return concat((v, w), axis=1) }
fn unranked(v: float32[...]) { return v }
"""


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()

    def fill(self, template, names):
        pick = self.random.choice
        return template.format(a=pick(names[-2:]), b=pick(names), p=pick(EXTENTS), q=pick(EXTENTS))

    def block(self, names, depth):
        """Its bindings, and the name of the last."""
        names, lines = list(names), []
        for _ in range(self.random.randint(1, 2)):
            name = f"v{next(self.numbers)}"
            lines.append(f"{name} = {self.expression(names, depth)}")
            names.append(name)
        return "\n".join(lines), names[-1]

    def branch(self, names, depth):
        sides = ["{{ {}\nreturn {} }}".format(*self.block(names, depth + 1)) for _ in range(2)]
        return f"if {self.fill(self.random.choice(CONDITIONS), names)} {sides[0]} else {sides[1]}"

    def loop(self, names, depth):
        number = next(self.numbers)
        body, last = self.block([*names, f"c{number}"], depth + 1)
        header = f"loop (i{number}, c{number} = {self.random.choice(names)}) limit 3"
        if self.random.random() < 0.5:
            return f"({header} {{ {body}\nreturn (true, {last}) }})[0]"
        return f"sum(({header} {{ {body}\nreturn (true, {last}, {last}) }})[1], axis=0)"

    def expression(self, names, depth):
        chance = self.random.random()
        if depth < 2 and chance < 0.25:
            return self.branch(names, depth) if chance < 0.13 else self.loop(names, depth)
        return self.fill(self.random.choice(OPEN if chance > 0.85 else PLAIN), names)

    def program(self):
        body, last = self.block(["x", "y"], 0)
        params = "x: float32[n, m], y: float32[m, 2], hidden: float32[...], sizes: int64[2]"
        return f"fn main({params}, flag: bool[]) {{\n{body}\nreturn {last} }}{CALLEES}"


def inputs_for(n, m, rng):
    return {
        "x": encode(rng.integers(0, 3, (n, m)).astype(np.float32)),
        "y": encode(rng.integers(0, 3, (m, 2)).astype(np.float32)),
        "hidden": encode(np.ones((2,) * rng.integers(0, 4), np.float32)),
        "sizes": encode(rng.integers(1, 3, 2)),
        "flag": bool(rng.integers(0, 2)),
    }


def holds(conditions, sizes):
    return all(eval(condition, FUNCTIONS, sizes) for condition in conditions)


@pytest.mark.parametrize("first_seed", range(0, 2000, 500))
def test_no_run_fails_after_a_strict_check(client, first_seed):
    passed = unchecked = 0
    for seed in range(first_seed, first_seed + 500):
        writer, rng = Writer(seed), np.random.default_rng(seed)
        program = writer.program()
        assume = writer.random.sample(ASSUMPTIONS, writer.random.randint(0, 3))
        check = client.post("/v1/infer", {"module": program, "assume": assume, "strict": True})
        assert check.status in (200, 422), (seed, check.text)
        unchecked += any(d["code"] == "unchecked" for d in check.json["diagnostics"])
        if check.status != 200:
            continue
        passed += 1
        for n, m in itertools.product(range(5), range(4)):
            if holds(check.json["assumed"], {"n": n, "m": m}):
                reply = client.post("/v1/run", {"module": program, "inputs": inputs_for(n, m, rng)})
                assert reply.status == 200, (seed, program, assume, n, m, reply.text)
    assert passed > 50 and unchecked > 50


# ---- Loop-level functions ----

BOUNDS = ["n", "m", "n", "m", "2", "n - 1", "m + 1", "n // 2", "min(n, m)", "{i}", "{i} + 1"]
INDICES = [
    *["{i}"] * 6,
    *("0", "{i} + 1", "{i} - 1", "n - 1 - {i}", "{i} + {j}", "{i} // 2", "2 * {i}", "{i} % m"),
    *("{i} * m + {j}", "min({i}, n - 1)", "max({i} - 1, 0)", "{i} // m", "int8({i} * 100)", "at"),
    *("int64(int32({i}))", "divide({i} - 1, 2)", "{i} * {j}", "select({i} < n, {i}, 0)"),
    *("int64(a[0])", "min(max(int64(a[0]), 0), n - 1)"),
]
GUARDS = ["{i} < n", "{i} < m", "{i} >= 1", "{i} == 0", "n > 2", "a[0] > 0", "{i} < n and {j} < m"]


class LoopWriter:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def fill(self, templates, counters):
        pick = self.random.choice
        return pick(templates).format(i=pick(counters), j=pick(counters))

    def element(self, counters):
        index = [self.fill(INDICES, counters) for _ in range(2)]
        return self.random.choice(["a[{}]", "b[{}, {}]", "t[{}]"]).format(*index)

    def statement(self, counters):
        chance = self.random.random()
        if len(counters) == 1 or (len(counters) < 4 and chance < 0.3):
            name = f"i{len(counters)}"
            return {
                "for": name,
                "from": self.random.choice([0, 0, 0, 1]),
                "to": self.fill(BOUNDS, counters),
                "step": self.random.choice([1, 1, 1, 2]),
                "body": self.block([*counters, name]),
            }
        if chance < 0.45:
            jump = self.random.choice([{"break": True}, {"set": "at", "value": "at + 1"}])
            inner = [jump] if chance > 0.41 else [self.statement(counters)]
            return {"if": self.fill(GUARDS, counters), "then": inner}
        value = self.element(counters[1:])
        if chance > 0.85:
            value = f"select({self.fill(GUARDS, counters)}, {value}, 0)"
        return {"set": "out[]", "value": value}

    def block(self, counters):
        return [self.statement(counters) for _ in range(self.random.choice([1, 1, 2]))]

    def module(self):
        scratch = {"alloc": "t", "dtype": "float32", "shape": [self.fill(BOUNDS, ["n"])]}
        body = [scratch, {"let": "at", "value": 0}, *self.block(["0"])]
        params = {"a": "float32[n]", "b": "float32[n, m]", "out": "float32[]"}
        loops = [{"name": name, "struct_info": info} for name, info in params.items()]
        args = [{"global": "f"}, ["a", "b"]]
        result = {"op": "call_tir", "args": args, "sinfo_args": ["float32[]"]}
        return {
            "functions": {
                "f": {"kind": "loops", "params": loops, "body": body},
                "main": {"params": loops[:2], "return": result},
            }
        }


def run_loops(client, module, n, m, fill):
    arrays = {"a": np.full(n, fill, np.float32), "b": np.ones((n, m), np.float32)}
    inputs = {name: encode(array) for name, array in arrays.items()}
    return client.post("/v1/run", {"module": module, "inputs": inputs})


def test_verdicts_on_loop_level_functions_are_true(client):
    passed = refuted = unchecked = 0
    for seed in range(600):
        writer = LoopWriter(seed)
        module = writer.module()
        assume = writer.random.sample(ASSUMPTIONS, writer.random.randint(0, 2))
        check = client.post("/v1/infer", {"module": module, "assume": assume, "strict": True})
        assert check.status in (200, 422), (seed, check.text)
        unchecked += any(d["code"] == "unchecked" for d in check.json["diagnostics"])
        passed += check.status == 200
        for n, m in itertools.product(range(5), range(4)) if check.status == 200 else ():
            if holds(check.json["assumed"], {"n": n, "m": m}):
                reply = run_loops(client, module, n, m, fill=(n + m) % 2 * 7)
                assert reply.status == 200, (seed, module, assume, n, m, reply.text)
        for requirement in check.json["functions"]["main"].get("requires", []):
            if requirement["status"] == "refuted":
                refuted += 1
                sizes = {"n": 2, "m": 2} | requirement["counterexample"]
                reply = run_loops(client, module, sizes["n"], sizes["m"], fill=0)
                assert reply.status == 422, (seed, module, requirement)
    assert min(passed, refuted, unchecked) > 50, (passed, refuted, unchecked)
