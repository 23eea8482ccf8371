"""Workers map one copy of a compiled model's weights."""

import os
from pathlib import Path

import numpy as np
import pytest
from harness import wait_until
from onnx_graphs import model
from tensors import assert_close, decode, encode

SIDE = 768
RANDOM = np.random.default_rng(0)
W = RANDOM.standard_normal((SIDE, SIDE), np.float32)
HALVES = RANDOM.standard_normal((SIDE, SIDE)).astype(np.float16)
TABLE = RANDOM.standard_normal((2000, SIDE), np.float32)
ROWS = np.array([0, 1999, 7])

# Weights that stay in the file, are packed, are folded, and are read backwards through a view.
GRAPH = """(int64[3] rows) => (float[3, 768] y) {
    x = Gather(table, rows)
    first = MatMul(x, w)
    widened = Cast<to = 1>(halves)
    second = MatMul(first, widened)
    tail = Slice(widened, start, end, axis, step)
    y = Add(second, tail)
}"""
SLICE = {"start": [-1], "end": [-4], "axis": [0], "step": [-1]}
WANTED = TABLE[ROWS] @ W @ HALVES.astype(np.float32) + HALVES[:-4:-1]


@pytest.fixture(scope="module", params=["raw", "listed"])
def content(request):
    graph = model(GRAPH, table=TABLE, w=W, halves=HALVES, **SLICE)
    if request.param == "listed":
        graph.graph.initializer[2].ClearField("raw_data")
        graph.graph.initializer[2].int32_data.extend(HALVES.view(np.uint16).ravel().tolist())
    return graph.SerializeToString()


def run_twice(daemon, content):
    """The second run reads the weights where they have moved to. Gives the model's id."""
    client = daemon.client()
    model_id = client.post("/v1/models", content).ok()["id"]
    request = {"model": model_id, "inputs": {"rows": encode(ROWS)}, "encoding": "base64"}
    first, second = (decode(client.post("/v1/run", request).ok()["result"]) for _ in range(2))
    assert_close(first, WANTED)
    np.testing.assert_array_equal(second, first)
    return model_id


def shared_files(daemon):
    return list((daemon.store / "shared").iterdir())


def mapped_inodes(daemon):
    lines = Path(f"/proc/{daemon.workers()[0]}/maps").read_text().splitlines()
    return {
        int(line.split()[4]) for line in lines if "/shared/" in line and str(daemon.store) in line
    }


def test_workers_map_the_same_file(start_daemon, content):
    first = start_daemon()
    second = start_daemon(store=first.store)
    run_twice(first, content)
    run_twice(second, content)
    (file,) = shared_files(first)
    assert mapped_inodes(first) == mapped_inodes(second) == {file.stat().st_ino}
    assert 1 <= file.stat().st_size / (W.nbytes + HALVES.nbytes) < 1.05


@pytest.mark.parametrize("damage", ["changed", "cut"])
def test_a_damaged_file_is_replaced(start_daemon, content, damage):
    first = start_daemon()
    second = start_daemon(store=first.store)
    run_twice(first, content)
    (file,) = shared_files(first)
    intact = file.read_bytes()
    file.unlink()
    file.write_bytes(intact[:1000] if damage == "cut" else intact[:-9] + b"\xff" * 9)
    run_twice(second, content)
    assert file.read_bytes() == intact


def test_the_file_goes_with_its_model(start_daemon, content):
    daemon = start_daemon()
    model_id = run_twice(daemon, content)
    assert shared_files(daemon)
    daemon.client().delete(f"/v1/models/{model_id}").ok()
    assert shared_files(daemon) == []


def test_a_start_removes_the_files_that_nobody_maps(start_daemon, content):
    first = start_daemon()
    run_twice(first, content)
    used = shared_files(first)
    (first.store / "shared/left-over").write_bytes(b"x")
    start_daemon(store=first.store)
    wait_until(lambda: shared_files(first) == used)


def test_a_store_without_room_leaves_each_worker_its_own(start_daemon, content):
    daemon = start_daemon("--max-store-bytes", len(content))
    run_twice(daemon, content)
    assert shared_files(daemon) == os.listdir(daemon.store / "drafts") == []
