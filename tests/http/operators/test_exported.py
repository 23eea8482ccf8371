"""A seeded sample of the operator cases gives the daemon's bits when exported."""

import os
import random

import numpy as np
import pytest
from exported import archive_of, assert_same_bits
from table import CASES
from tensors import call, module, run, struct_info
from test_operators import each_array

# EXPORTED_CASES=100000 takes them all.
SAMPLE = random.Random(19).sample(CASES, min(len(CASES), int(os.getenv("EXPORTED_CASES", "120"))))
CASES_IN_A_MODULE = 20


def combined(cases):
    """One module for several cases, since each export has to be linked."""
    inputs, params = {}, {}

    def name(array, is_symbolic):
        own = f"x{len(inputs)}"
        inputs[own], params[own] = array, struct_info(array)
        if is_symbolic:
            params[own]["shape"] = [f"{own}_{axis}" for axis in range(array.ndim)]
        return own

    body = []
    for i, (case, is_symbolic) in enumerate(cases):
        args = each_array(case.args, lambda array, s=is_symbolic: name(array, s))
        body.append({"let": f"y{i}", **call(case.op, *args, **case.attrs)})
    return module(params, body, {"tuple": [x["let"] for x in body]}), inputs


def is_exported(client, case):
    """A call that stays open, or gives no tensor, is refused with a hint."""
    program, inputs = combined([case])
    reply = client.post("/v1/export?format=text", {"module": program})
    assert reply.status == 200 or "error[unsupported]" in reply.text, reply.text
    # A .npy file cannot hold the narrow dtypes.
    is_saved = (
        all(x.dtype.kind != "V" for x in inputs.values()) and "uint8_t *data" not in reply.text
    )
    return reply.status == 200 and is_saved, "WORKSPACE_BYTES" in reply.text


@pytest.mark.parametrize("start", range(0, len(SAMPLE), CASES_IN_A_MODULE))
def test_cases_give_the_same_bits(client, export, start):
    chosen = SAMPLE[start : start + CASES_IN_A_MODULE]
    cases = [(x, i % 2 == 1 and "symbolic" not in x.skip) for i, x in enumerate(chosen)]
    verdicts = [(case, *is_exported(client, case)) for case in cases]
    assert sum(exported for _, exported, _ in verdicts) >= len(cases) // 2
    for bounded in (False, True):
        program, inputs = combined([x for x, ok, bound in verdicts if ok and bound == bounded])
        flags = ["--workspace"] if bounded else []
        got = export(program).make().run(list(inputs.values()), "--threads", 2, "--seed", 1, *flags)
        assert_same_bits(got, run(client, program, inputs, seed=1))


def test_another_daemon_gives_the_same_archive(client, start_daemon):
    cases = [(x, False) for x in SAMPLE if is_exported(client, (x, False))[0]]
    program, inputs = combined(cases)
    assert any(isinstance(x, np.ndarray) for x in inputs.values())
    request = {"module": program}
    assert archive_of(start_daemon().client(), request) == archive_of(client, request)
