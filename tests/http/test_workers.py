"""Crashes, deadlines, disconnects, the queue and the choice of a worker."""

import os
import resource
import signal
from pathlib import Path

import pytest
from harness import is_running, process_status, wait_until
from samples import FIRST_REQUEST, adder, run_of, slow_run, spread

BUSY = "relaxd_workers_busy"
QUEUED_RUNS = 'relaxd_queue_length{lane="run"}'


def restarts(reason):
    return f'relaxd_worker_restarts_total{{reason="{reason}"}}'


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


def start_slow_run(daemon, request=None):
    """Gives the connection once the only worker is well into the run."""
    (worker,) = daemon.workers()
    before = cpu_ticks(worker)
    client = daemon.client().send("POST", "/v1/run", request or slow_run())
    wait_until(lambda: cpu_ticks(worker) > before + 10)
    return client


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGABRT])
def test_a_crash_costs_one_request(start_daemon, how):
    daemon = start_daemon()
    victim = start_slow_run(daemon)
    next_in_line = daemon.client().send("POST", "/v1/run", FIRST_REQUEST)
    daemon.await_metric(QUEUED_RUNS, 1)
    os.kill(daemon.workers()[0], how)
    assert f"signal {how.value}" in victim.receive().error(500, "worker-crashed")["message"]
    next_in_line.receive().ok()
    victim.post("/v1/run", FIRST_REQUEST).ok()
    assert daemon.metric(restarts("crash")) == 1


def test_a_request_that_a_dead_worker_never_saw_goes_to_another(start_daemon):
    daemon = start_daemon()
    with daemon.frozen():
        client = daemon.client().send("POST", "/v1/run", FIRST_REQUEST)
        daemon.await_metric(BUSY, 1)
        os.kill(daemon.workers()[0], signal.SIGKILL)
        client.receive().ok()


def test_a_deadline_between_kernels_keeps_the_worker(start_daemon):
    daemon = start_daemon()
    before = daemon.workers()
    reply = daemon.client().post("/v1/run", slow_run(200, 128) | {"timeout_ms": 1})
    assert "1 ms (timeout_ms)" in reply.error(504, "timeout")["message"]
    assert daemon.workers() == before


def test_a_stuck_worker_is_replaced_at_the_daemons_deadline(start_daemon):
    daemon = start_daemon("--timeout-ms", 300)
    with daemon.frozen():
        error = daemon.client().post("/v1/run", FIRST_REQUEST).error(504, "timeout")
    assert "300 ms (--timeout-ms)" in error["message"]
    daemon.client().post("/v1/run", FIRST_REQUEST).ok()
    assert (daemon.metric(restarts("deadline")), daemon.metric(restarts("crash"))) == (1, 0)


@pytest.mark.parametrize(
    ("asked", "given"),
    [(199, "199 ms (timeout_ms)"), (200, "200 ms (--timeout-ms)"), (201, "200 ms (--timeout-ms)")],
)
def test_a_request_gets_at_most_the_daemons_time(start_daemon, asked, given):
    daemon = start_daemon("--timeout-ms", 200)
    endless = {"module": "fn main() { return loop (i) { return (true,) } }", "timeout_ms": asked}
    error = daemon.client().post("/v1/run", endless).error(504, "timeout")
    assert given in error["message"]


def test_a_stuck_worker_is_replaced_at_the_requests_deadline(start_daemon):
    daemon = start_daemon()
    client = start_slow_run(daemon, slow_run() | {"timeout_ms": 1500})
    with daemon.frozen():
        assert "1500 ms" in client.receive().error(504, "timeout")["message"]
    client.post("/v1/run", FIRST_REQUEST).ok()


def test_a_client_that_leaves_frees_its_worker_and_its_place(start_daemon):
    daemon = start_daemon()
    running = start_slow_run(daemon)
    waiting = daemon.client().send("POST", "/v1/run", slow_run())
    daemon.await_metric(QUEUED_RUNS, 1)
    waiting.close()
    daemon.await_metric(QUEUED_RUNS, 0)
    running.close()
    daemon.client().post("/v1/run", FIRST_REQUEST).ok()
    assert daemon.metric(restarts("disconnect")) == 1
    assert daemon.metric("relaxd_buffered_bytes") == 0


def test_a_full_queue_refuses_runs_and_checks_still_pass(start_daemon):
    daemon = start_daemon("--max-queue", 2)
    with daemon.frozen():
        admitted = [daemon.client().send("POST", "/v1/run", FIRST_REQUEST) for _ in range(3)]
        daemon.await_metric(QUEUED_RUNS, 2)
        refused = daemon.client().post("/v1/run", FIRST_REQUEST)
        assert "--max-queue" in refused.error(503, "queue-full")["message"]
        assert refused.headers["Retry-After"] == "1"
        daemon.client().post("/v1/infer", adder(1)).ok()
        assert daemon.metric(QUEUED_RUNS) == 2
    for client in admitted:
        client.receive().ok()


def test_a_model_goes_back_to_the_worker_that_has_it(start_daemon):
    daemon = start_daemon("--workers", 2)
    clients = {name: daemon.client({"X-Request-Id": name}) for name in "ab"}
    uploader = daemon.client()
    ids = {name: uploader.post("/v1/models", adder(ord(name))).ok()["id"] for name in clients}
    with daemon.frozen():
        for name, client in clients.items():
            client.send("POST", "/v1/run", run_of(ids[name]))
        daemon.await_metric(BUSY, 2)
    for client in clients.values():
        client.receive().ok()
    for name in "abbaab":
        clients[name].post("/v1/run", run_of(ids[name])).ok()
    daemon.stop()
    pairs = {(line["id"], line["worker"]) for line in daemon.log() if line.get("id") in clients}
    assert len(pairs) == len({worker for _, worker in pairs}) == 2


def test_workers_end_with_a_killed_daemon(start_daemon):
    daemon = start_daemon()
    start_slow_run(daemon)
    (worker,) = daemon.workers()
    daemon.process.kill()
    wait_until(lambda: not is_running(worker))


def test_workers_are_confined(daemon, sanitized):
    if sanitized:
        pytest.skip("a sanitizer cannot work in the sandbox")
    filters = int(process_status(daemon.process.pid)["Seccomp_filters"])
    for worker in daemon.workers():
        assert int(process_status(worker)["Seccomp_filters"]) == filters + 1


def test_worker_memory_limit(start_daemon, sanitized):
    if sanitized:
        pytest.skip("a sanitizer cannot work under a memory limit")
    daemon = start_daemon("--max-worker-bytes", "128M", "--threads", 1)
    before = daemon.workers()
    assert resource.prlimit(before[0], resource.RLIMIT_DATA) == (128 << 20, 128 << 20)
    error = daemon.client().post("/v1/run", spread(32 << 20)).error(422, "out-of-memory")
    assert "--max-worker-bytes" in error["message"]
    daemon.client().post("/v1/run", spread(1 << 20)).ok()
    assert daemon.workers() == before
