"""The quantized forms in which people deploy a model, as ONNX Runtime's tools make them."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from subjects import Inputs, make_inputs, open_peer

CALIBRATION_TOKENS = 32

# Importing the tools turns on a log of every step.
logging.disable(logging.WARNING)


def write_dynamic_int8(model: bytes, path: Path) -> None:
    quantization.quantize_dynamic(
        onnx.load_from_string(model),
        path,
        op_types_to_quantize=["MatMul", "Gemm"],
        per_channel=True,
        # ONNX cannot infer the types after a com.microsoft operator.
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )


class Calibration:
    """Gives the calibrator one batch."""

    def __init__(self, model: bytes) -> None:
        batch = make_inputs(open_peer(model, 1), 2, CALIBRATION_TOKENS)
        self.batches: Iterator[Inputs] = iter([batch])

    def get_next(self) -> Inputs | None:
        return next(self.batches, None)


def write_static_int8(model: bytes, path: Path) -> None:
    quantization.quantize_static(
        onnx.load_from_string(model),
        path,
        Calibration(model),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def write_int4(model: bytes, path: Path) -> None:
    tool = MatMulNBitsQuantizer(
        onnx.load_from_string(model), block_size=32, is_symmetric=True, accuracy_level=4
    )
    tool.process()
    onnx.save(tool.model.model, path)


# Each form's writer, and an operator that shows that it has changed a model.
FORMS: dict[str, tuple[Callable[[bytes, Path], None], str]] = {
    "dynamic-int8": (write_dynamic_int8, "DynamicQuantizeLinear"),
    "static-int8": (write_static_int8, "QuantizeLinear"),
    "int4": (write_int4, "MatMulNBits"),
}


def in_form(model: bytes, form: str) -> bytes | None:
    """None where the form leaves the model as it is."""
    if form == "float32":
        return model
    write, mark = FORMS[form]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        write(model, path)
        made = onnx.load(path)
    is_changed = any(node.op_type == mark for node in made.graph.node)
    return bytes(made.SerializeToString()) if is_changed else None
