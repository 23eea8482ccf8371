"""NumPy arrays to and from the wire: safetensors, and base64 inside JSON."""

from __future__ import annotations

import base64
import importlib
import itertools
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Chunk = bytes | memoryview

SAFETENSORS_CODES = {
    "bool": "BOOL",
    "bfloat16": "BF16",
    "float8_e4m3fn": "F8_E4M3",
    "float8_e4m3fnuz": "F8_E4M3FNUZ",
    "float8_e5m2": "F8_E5M2",
    "float8_e5m2fnuz": "F8_E5M2FNUZ",
    "float8_e8m0fnu": "F8_E8M0",
    **{f"float{bits}": f"F{bits}" for bits in (16, 32, 64)},
    **{f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"U{bits}" for bits in (8, 16, 32, 64)},
}
DTYPE_NAMES = {code: name for name, code in SAFETENSORS_CODES.items()}
LENGTH_BYTES = 8  # of the header's length, which starts a safetensors file
# Safetensors keeps this key. A tensor of that name goes under another, which the metadata gives.
METADATA = "__metadata__"


def holds_strings(array: Array) -> bool:
    """Arrays of objects count, since pandas keeps strings so."""
    return array.dtype.kind in "OSTU"


def _text_of(item: object) -> str:
    if not isinstance(item, (str, bytes)):
        raise TypeError(f"an array of objects must hold only strings, not {item!r}")
    return item.decode() if isinstance(item, bytes) else str(item)


def _as_maps(rows: Array, keys: list[Any]) -> list[dict[Any, Any]]:
    return [dict(zip(keys, row)) for row in rows.reshape(-1, len(keys)).tolist()]


def _dtype_named(name: str) -> np.dtype[Any]:
    if name not in np.sctypeDict:
        importlib.import_module("ml_dtypes")  # teaches NumPy the name
    return np.dtype(name)


def _bytes_of(array: Array) -> memoryview:
    if array.dtype.name not in SAFETENSORS_CODES:
        raise TypeError(f"relaxd has no tensors of dtype {array.dtype}")
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"))
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def write_safetensors(arrays: Mapping[str, Array]) -> list[Chunk]:
    """The file in chunks, which share the arrays' memory where they can."""
    header: dict[str, Any] = {}
    chunks: list[Chunk] = []
    end = 0
    if METADATA in arrays:
        stand_in = next(key for i in itertools.count(1) if (key := f"{METADATA}{i}") not in arrays)
        header[METADATA] = {METADATA: stand_in}
        arrays = {stand_in if name == METADATA else name: array for name, array in arrays.items()}
    # The widest elements come first, so that every tensor is aligned.
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
        chunks.append(_bytes_of(array))
        header[name] = {
            "dtype": SAFETENSORS_CODES[array.dtype.name],
            "shape": array.shape,
            "data_offsets": [end, end + array.nbytes],
        }
        end += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % LENGTH_BYTES)
    return [len(text).to_bytes(LENGTH_BYTES, "little") + text, *chunks]


def safetensors_diagnostics(content: bytes) -> list[dict[str, Any]]:
    end = LENGTH_BYTES + int.from_bytes(content[:LENGTH_BYTES], "little")
    metadata = json.loads(content[LENGTH_BYTES:end]).get(METADATA, {})
    return list(json.loads(metadata.get("diagnostics", "[]")))


def read_safetensors(content: bytes) -> dict[str, Any]:
    """Arrays, and a list of dicts for a tensor that has keys."""
    start = LENGTH_BYTES + int.from_bytes(content[:LENGTH_BYTES], "little")
    arrays: dict[str, Any] = {}
    header = json.loads(content[LENGTH_BYTES:start])
    metadata = header.pop(METADATA, {})
    for key, entry in header.items():
        name = METADATA if key == metadata.get(METADATA) else key
        dtype, shape = _dtype_named(DTYPE_NAMES[entry["dtype"]]), entry["shape"]
        flat = np.frombuffer(content, dtype, math.prod(shape), start + entry["data_offsets"][0])
        if metadata.get(f"dtype:{name}") == "string":
            flat, shape = flat.view(f"<U{shape[-1]}"), shape[:-1]
        array, keys = flat.reshape(shape).copy(), metadata.get(f"keys:{name}")
        arrays[name] = _as_maps(array, json.loads(keys)) if keys else array
    return arrays


def encode_tensor(array: Array) -> dict[str, Any]:
    if holds_strings(array):
        strings = [_text_of(item) for item in array.flat]
        return {"dtype": "string", "shape": list(array.shape), "data": strings}
    data = base64.b64encode(_bytes_of(array)).decode()
    return {"dtype": array.dtype.name, "shape": list(array.shape), "base64": data}


def _encode_other(value: object) -> Any:
    if isinstance(value, np.ndarray):
        return encode_tensor(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"{type(value).__name__} cannot be sent to relaxd")


def dump_json(document: object) -> bytes:
    """JSON in which any array is a tensor."""
    return json.dumps(document, default=_encode_other).encode()


def decode_value(value: Any) -> Any:
    """A value of a reply in base64. A tuple with names is a dict, and a shape a tuple of ints."""
    kind = value and value["kind"]
    if kind == "tensor" and value["dtype"] == "string":
        return np.array(value["data"], str).reshape(value["shape"])
    if kind == "tensor":
        content = bytearray(base64.b64decode(value["base64"]))
        array = np.frombuffer(content, _dtype_named(value["dtype"])).reshape(value["shape"])
        return _as_maps(array, value["keys"]) if "keys" in value else array
    if kind == "tuple":
        fields = tuple(map(decode_value, value["fields"]))
        return dict(zip(value["names"], fields)) if "names" in value else fields
    if kind == "shape":
        return tuple(value["values"])
    if kind == "prim" and "float" in value["dtype"]:
        return float(value["value"])  # one that is not finite comes as a string
    return value and value.get("value", value)


def assemble_result(arrays: dict[str, Array]) -> Any:
    """Undoes the flattening of a result into `result`, `result.0`, `result.1.0` and so on."""
    paths = {name: name.split(".") for name in arrays}
    if not all(
        root == "result" and all(map(str.isdecimal, rest)) for root, *rest in paths.values()
    ):
        return arrays if len(arrays) > 1 else next(iter(arrays.values()))
    return _nest({tuple(map(int, paths[name][1:])): array for name, array in arrays.items()})


def _nest(leaves: dict[tuple[int, ...], Array]) -> Any:
    if () in leaves:
        return leaves[()]
    count = max((path[0] + 1 for path in leaves), default=0)
    fields: list[dict[tuple[int, ...], Array]] = [{} for _ in range(count)]
    for path, array in leaves.items():
        fields[path[0]][path[1:]] = array
    return tuple(map(_nest, fields))
