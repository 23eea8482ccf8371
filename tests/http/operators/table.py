"""The table of operator cases, which every cases_*.py file adds to.

    case("nn.softmax", [floats(2, 5)], lambda x: softmax(x, 0), axis=0)
    wrong("nn.softmax", [floats(2, 5)], "axis-out-of-range", "[-2, 1]", axis=2)

An array among the arguments becomes a parameter, also inside a list. Anything else goes into the
call as it is. The oracle gets the same arguments, with float32 widened to float64, and returns an
array or a tuple; a float64 result stands for the dtype under test. Keywords are the attributes.

test_operators.py runs each case with static shapes, symbolic ones, unknown ranks and constants,
after legalization, and in the other float dtypes. `skip` names those of "symbolic", "unranked",
"float16", "bfloat16" and "float64" that make no sense for it, and `looseness` scales the tolerance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

HALVES = ("float16", "bfloat16")
OTHER_FLOATS = (*HALVES, "float64")
SPECIALS = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.5, -2.5], np.float32)

_random = np.random.default_rng(0)


@dataclass
class Case:
    op: str
    args: list
    attrs: dict
    oracle: Callable
    skip: tuple
    looseness: float


@dataclass
class WrongCall:
    op: str
    args: list
    attrs: dict
    code: str
    phrase: str


CASES = []
WRONG_CALLS = []


def case(op, args, oracle, /, skip=(), looseness=1, **attrs):
    CASES.append(Case(op, args, attrs, oracle, skip, looseness))


def wrong(op, args, code, phrase="", /, **attrs):
    """Inference or the run must fail with `code`, and with `phrase` in the message or the hint."""
    WRONG_CALLS.append(WrongCall(op, args, attrs, code, phrase))


def floats(*shape, low=-2.0, high=2.0):
    return np.asarray(_random.uniform(low, high, shape), np.float32)


def ints(*shape, low=-9, high=9, dtype="int32"):
    """From `low` to `high`, both included."""
    return np.asarray(_random.integers(low, high + 1, shape), dtype)


def bools(*shape):
    return ints(*shape, low=0, high=1, dtype="bool")


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
    return weights / weights.sum(axis, keepdims=True)
