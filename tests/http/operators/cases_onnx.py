"""The operators that only ONNX needs."""

import numpy as np
from table import case, floats, wrong


def transformed(transform):
    def oracle(x):
        result = transform(x[..., 0] + 1j * x[..., 1])
        return np.stack([result.real, result.imag], -1)

    return oracle


for length in (1, 8, 13, 60):
    case("signal.fft", [floats(3, length, 2)], transformed(np.fft.fft))
case("signal.fft", [floats(0, 4, 2)], transformed(np.fft.fft))
case("signal.fft", [floats(12, 2)], transformed(np.fft.ifft), inverse=True)
wrong("signal.fft", [floats(4, 3)], "shape-mismatch")

case(
    "onnx.node",
    [floats(2, 3), np.array([-1], np.int64)],
    lambda x, _: (x.sum(-1),),
    op_type="ReduceSum",
    opset=18,
    attributes={"keepdims": 0},
    outputs=[1],
)
