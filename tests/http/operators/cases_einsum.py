import numpy as np
from table import SPECIALS, case, floats, ints, wrong


def einsum(subscripts, *operands):
    case("einsum", [list(operands)], lambda xs: np.einsum(subscripts, *xs), subscripts=subscripts)


for subscripts, *shapes in (
    ("ij,jk->ik", (2, 3), (3, 4)),
    ("ba, aB", (2, 3), (3, 4)),
    ("ii", (3, 3)),
    ("iji->ji", (3, 2, 3)),
    ("ijiji->j", (2, 3, 2, 3, 2)),
    ("...ii->...i", (2, 3, 3)),
    ("i...j->j...", (2, 3, 4, 5)),
    ("...ij,...jk", (2, 1, 3, 4), (5, 4, 2)),
    ("bhqd,bhkd->bqhk", (2, 3, 4, 5), (2, 3, 6, 5)),
    ("ij,ij->i", (1, 4), (2, 4)),
    ("ij,jk->ik", (2, 1), (3, 4)),
    ("i,j->ji", (2,), (3,)),
    ("ij,k->", (2, 3), (4,)),
    (",...", (), (2, 3)),
    ("", ()),
    ("ij,jk", (2, 0), (0, 3)),
    ("ii->i", (0, 0)),
    ("ab,cd,bc,de->ea", (2, 3), (4, 5), (3, 4), (5, 2)),
    ("i,i,ij->j", (3,), (3,), (3, 2)),
    (",".join("i" * 14) + "->i", *[(2,)] * 14),
):
    einsum(subscripts, *(floats(*shape, low=-1.0, high=1.0) for shape in shapes))
einsum("ij,kj", ints(2, 3), ints(4, 3))
einsum("i,j", SPECIALS, SPECIALS)

MATRIX = floats(2, 3)
for subscripts, code, phrase in (
    ("ij", "invalid-attribute", "each of the 2 operands"),
    ("ij,ij,ij", "invalid-attribute", "each of the 2 operands"),
    ("ij,i1", "invalid-attribute", "only letters"),
    ("...i...,ij", "invalid-attribute", "only letters"),
    ("ij,ij->k", "invalid-attribute", "`k` in the result alone"),
    ("ij,ij->ii", "invalid-attribute", "`i` twice"),
    ("ij,ij->i->j", "invalid-attribute", "one result"),
    ("ijk,ij", "rank-mismatch", "3 axes of operand 0"),
    ("ij,jk", "broadcast-mismatch", "axis 1 of parameter `x0`"),
    ("ii,jk", "shape-mismatch", "must equal"),
):
    wrong("einsum", [[MATRIX, MATRIX]], code, phrase, subscripts=subscripts)
