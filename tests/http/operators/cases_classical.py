"""The operators of classical models. Strings are in test_strings.py."""

import numpy as np
from table import OTHER_FLOATS, SPECIALS, case, floats, wrong


def positions(keys, x):
    def last(item):
        equal = (keys == item) | (np.isnan(keys) & np.isnan(item))
        return np.flatnonzero(equal)[-1] if equal.any() else len(keys)

    return np.array([last(item) for item in x.flat], np.int64).reshape(x.shape)


KEYS = np.array([7, -2, 7, 0], np.int32)
case("lookup", [KEYS, np.arange(-3, 9, dtype=np.int32).reshape(3, 4)], positions)
case("lookup", [KEYS, np.array([7, 1, 7], np.int32)], positions)
case("lookup", [SPECIALS[:4], SPECIALS], positions)
wrong("lookup", [KEYS, floats(2)], "dtype-mismatch")

# Odds that agree with these probabilities give them back, to the method's tolerance.
SHARES = np.array([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])
ODDS = np.stack([SHARES[:, i] / SHARES[:, [i, j]].sum(1) for i, j in ((0, 1), (0, 2), (1, 2))], 1)
case(
    "pairwise_coupling",
    [ODDS.astype(np.float32)],
    lambda _: SHARES,
    skip=("float64",),
    looseness=300,
    classes=3,
)
wrong("pairwise_coupling", [floats(1, 2)], "shape-mismatch", "each pair", classes=3)


def table(rows):
    return {"const": {"dtype": "int32", "data": rows}}


def stump(roots=(0,), branches=((2, -1, -2),), votes=((0, -1), (1, 0))):
    reals = [np.float32([0.25]), np.float32([3, 5])]
    return [floats(9, 2), table(roots), table(branches), reals[0], table(votes), reals[1]]


case(
    "tree_ensemble",
    stump(),
    lambda x, *_: np.where(x[:, 1:] <= 0.25, [3.0, 0], [3, 5]),
    skip=OTHER_FLOATS,
    targets=2,
)
for tables in (
    {"roots": [1]},
    {"branches": [[0, 0, -1]]},
    {"branches": [[0, -1, -3]]},
    {"branches": [[-1, -1, -2]]},
    {"votes": [[2, -1], [0, -1]]},
    {"votes": [[0, 1], [0, -1]]},
):
    wrong("tree_ensemble", stump(**tables), "index-out-of-range", "outside", targets=2)
wrong("tree_ensemble", stump(branches=[[4, -1, -2]]), "shape-mismatch", "3 features", targets=2)
wrong("tree_ensemble", [floats(1, 2), np.int32([0]), *stump()[2:]], "invalid-argument", "constant")
