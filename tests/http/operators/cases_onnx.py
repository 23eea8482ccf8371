"""The operators that only ONNX needs."""

import numpy as np
from table import case, floats

case(
    "onnx.node",
    [floats(2, 3), np.array([-1], np.int64)],
    lambda x, _: (x.sum(-1),),
    op_type="ReduceSum",
    opset=18,
    attributes={"keepdims": 0},
    outputs=[1],
)
