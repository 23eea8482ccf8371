"""Triton's statistics extension."""

import time

from samples import adder, run_of
from test_queue import INFERENCE, occupy


def statistics(client, path):
    reply = client.get(f"/v2/models/{path}")
    assert reply.status == 200, reply.body
    return {model["name"]: model for model in reply.json["model_stats"]}


def outcomes(model):
    return tuple(model["inference_stats"][kind]["count"] for kind in ("success", "fail"))


def test_runs_are_counted_over_all_workers_and_routes(start_daemon):
    daemon = start_daemon("--workers", 2)
    client = daemon.client()
    client.put("/v1/models/a", adder(1)).ok()
    began = time.time()
    with daemon.frozen():
        pair = [daemon.client().send("POST", "/v2/models/a/infer", INFERENCE) for _ in range(2)]
        daemon.await_metric("relaxd_workers_busy", 2)
    assert [x.receive().status for x in pair] == [200, 200]
    client.post("/v1/run", run_of("a")).ok()
    client.post("/v1/run", run_of("a", [[1]])).error(422)
    client.post("/v2/models/a/infer", b"{").error(400)
    client.post("/v1/infer", {"model": "a"}).ok()

    model = statistics(client, "a/stats")["a"]
    assert statistics(client, "a/versions/1/stats") == statistics(client, "stats") == {"a": model}
    assert (model["inference_count"], model["execution_count"], outcomes(model)) == (3, 3, (3, 2))
    assert began * 1000 <= model["last_inference"] <= time.time() * 1000
    times = model["inference_stats"]
    phases = [times[x] for x in ("queue", "compute_input", "compute_infer", "compute_output")]
    assert all(phase["count"] == 3 and phase["ns"] > 0 for phase in phases)
    assert sum(phase["ns"] for phase in phases) <= times["success"]["ns"]
    (batch,) = model["batch_stats"]
    assert (batch["batch_size"], batch["compute_infer"]) == (1, times["compute_infer"])


def test_a_run_that_fails_in_the_queue_counts(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    client.put("/v1/models/a", adder(1)).ok()
    occupy(daemon)
    client.post("/v2/models/a/infer?timeout_ms=1", INFERENCE).error(504)
    assert outcomes(statistics(client, "a/stats")["a"]) == (0, 1)


def test_the_list_follows_the_store(start_daemon):
    client = start_daemon().client()
    assert statistics(client, "stats") == {}
    client.get("/v2/models/a/stats").error(404, "unknown-model")
    named = client.put("/v1/models/a", adder(1)).ok()["id"]
    unnamed = client.post("/v1/models", adder(2)).ok()["id"]
    assert statistics(client, "stats").keys() == {"a", unnamed}
    client.get("/v2/models/a/versions/2/stats").error(404, "unknown-model")
    for reference in ("a", named):
        client.post("/v1/run", run_of(reference)).ok()
    counts = {name: outcomes(model) for name, model in statistics(client, "stats").items()}
    assert counts == {"a": (1, 0), named: (1, 0), unnamed: (0, 0)}
    client.delete("/v1/models/a").ok()
    client.put("/v1/models/a", adder(3)).ok()
    assert outcomes(statistics(client, "a/stats")["a"]) == (0, 0)
