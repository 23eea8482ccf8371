"""The rows of schemas.def that onnx does not have, against ONNX Runtime's schemas."""

import onnx
import pytest
from onnx_schema_table import in_force, ours, rows, theirs
from onnxruntime.capi._pybind_state import get_all_operator_schema

SCHEMAS = get_all_operator_schema()


def versions(domain, name):
    return [x for x in SCHEMAS if (x.domain, x.name) == (domain, name)]


@pytest.mark.parametrize("name", rows("MICROSOFT"))
def test_microsoft(name):
    assert ours(rows("MICROSOFT")[name], 1) == theirs(in_force(versions("com.microsoft", name), 1))


def test_what_it_adds_to_the_default_domain():
    for name, row in rows("STANDARD").items():
        for opset in range(1, onnx.defs.onnx_opset_version() + 1):
            if not onnx.defs.has(name, opset):
                schema = in_force(versions("", name), opset)
                assert ours(row, opset) == (schema and theirs(schema)), (name, opset)
