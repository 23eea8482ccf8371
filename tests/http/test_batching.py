"""Runs that wait are joined where that is proved safe, and each gets what it would get alone."""

import os
import signal

import numpy as np
import pytest
from onnx_graphs import model
from tensors import encode
from test_queue import QUEUED_RUNS, occupy

TABLE = np.random.default_rng(0).uniform(-1, 1, (10, 32)).astype(np.float32)
WEIGHT = np.random.default_rng(1).uniform(-1, 1, (32, 32)).astype(np.float32)


def encoder(last="y = Softmax<axis = 2>(h)"):
    graph = f"""(int64[batch, seq] ids, float[1] scale) => (y, turned, constant) {{
      words = Gather(table, ids)
      product = MatMul(words, weight)
      h = Mul(product, scale)
      {last}
      turned = Transpose<perm = [1, 0, 2]>(h)
      constant = Neg(scale) }}"""
    return model(graph, table=TABLE, weight=WEIGHT).SerializeToString()


def request(seed, rows=1, seq=3, scale=2, **options):
    ids = np.random.default_rng(seed).integers(0, 10, (rows, seq))
    inputs = {"ids": encode(ids), "scale": encode(np.full(1, scale, np.float32))}
    return {"model": "m", "inputs": inputs, "encoding": "base64", **options}


def essence(reply):
    return reply.status, {key: value for key, value in reply.json.items() if key != "timing"}


class Crowd:
    """One worker, which is kept busy until the requests all wait."""

    def __init__(self, daemon, body):
        self.daemon = daemon
        daemon.client().put("/v1/models/m", body).ok()

    def queued(self, requests, route="/v1/run"):
        (self.blocker,) = occupy(self.daemon)
        clients = []
        for body in requests:
            clients.append(self.daemon.client().send("POST", route, body))
            self.daemon.await_metric(QUEUED_RUNS, len(clients))
        return clients

    def joined_count(self):
        """How many requests have run in batches of more than one."""
        alone = self.daemon.metric('relaxd_batch_size_bucket{le="1"}')
        return self.daemon.metric("relaxd_batch_size_sum") - alone

    def check(self, requests, route="/v1/run"):
        """Holds each reply to the one that it gets alone, and gives how many were joined."""
        alone = [essence(self.daemon.client().post(route, body)) for body in requests * 2]
        clients, before = self.queued(requests, route), self.joined_count()
        self.blocker.close()
        assert [essence(client.receive()) for client in clients] == alone[: len(requests)]
        return self.joined_count() - before


@pytest.fixture
def crowd_of(start_daemon):
    return lambda body: Crowd(start_daemon("--workers", 1), body)


def test_waiting_runs_are_joined(crowd_of):
    crowd = crowd_of(encoder())
    requests = [request(seed, rows=1 + seed % 3) for seed in range(6)]
    assert crowd.check(requests) >= 2
    assert crowd.check(requests) >= 2  # and again, when these sizes need no trial


def test_only_runs_of_one_kind_are_joined(crowd_of):
    kinds = [{}, {"seq": 4}, {"scale": 3}, {"outputs": ["turned"]}, {"profile": False}]
    assert crowd_of(encoder()).check([request(i, **kinds[i % 5]) for i in range(10)]) >= 2


def test_the_protocol_is_joined_too(crowd_of):
    def inference(seed):
        ids = {"name": "ids", "datatype": "INT64", "shape": [1, 2], "data": [seed, 1]}
        scale = {"name": "scale", "datatype": "FP32", "shape": [1], "data": [1]}
        return {"id": str(seed), "inputs": [ids, scale]}

    assert crowd_of(encoder()).check([inference(i) for i in range(4)], "/v2/models/m/infer") >= 2


def test_a_model_that_mixes_rows_is_never_joined(crowd_of):
    crowd = crowd_of(encoder("across = Softmax<axis = 0>(h)\ny = Softmax<axis = 1>(across)"))
    assert crowd.check([request(seed) for seed in range(4)]) == 0


def test_company_does_not_meet_a_requirement(crowd_of):
    program = "fn main(x: float32[n]) { require(n % 2 == 0); return exp(x) }"
    requests = [{"model": "m", "inputs": {"x": [1.0] * count}} for count in (1, 1, 2, 2)]
    assert crowd_of(program).check(requests) == 0


@pytest.mark.parametrize("ids", [[[1, 99, 1]], [[1.5]], "nonsense"])
def test_a_bad_input_fails_nobody_else(crowd_of, ids):
    bad = request(0)
    bad["inputs"]["ids"] = ids
    crowd_of(encoder()).check([request(1), bad, request(2), request(3)])


SLOW = """fn main(x: float32[n], turns: int64[]) {
  return (loop (i, v = x) limit turns { return (true, tanh(v)) })[0] }"""


def endless(**options):
    return {"model": "m", "inputs": {"x": [1.0], "turns": 1 << 60}, **options}


def test_a_crash_in_a_batch_fails_only_the_run_that_is_then_alone(crowd_of):
    crowd = crowd_of(SLOW)
    for _ in range(2):
        crowd.daemon.client().post("/v1/run", {"model": "m", "inputs": [[1.0], 1]}).ok()
    clients = crowd.queued([endless(timeout_ms=2500)] * 3)
    crowd.blocker.close()
    crowd.daemon.await_metric(QUEUED_RUNS, 0)
    for pid in crowd.daemon.workers():
        os.kill(pid, signal.SIGKILL)
    assert [client.receive().status for client in clients] == [504] * 3


def test_runs_on_a_state_are_not_joined_or_repeated(crowd_of):
    graph = model("(float[n] x, float[n] sum) => (next) { next = Add(x, sum) }")
    crowd = crowd_of(graph.SerializeToString())
    client = crowd.daemon.client()
    made = {"model": "m", "carry": {"next": "sum"}}
    state = client.post("/v1/states", made).ok()["state"]
    step = {"state": state, "inputs": {"x": [1.0]}, "outputs": ["next"]}
    for _ in range(2):
        client.post("/v1/run", step).ok()
    clients = crowd.queued([step] * 3)
    crowd.blocker.close()
    replies = [each.receive().ok() for each in clients]
    assert [reply["result"]["data"] for reply in replies] == [[3], [4], [5]]
