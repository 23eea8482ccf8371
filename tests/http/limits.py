"""The values in include/relax/limits.h, and the check that each of them gets."""

import math
import re

from harness import ROOT

HEADER = (ROOT / "include/relax/limits.h").read_text()
DEFINITIONS = dict(re.findall(r"^#define (RX_(?:MAX|MIN|DEFAULT)_\w+) (.*)$", HEADER, re.MULTILINE))
UNITS = {"RX_MIB": 1 << 20, "RX_GIB": 1 << 30}


def limit(name):
    factors = re.findall(r"\b(?:\d+|RX_\w+)", DEFINITIONS[name])
    return math.prod(UNITS.get(factor) or int(factor) for factor in factors)


def assert_boundary(name, ask, status=422):
    """`ask(amount)` gives the reply to a request that has that much of what `name` limits."""
    most = limit(name)
    ask(most).ok()
    assert str(most) in ask(most + 1).error(status)["message"]
