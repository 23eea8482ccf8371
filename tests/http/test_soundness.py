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
