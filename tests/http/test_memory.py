"""The budget of memory that the front and all workers share."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import Daemon, wait_until
from large_models import MIB, product, weight_of_product
from samples import FIRST_REQUEST, padded
from test_limits import head, reply_on

CAP = 512 * MIB


@pytest.fixture(autouse=True)
def measurable(sanitized):
    if sanitized:
        pytest.skip("a sanitizer cannot work under a memory limit")


def holding(mebibytes, rounds=1):
    """A small request whose run fills that much memory, and holds it for `rounds` passes."""
    count = mebibytes * MIB // 4
    program = f"""fn main(x: float32[1]) {{
        big = concat((x, broadcast_to(x, [{count}])))
        held = loop (i, value = big) limit {rounds} {{ return (true, value) }}
        return max(held[0])
    }}"""
    return {"module": program, "inputs": {"x": [1]}}


def endless(mebibytes):
    return holding(mebibytes, 10**12)


def claimed(daemon):
    return daemon.metric("relaxd_memory_bytes") / MIB


@pytest.fixture
def small(start_daemon):
    return start_daemon("--workers", 2, "--max-memory-bytes", "400M")


def test_a_run_that_can_never_fit_is_told_so(small):
    before = small.workers()
    error = small.client().post("/v1/run", holding(500)).error(422, "out-of-memory")
    assert "--max-memory-bytes" in error["message"]
    small.client().post("/v1/run", holding(250)).ok()
    assert small.workers() == before


def test_what_others_hold_is_refused_for_now(small):
    holder = small.client().send("POST", "/v1/run", endless(200))
    wait_until(lambda: claimed(small) > 300)
    client = small.client()
    for request in (holding(200), padded(FIRST_REQUEST, 120 * MIB)):
        refused = small.client().post("/v1/run", request)
        assert "--max-memory-bytes" in refused.error(503, "overloaded")["message"]
    client.post("/v1/run", FIRST_REQUEST).ok()
    holder.close()
    wait_until(lambda: claimed(small) < 200)
    client.post("/v1/run", holding(200)).ok()


def test_a_large_body_is_refused_before_it_begins(small):
    first, second = small.socket(), small.socket()
    first.sendall(head(200 * MIB) + b"{")
    small.await_metric("relaxd_buffered_bytes", 1)
    second.sendall(head(200 * MIB))
    reply_on(second).error(503, "overloaded")
    small.client().post("/v1/run", FIRST_REQUEST).ok()
    first.close()
    small.await_metric("relaxd_buffered_bytes", 0)
    small.client().post("/v1/run", padded(FIRST_REQUEST, 200 * MIB)).ok()


def test_a_large_reply_is_counted_until_it_is_read(small):
    request = {"module": f"fn main(x: float32[1]) {{ return exp(broadcast_to(x, [{15 * MIB}])) }}"}
    client = small.client().send("POST", "/v1/run?format=npy", request | {"inputs": [[0]]})
    wait_until(lambda: small.metric("relaxd_buffered_bytes") > 60 * MIB)
    small.client().post("/v1/run", holding(250)).error(503, "overloaded")
    assert client.receive().status == 200
    small.client().post("/v1/run", holding(250)).ok()


def test_an_idle_worker_gives_up_what_it_keeps_warm(small):
    with small.frozen():
        pair = [small.client().send("POST", "/v1/run", holding(110)) for _ in range(2)]
        small.await_metric("relaxd_workers_busy", 2)
    for client in pair:
        client.receive().ok()
    small.client().post("/v1/run", holding(250)).ok()
    small.client().post("/v1/run", padded(FIRST_REQUEST, 200 * MIB)).ok()


def test_a_worker_gives_up_its_own_models(start_daemon):
    daemon = start_daemon("--max-memory-bytes", "300M", "--max-store-bytes", "101M")
    client = daemon.client()
    model_id = client.post("/v1/models", product(100)).ok()["id"]
    assert weight_of_product(client, model_id) == 1
    client.post("/v1/run", holding(180)).ok()
    assert weight_of_product(client, model_id) == 1


@pytest.mark.parametrize(("memory", "body"), [("400M", 300 * MIB), ("64G", 48 << 30)])
def test_the_limit_on_bodies_follows_the_memory(start_daemon, memory, body):
    with start_daemon("--max-memory-bytes", memory).socket() as connection:
        connection.sendall(head(body + 1))
        assert f"{body} bytes" in reply_on(connection).error(413, "body-too-large")["message"]


def new_cgroup():
    """A child of this process's own, so that the limits on that still hold; and its files for the
    limit and for the count of kills."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {controllers: path for _, controllers, path in lines}
    name = f"relaxd-test-{os.getpid()}"
    if "memory" in own:
        parent = Path("/sys/fs/cgroup/memory" + own["memory"])
        return parent / name, "memory.limit_in_bytes", "memory.oom_control"
    return Path("/sys/fs/cgroup" + own[""]) / name, "memory.max", "memory.events"


@pytest.fixture
def capped(relaxd, tmp_path):
    """A daemon with default limits, whose processes the kernel kills past CAP."""
    group, limit_file, events_file = new_cgroup()
    try:
        group.mkdir()
    except OSError:
        pytest.skip("making a cgroup takes privileges that this user lacks")
    try:
        if not (group / limit_file).exists():
            pytest.skip("this cgroup does not hand the memory controller down")
        (group / limit_file).write_text(str(CAP))
        starter = tmp_path / "start"
        starter.write_text(f'#!/bin/sh\necho $$ > {group}/cgroup.procs && exec {relaxd} "$@"')
        starter.chmod(0o755)
        daemon = Daemon(starter, tmp_path, "--workers", 3)
        try:
            yield daemon
        finally:
            daemon.stop()
        assert "oom_kill 0" in (group / events_file).read_text().splitlines()
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def test_overload_under_a_real_cap_is_refused(capped):
    requests = [holding(200, 200_000), holding(600), padded(FIRST_REQUEST, 60 * MIB)] * 6

    def status_of(request):
        return capped.client().post("/v1/run", request).status

    with ThreadPoolExecutor(9) as threads:
        statuses = set(threads.map(status_of, requests))
    assert {200, 422} <= statuses <= {200, 422, 503}
    assert capped.metric("relaxd_memory_limit_bytes") == CAP * 7 / 8
    capped.client().post("/v1/run", holding(280)).ok()


def test_a_lone_model_gets_most_of_a_real_cap(capped):
    client = capped.client()
    model_id = client.post("/v1/models", product(270)).ok()["id"]
    assert [weight_of_product(client, model_id) for _ in range(2)] == [1, 1]
