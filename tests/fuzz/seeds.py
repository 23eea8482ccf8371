"""Sorts the bodies that the HTTP tests sent into a first corpus for each fuzz target."""

import base64
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

LARGEST = 8192
CONDITIONS = [
    "a % 4 == 0 or min(b, 3) < c // 2",
    "not 1 <= select(a == 1, b, a) * (c - 1) <= 512",
    "max(a, -b) // (c + 1) != a * b % 7 and b > 0",
]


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
        yield "programs", program.encode()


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
    elif body.startswith(b"{"):
        try:
            yield from of_json(body)
        except (ValueError, RecursionError):
            return


def main(recorded: Path, corpora: Path) -> None:
    seeds = [("dimensions", condition.encode()) for condition in CONDITIONS]
    for path in recorded.iterdir():
        seeds += classify(path.read_bytes())
    for target, seed in seeds:
        if len(seed) <= LARGEST * (4 if target == "tvm" else 1):
            (corpora / target).mkdir(parents=True, exist_ok=True)
            (corpora / target / hashlib.sha256(seed).hexdigest()).write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
