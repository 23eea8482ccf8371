"""Sorts the bodies that the HTTP tests sent into a first corpus for each fuzz target."""

import base64
import gzip
import hashlib
import io
import json
import re
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

LARGEST = 4096
LARGEST_TVM = 16384
SAVED_BY_TVM = Path(__file__).parents[1] / "http" / "saved_by_tvm"
CONDITIONS = [
    "a % 4 == 0 or min(b, 3) < c // 2",
    "not 1 <= select(a == 1, b, a) * (c - 1) <= 512",
    "max(a, -b) // (c + 1) != a * b % 7 and b > 0",
    "(a + 31) // 32 * 32 == a and (a - 1) // 2 + 1 >= b",
    "3 * a + 5 * b == 7 * c + 1 or a * b <= 100 * b",
    "min(max(a - 1, 0), b) + max(c, 2) // 2 >= a % (b + 1)",
    "a * b * c // (a * b) == c and (4 * a + 6) % 2 == 0",
    "select(a < b or c != 2, a - b, b // -3) % -5 < 1",
]
SAFETENSORS_WIDTHS = {"BOOL": 1, "I8": 1, "F8_E4M3": 1, "BF16": 2, "F32": 4, "U64": 8}


def tensor_files() -> Iterator[tuple[str, bytes]]:
    for dtype in ("?", "i1", ">u2", "<f2", "<i4", ">f4", "<u8", ">f8"):
        for version, array in enumerate((np.ones(()), np.ones((3, 2)).T, np.ones((2, 0, 1))), 1):
            file = io.BytesIO()
            np.lib.format.write_array(file, array.astype(dtype), (version, 0))
            yield "npy", file.getvalue()
    for dtype, width in SAFETENSORS_WIDTHS.items():
        entry = {"dtype": dtype, "shape": [2, 3], "data_offsets": [0, 6 * width]}
        header = json.dumps({"__metadata__": {"a": "b"}, "x": entry}).encode()
        yield "safetensors", struct.pack("<Q", len(header)) + header + bytes(6 * width)


class Compactor:
    """Copies what a node of TVM's reaches, without spans, and with equal nodes shared."""

    PLAIN_INTEGERS = frozenset(
        {"ndim", "index", "kind", "iter_type", "vdevice_id", "offset_factor"}
    )
    IN_ATTRIBUTES = ("None", "Array", "Map", "String", "Imm")

    def __init__(self, nodes: list[Any]) -> None:
        self.old, self.new = nodes, list[Any]()
        self.copies: dict[int, int] = {}
        self.by_content: dict[str, int] = {}

    def copy(self, index: int) -> int:
        if index not in self.copies:
            node = self.old[index]
            if "data" in node:
                node = {"type": node["type"], "data": self.data_of(index)}
            has_identity = node["type"].endswith(("Var", "Buffer"))
            content = str(index) if has_identity else json.dumps(node)
            self.copies[index] = self.by_content.setdefault(content, len(self.new))
            if self.copies[index] == len(self.new):
                self.new.append(node)
        return self.copies[index]

    def data_of(self, index: int) -> Any:
        kind, data = self.old[index]["type"], self.old[index]["data"]
        if kind in ("ffi.Array", "ffi.Map"):
            return [self.copy(item) for item in data]
        if not isinstance(data, dict):
            return data
        return {
            key: self.copy(value) if self.is_reference(index, key, value) else value
            for key, value in data.items()
            if key != "span"
        }

    def is_reference(self, index: int, key: str, value: Any) -> bool:
        if type(value) is not int or not 0 <= value < index or key in self.PLAIN_INTEGERS:
            return False
        owner, target = self.old[index]["type"], self.old[value]["type"]
        if owner.endswith("Imm") and key == "value":
            return target in ("int", "ffi.BigInt")
        return not owner.endswith("Attrs") or target.endswith(self.IN_ATTRIBUTES)


def tvm_module(document: Any, functions: list[int]) -> bytes:
    nodes = [*document["nodes"], {"type": "ffi.Map", "data": functions}]
    nodes.append({"type": "ir.IRModule", "data": {"functions": len(nodes) - 1}})
    compactor = Compactor(nodes)
    root = compactor.copy(len(nodes) - 1)
    compacted = {"root_index": root, "nodes": compactor.new, "metadata": document["metadata"]}
    return json.dumps(compacted, separators=(",", ":")).encode()


def tvm_documents() -> Iterator[tuple[str, bytes]]:
    """Each saved module, and each of its functions alone, since most are too large whole."""
    for path in SAVED_BY_TVM.iterdir():
        for document in json.loads(gzip.decompress(path.read_bytes())).values():
            nodes = document["nodes"]
            pairs = nodes[nodes[document["root_index"]]["data"]["functions"]]["data"]
            yield "tvm", tvm_module(document, pairs)
            for i in range(0, len(pairs), 2):
                yield "tvm", tvm_module(document, pairs[i : i + 2])


def of_multipart(body: bytes) -> Iterator[tuple[str, bytes]]:
    delimiter = body.split(b"\r\n", 1)[0]
    yield "multipart", body.replace(delimiter, b"--cut")
    for part in body.split(b"\r\n" + delimiter):
        yield from classify(part.partition(b"\r\n\r\n")[2])


def of_json(body: bytes) -> Iterator[tuple[str, bytes]]:
    if found := re.search(rb'"onnx": "([\w+/=]+)"', body):
        yield "onnx", base64.b64decode(found[1])
    else:
        yield "tvm" if b'"root_index"' in body else "modules", body
    program = json.loads(body).get("module")
    if isinstance(program, str):
        yield "tvmscript" if "def " in program else "programs", program.encode()


def classify(body: bytes) -> Iterator[tuple[str, bytes]]:
    if body.startswith(b"--") and b"\r\n" in body:
        yield from of_multipart(body)
    elif body.startswith(b"\x93NUMPY"):
        yield "npy", body
    elif body[7:9] == b"\0{":
        yield "safetensors", body
    elif body.startswith(b"\x08"):
        yield "onnx", body
    elif body.lstrip().startswith(b"fn "):
        yield "programs", body
    elif b"def " in body and not body.startswith(b"{"):
        yield "tvmscript", body
    elif body.startswith(b"{"):
        try:
            yield from of_json(body)
        except (ValueError, RecursionError):
            return


def main(recorded: Path, corpora: Path) -> None:
    seeds = [("dimensions", condition.encode()) for condition in CONDITIONS]
    seeds += [*tensor_files(), *tvm_documents()]
    for path in recorded.iterdir():
        seeds += classify(path.read_bytes())
    for target, seed in seeds:
        if len(seed) <= (LARGEST_TVM if target == "tvm" else LARGEST):
            (corpora / target).mkdir(parents=True, exist_ok=True)
            (corpora / target / hashlib.sha256(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
