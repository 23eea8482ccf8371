"""Who waits for whom. The tests look at the order of answers, never at their times."""

import fcntl
import gzip
import json

import pytest
from harness import wait_until
from large_models import product, weight_of_product
from samples import FIRST_REQUEST, adder, run_of, slow_run
from test_bodies import form

BUSY = "relaxd_workers_busy"
QUEUED_RUNS = 'relaxd_queue_length{lane="run"}'
ENDLESS = {"module": "fn main() { return loop (i) { return (true,) } }"}


def occupy(daemon, workers=1):
    """Gives the connections of runs that go on until those are closed."""
    clients = [daemon.client().send("POST", "/v1/run", ENDLESS) for _ in range(workers)]
    daemon.await_metric(BUSY, workers)
    return clients


def test_changes_to_the_store_pass_a_full_queue_of_runs(start_daemon):
    daemon = start_daemon("--workers", 2, "--max-queue", 1)
    client = daemon.client()
    old = client.put("/v1/models/prod", adder(1)).ok()["id"]
    occupy(daemon, 2)
    daemon.client().send("POST", "/v1/run", ENDLESS)
    daemon.await_metric(QUEUED_RUNS, 1)
    new = client.put("/v1/models/prod", adder(2)).ok()["id"]
    client.put("/v1/models/prod", {"model": old}).ok()
    client.delete(f"/v1/models/{new}").ok()
    assert (daemon.metric(BUSY), daemon.metric(QUEUED_RUNS)) == (2, 1)


def test_only_runs_wait_for_a_worker_that_is_sharing_weights(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    (running,) = occupy(daemon)  # so that both spares start, which takes the lock
    model_id = client.post("/v1/models", product(2)).ok()["id"]
    client.post("/v1/infer", adder(1)).ok()
    running.close()
    client.post("/v1/run", FIRST_REQUEST).ok()
    with (daemon.store / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert weight_of_product(client, model_id) == 1
        client.post("/v1/infer", adder(1)).ok()
        client.put("/v1/models/-", adder(1)).error(400, "invalid-name")


LIMITED = FIRST_REQUEST | {"timeout_ms": 100}
INFERENCE = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [1]}]}
WAYS_TO_GIVE_A_LIMIT = {
    "query": ("/v1/run?timeout_ms=100", FIRST_REQUEST),
    "envelope": ("/v1/run", LIMITED),
    "form": ("/v1/run", form({"request": FIRST_REQUEST, "timeout_ms": "100"})),
    "gzip": ("/v1/run", gzip.compress(json.dumps(LIMITED).encode()), {"Content-Encoding": "gzip"}),
    "protocol": ("/v2/models/a/infer", INFERENCE | {"parameters": {"timeout": 100_000}}),
}


@pytest.mark.parametrize("way", WAYS_TO_GIVE_A_LIMIT)
def test_a_time_limit_ends_the_wait(start_daemon, way):
    daemon = start_daemon()
    daemon.client().put("/v1/models/a", adder(1)).ok()
    occupy(daemon)
    error = daemon.client().post(*WAYS_TO_GIVE_A_LIMIT[way]).error(504, "timeout")
    assert "100 ms (timeout_ms) in the queue" in error["message"]
    assert daemon.metric(BUSY) == 1


def test_a_limit_that_the_front_cannot_see_counts_the_queue_too(start_daemon):
    daemon = start_daemon()
    (running,) = occupy(daemon)
    hidden = daemon.client().send("POST", "/v1/run", json.dumps(LIMITED).encode("utf-16"))
    daemon.await_metric(QUEUED_RUNS, 1)
    daemon.client().post("/v1/run", LIMITED).error(504, "timeout")
    running.close()
    hidden.receive().error(504, "timeout")


def test_an_input_with_the_name_of_the_option_is_no_limit(start_daemon):
    daemon = start_daemon()
    (running,) = occupy(daemon)
    request = {"module": "fn main(timeout_ms: int64[]) { return timeout_ms }"}
    waiting = daemon.client().send("POST", "/v1/run", request | {"inputs": {"timeout_ms": 1}})
    daemon.client().post("/v1/run", LIMITED).error(504, "timeout")
    running.close()
    assert waiting.receive().ok()["result"]["data"] == [1]


def order_of(daemon, names):
    """Queues a run of each model behind a stopped worker, and gives the order of the answers."""
    clients = []
    with daemon.frozen():
        for waiting, name in enumerate(names):
            client = daemon.client({"X-Request-Id": f"turn-{name}"})
            clients.append(client.send("POST", "/v1/run", run_of(name, [1 / 256])))
            daemon.await_metric(*((QUEUED_RUNS, waiting) if waiting else (BUSY, 1)))
    for client in clients:
        client.receive().ok()

    def turns():
        return [x["id"][5:] for x in daemon.log() if x.get("id", "").startswith("turn-")]

    wait_until(lambda: len(turns()) == len(names))
    return turns()


def start_with_models(start_daemon, *flags):
    daemon = start_daemon(*flags)
    daemon.client().put("/v1/models/long", slow_run(200, 256)["module"]).ok()
    daemon.client().put("/v1/models/short", adder(1)).ok()
    return daemon


def test_short_runs_wait_for_one_long_one(start_daemon):
    order = order_of(start_with_models(start_daemon), ["long"] * 6 + ["short"] * 2)
    assert order == ["long"] + ["short"] * 2 + ["long"] * 5


def test_a_long_run_is_not_left_behind_a_crowd_of_short_ones(start_daemon):
    order = order_of(start_with_models(start_daemon), ["short"] * 30 + ["long"])
    assert order.index("long") < 25


def test_one_model_cannot_fill_the_queue_for_the_others(start_daemon):
    daemon = start_with_models(start_daemon, "--max-queue", 3)
    (running,) = occupy(daemon)
    crowd = []
    for waiting in (1, 2, 3):
        crowd.append(daemon.client().send("POST", "/v1/run", run_of("long", [1 / 256])))
        daemon.await_metric(QUEUED_RUNS, waiting)
    short = daemon.client().send("POST", "/v1/run", run_of("short"))
    crowd[-1].receive().error(503, "queue-full")
    running.close()
    short.receive().ok()
