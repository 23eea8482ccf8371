"""What an operator lists in `requires` is all that its run needs of shapes, at any sizes."""

import itertools
import zlib

import numpy as np
import pytest
from tensors import encode
from test_operators import CASES, build, identify

FUNCTIONS = {"select": lambda condition, a, b: a if condition else b}
TRIES, MOST_RUNS = 60, 6
SYMBOLIC_CASES = [case for case in CASES if "symbolic" not in case.skip]


def other_sizes(sizes, rng):
    """Equal extents mostly stay equal, so that the requirements are often met."""
    changed = {size: size if rng.random() < 0.6 else rng.integers(0, 4) for size in sizes.values()}
    return {
        k: int(changed[v] if rng.random() < 0.9 else rng.integers(0, 4)) for k, v in sizes.items()
    }


def are_met(requirements, sizes):
    try:
        return all(eval(r["condition"], FUNCTIONS, sizes) for r in requirements)
    except ZeroDivisionError:
        return False


def is_about_contents(error):
    return error["code"] in ("index-out-of-range", "division-by-zero") and not any(
        words in error["message"] for words in ("; here ", "a dimension")
    )


@pytest.mark.parametrize("case", SYMBOLIC_CASES, ids=identify(SYMBOLIC_CASES))
def test_a_run_needs_no_more_than_was_listed(client, case):
    sizes, numbers = {}, itertools.count()

    def symbolic(array):
        own = {f"d{next(numbers)}": extent for extent in array.shape}
        sizes.update(own)
        return {"dtype": array.dtype.name, "shape": list(own)}

    program, arrays = build(case, case.args, symbolic)
    check = client.post(
        "/v1/infer", {"module": program, "assume": [f"{d} >= 0" for d in sizes]}
    ).json
    if any(d["code"] == "unchecked" for d in check["diagnostics"]):
        post = {"module": program, "strict": True}
        assert client.post("/v1/infer", post).status == 422
        return
    main, rng = check["functions"]["main"], np.random.default_rng(zlib.crc32(case.op.encode()))
    assert are_met(main["requires"], sizes)
    tried = (other_sizes(sizes, rng) for _ in range(TRIES))
    met = {tuple(s.items()): s for s in tried if are_met(main["requires"], s)}
    for chosen in list(met.values())[:MOST_RUNS]:
        inputs = {
            param["name"]: encode(
                np.resize(arrays[param["name"]], [chosen[d] for d in param["struct_info"]["shape"]])
            )
            for param in main["params"]
        }
        reply = client.post("/v1/run", {"module": program, "inputs": inputs})
        errors = [d for d in reply.json["diagnostics"] if not is_about_contents(d)]
        assert reply.status == 200 or not errors, (chosen, errors)
