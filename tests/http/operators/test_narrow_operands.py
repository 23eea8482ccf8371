"""Every operator either takes a narrow dtype or says that it cannot, wherever that stands."""

import numpy as np
import pytest
from table import CASES
from tensors import encode
from test_operators import build, each_array


def narrowed(args, kind, dtype):
    return each_array(args, lambda x: x.astype(dtype) if x.dtype.kind in kind else x)


@pytest.mark.parametrize(("kind", "dtype"), [("f", "float8_e4m3fn"), ("iu", "int4")])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_narrow_operand_is_never_our_fault(client, kind, dtype):
    failures, ran = [], set()
    for case in CASES:
        program, inputs = build(case, narrowed(case.args, kind, np.dtype(dtype)))
        attrs = program["functions"]["main"]["body"][0]["attrs"]
        attrs.update({name: dtype for name in ("dtype", "out_dtype") if name in attrs})
        encoded = {name: encode(x) for name, x in inputs.items()}
        request = {"module": program, "inputs": encoded, "trace": True, "format": "text"}
        reply = client.post("/v1/run", request)
        if reply.status not in (200, 422):
            failures.append(f"{case.op}: {reply.text}")
        elif reply.status == 200 and any(x.dtype == dtype for x in inputs.values()):
            ran.add(case.op)
    assert not failures, "\n".join(failures)
    assert "astype" in ran and "add" not in ran
