"""Deleted models give back their disk and memory, and shared weights give way to uploads."""

import shutil
import subprocess

import numpy as np
import pytest
from harness import Daemon, process_status, wait_until
from large_models import MIB, ROW, product, run_of_product, weight_of_product
from onnx_graphs import model
from samples import adder, run_of, slow_run

BUSY = "relaxd_workers_busy"


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def deploy(client, content, weight):
    """The second run waits until the worker has shared the weights."""
    model_id = client.post("/v1/models", content).ok()["id"]
    assert [weight_of_product(client, model_id) for _ in range(2)] == [weight] * 2
    return model_id


def resident_mebibytes(daemon):
    return sum(int(process_status(pid)["VmRSS"].split()[0]) for pid in daemon.workers()) >> 10


@pytest.mark.parametrize("by_another_daemon", [False, True])
def test_a_deleted_model_is_let_go(start_daemon, sanitized, by_another_daemon):
    daemon = start_daemon()
    deleter = start_daemon(store=daemon.store) if by_another_daemon else daemon
    before = resident_mebibytes(daemon)
    model_id = deploy(daemon.client(), product(40), 1)
    assert resident_mebibytes(daemon) > before + 30
    deleter.client().delete(f"/v1/models/{model_id}").ok()
    wait_until(lambda: not daemon.removed_but_mapped())
    wait_until(lambda: sanitized or resident_mebibytes(daemon) < before + 10)
    assert not list(daemon.store.glob("*/*"))


def test_it_is_let_go_while_its_worker_runs_another(start_daemon):
    daemon = start_daemon()
    model_id = deploy(daemon.client(), product(4), 1)
    daemon.client().send("POST", "/v1/run", slow_run(20000))
    daemon.await_metric(BUSY, 1)
    daemon.client().delete(f"/v1/models/{model_id}").ok()
    wait_until(lambda: not daemon.removed_but_mapped())
    assert daemon.metric(BUSY) == 1


def test_the_limit_covers_shared_weights_which_give_way(start_daemon):
    daemon = start_daemon("--max-store-bytes", "20M")
    client = daemon.client()
    ids = {}
    for weight in range(1, 5):
        ids[weight] = deploy(client, product(4, weight), weight)
        assert bytes_in(daemon.store) <= 20 * MIB
    client.post("/v1/models", product(4, 5)).error(507, "store-full")
    wait_until(lambda: not daemon.removed_but_mapped())
    assert [weight_of_product(client, x) for x in ids.values()] == list(ids)


def looping_product(mebibytes):
    """Multiplies by a matrix of halves `n` times, and gives the last product."""
    w = np.full((ROW, mebibytes * MIB // (4 * ROW)), 0.5, np.float32)
    text = f"""(float[1, {ROW}] x, int64 n) => (y) {{
        first = MatMul(x, w)
        y = Loop<body = step (int64 i, bool c, float[1, {w.shape[1]}] a) => (bool d, b) {{
            d = Identity(c)
            peak = ReduceMax(a)
            one = Div(peak, peak)
            ones = Mul(x, one)
            b = MatMul(ones, w)
        }}>(n, "", first)
    }}"""
    return model(text, w=w).SerializeToString()


def test_a_run_goes_on_when_its_shared_weights_give_way(start_daemon):
    daemon = start_daemon("--max-store-bytes", "14M")
    client = daemon.client()
    request = run_of_product(client.post("/v1/models", looping_product(4)).ok()["id"])

    def rounds(count):
        return request | {"inputs": request["inputs"] | {"n": count}}

    for _ in range(2):
        client.post("/v1/run", rounds(1)).ok()
    assert bytes_in(daemon.store / "shared") > 0
    (worker,) = daemon.workers()
    client.send("POST", "/v1/run", rounds(10**9))
    daemon.await_metric(BUSY, 1)
    daemon.client().post("/v1/models", product(8)).ok()
    wait_until(lambda: not daemon.removed_but_mapped())
    assert bytes_in(daemon.store / "shared") == 0
    assert daemon.metric(BUSY) == 1 and worker in daemon.workers()


@pytest.fixture
def on_small_disk(relaxd, tmp_path):
    """A daemon whose store is on 32 MiB of tmpfs, in a mount namespace that ends with it."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=32m tmpfs {disk}"
    unshare = shutil.which("unshare")
    if not unshare or subprocess.run([unshare, "-m", "sh", "-c", mount], check=False).returncode:
        pytest.skip("mounting a small disk takes privileges that this user lacks")
    starter = tmp_path / "start"
    starter.write_text(
        f"""#!/bin/sh\nexec unshare -m sh -c '{mount} && exec "$@"' - {relaxd} "$@\""""
    )
    starter.chmod(0o755)
    daemon = Daemon(starter, tmp_path, "--workers", 2, store=disk / "store")
    yield daemon
    daemon.stop()


def test_deployments_go_on_for_ever_on_a_small_disk(on_small_disk):
    client = on_small_disk.client()
    for weight in range(1, 7):
        model_id = deploy(client, product(12, weight), weight)
        client.delete(f"/v1/models/{model_id}").ok()


def test_shared_weights_give_way_on_a_full_disk(on_small_disk):
    client = on_small_disk.client()
    first = deploy(client, product(12, 1), 1)
    second = deploy(client, product(12, 2), 2)
    client.post("/v1/models", product(12, 3)).error(507, "store-full")
    assert [weight_of_product(client, x) for x in (first, second)] == [1, 2]


@pytest.mark.parametrize("part", ["drafts", "names", "models", "shared", "states"])
def test_a_removed_directory_is_made_again(start_daemon, part):
    daemon = start_daemon()
    other = start_daemon(store=daemon.store)
    shutil.rmtree(daemon.store / part, ignore_errors=True)
    daemon.client().put("/v1/models/a", adder(1)).ok()
    assert (daemon.store / part).is_dir()
    assert other.client().post("/v1/run", run_of("a")).ok()["result"]["data"] == [2]


def test_a_removed_store_is_made_again_or_is_not_ready(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    with daemon.frozen():
        shutil.rmtree(daemon.store)
        daemon.store.write_text("in the way")
    wait_until(lambda: client.get("/readyz").status == 503)
    daemon.store.unlink()
    wait_until(lambda: client.get("/readyz").status == 200)
    client.put("/v1/models/a", adder(1)).ok()
