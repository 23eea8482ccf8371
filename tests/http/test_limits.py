"""The daemon's limits, each at its value and one past it, and clients that take their time."""

import gzip
import http.client
import re
import subprocess
import time
from pathlib import Path

import onnx_graphs
import pytest
from harness import Reply, refusal, wait_until
from limits import assert_boundary, limit
from samples import FIRST_REQUEST, adder, padded, run_of, slow_run, spread

HEALTH = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"


def head(length, extra=""):
    lines = f"POST /v1/run HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{extra}\r\n"
    return lines.encode()


def reply_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return Reply.read(response)


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


@pytest.mark.parametrize("wrap", [bytes, lambda body: iter([body])], ids=["sized", "chunked"])
def test_body_size(start_daemon, wrap):
    client = start_daemon("--max-body-bytes", "1K").client()
    client.post("/v1/run", wrap(padded(FIRST_REQUEST, 1024))).ok()
    for size in (1025, 20 << 20):
        error = client.post("/v1/run", wrap(padded(FIRST_REQUEST, size))).error(413)
        assert "1024 bytes (--max-body-bytes)" in error["message"]


def test_expanded_body_size(start_daemon):
    client = start_daemon("--max-body-bytes", "1K").client()
    client.post("/v1/run", gzip.compress(padded(FIRST_REQUEST, 1024))).ok()
    reply = client.post("/v1/run", gzip.compress(padded(FIRST_REQUEST, 1025)))
    error = reply.error(413, "body-too-large")
    assert "1024 bytes (--max-body-bytes)" in error["message"]


@pytest.mark.parametrize("extra", ["", "Expect: 100-continue\r\n"])
def test_a_huge_body_is_refused_before_it_is_sent(daemon, extra):
    with daemon.socket() as connection:
        connection.sendall(head(1 << 50, extra))
        reply_on(connection).error(413, "body-too-large")


def test_head_size(daemon):
    def ask(size):
        start = HEALTH[:-2] + b"Padding: "
        with daemon.socket() as connection:
            connection.sendall(start.ljust(size - 4, b"x") + b"\r\n\r\n")
            return reply_on(connection)

    assert_boundary("RX_MAX_HEAD_BYTES", ask, 431)


def test_name_length(client):
    def store_under(length):
        return client.put("/v1/models/" + "n" * length, adder(1))

    assert_boundary("RX_MAX_NAME_LENGTH", store_under, 400)


@pytest.mark.parametrize(
    ("flag", "name"),
    [
        ("--timeout-ms", "RX_DEFAULT_TIMEOUT_MS"),
        ("--max-reply-bytes", "RX_DEFAULT_REPLY_BYTES"),
        ("--max-tensor-bytes", "RX_DEFAULT_TENSOR_BYTES"),
        ("--max-store-bytes", "RX_DEFAULT_STORE_BYTES"),
        ("--max-states", "RX_DEFAULT_STATES"),
        ("--max-state-bytes", "RX_DEFAULT_STATE_BYTES"),
        ("--state-idle-seconds", "RX_DEFAULT_STATE_IDLE_SECONDS"),
        ("--max-queue", "RX_DEFAULT_QUEUE_LENGTH"),
        ("--max-connections", "RX_DEFAULT_CONNECTIONS"),
        ("--idle-seconds", "RX_DEFAULT_IDLE_SECONDS"),
        ("--drain-timeout-ms", "RX_DEFAULT_DRAIN_MS"),
    ],
)
def test_a_flag_has_its_default_from_the_header(relaxd, flag, name):
    """The other tests set these flags to small values, and go to those and one past them."""
    usage = subprocess.check_output([relaxd, "--help"], text=True)
    number, unit = re.search(rf"{flag} .*\((\d+)(G?)\)", usage).groups()
    assert int(number) << (30 if unit else 0) == limit(name)


def test_threads(start_daemon, relaxd, tmp_path):
    most = limit("RX_MAX_THREADS")
    request = slow_run(1) | {"threads": most}
    reply = start_daemon("--threads", most).client().post("/v1/run", request)
    assert reply.ok()["result"]["data"] == [512]
    assert f"from 1 to {most}" in refusal(relaxd, tmp_path, "--threads", most + 1)


def test_plugins(relaxd, tmp_path):
    """With as many as are allowed, the daemon gets as far as looking for the first."""
    most = limit("RX_MAX_PLUGINS")
    flags = ["--plugin", tmp_path / "absent.so"]
    assert "cannot load" in refusal(relaxd, tmp_path, "--workers", 1, *flags * most)
    assert f"--plugin may be given at most {most}" in refusal(relaxd, tmp_path, *flags * (most + 1))


def test_buffered_bytes(start_daemon):
    daemon = start_daemon("--max-buffered-bytes", 10_000, "--max-body-bytes", 10_000)
    slow = daemon.socket()
    slow.sendall(head(7000) + b" " * 6000)
    daemon.await_metric("relaxd_buffered_bytes", 6000)
    daemon.client().post("/v1/run", padded(FIRST_REQUEST, 4000)).ok()
    refused = daemon.client().post("/v1/run", padded(FIRST_REQUEST, 4001))
    assert "--max-buffered-bytes" in refused.error(503, "overloaded")["message"]
    slow.close()
    daemon.await_metric("relaxd_buffered_bytes", 0)


def test_a_slow_sender_gives_way_when_buffers_run_short(start_daemon):
    """Both senders keep sending, so neither is idle."""
    size, enough = 64 << 20, 4 * limit("RX_MIN_BYTES_PER_SECOND")
    daemon = start_daemon("--max-buffered-bytes", size, "--max-body-bytes", size)
    slow, steady = daemon.socket(), daemon.socket()
    for sender in (slow, steady):
        sender.sendall(head(size // 2) + b" ")
    daemon.await_metric("relaxd_buffered_bytes", 2)

    def is_one_displaced():
        slow.sendall(b" ")
        steady.sendall(b" " * enough)
        time.sleep(0.1)
        with daemon.socket() as newcomer:
            newcomer.sendall(head(size))
            reply_on(newcomer).error(503, "overloaded")
        return daemon.metric("relaxd_connections_displaced_total") == 1

    wait_until(is_one_displaced)
    assert is_closed(slow)
    steady.setblocking(False)
    with pytest.raises(BlockingIOError):
        steady.recv(1)


def test_unread_replies_are_bounded_and_give_way(start_daemon):
    """The requests are admitted while the buffers are empty. One reply is enough to fill them."""
    daemon = start_daemon("--max-buffered-bytes", "1M", "--max-body-bytes", "1M")
    with daemon.frozen():
        stalled = daemon.client().send("POST", "/v1/run", spread(4 << 20))
        daemon.await_metric("relaxd_workers_busy", 1)
        later = daemon.client().send("POST", "/v1/run", spread(4 << 20))
        daemon.await_metric('relaxd_queue_length{lane="run"}', 1)
    assert "--max-buffered-bytes" in later.receive().error(503, "overloaded")["message"]
    wait_until(lambda: later.post("/v1/run", FIRST_REQUEST).status == 200)
    with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
        stalled.receive()


def test_reply_size(start_daemon, client):
    request = padded(adder(1), 0)
    size = len(client.post("/v1/legalize", request).body)
    start_daemon("--max-reply-bytes", size).client().post("/v1/legalize", request).ok()
    reply = start_daemon("--max-reply-bytes", size - 1).client().post("/v1/legalize", request)
    assert "--max-reply-bytes" in reply.error(422, "limit-exceeded")["message"]


def test_tensor_bytes(start_daemon):
    def run_within(most):
        return start_daemon("--max-tensor-bytes", most).client().post("/v1/run", spread(1 << 18))

    needed = 1 << 20  # the result; each refusal says what is needed beside it
    while (reply := run_within(needed)).status != 200:
        more, in_use, most = map(int, re.findall(r"\d+", reply.error(422)["message"]))
        assert needed == most < more + in_use < 3 << 20
        needed = more + in_use
    assert "--max-tensor-bytes" in run_within(needed - 1).error(422, "out-of-memory")["message"]


def test_models_run_from_a_cache_too_small_for_them(start_daemon):
    client = start_daemon("--max-cache-bytes", 1).client()
    ids = [client.post("/v1/models", adder(amount)).ok()["id"] for amount in range(3)]
    for amount in (0, 1, 2, 0):
        assert client.post("/v1/run", run_of(ids[amount])).ok()["result"]["data"] == [1 + amount]


def test_the_model_used_longest_ago_leaves_a_full_cache(start_daemon):
    daemon = start_daemon("--workers", 1)
    client, maps = daemon.client(), Path(f"/proc/{daemon.workers()[0]}/maps")

    def run_another(amount):
        stored = client.post("/v1/models", adder(amount)).ok()["id"]
        client.post("/v1/run", run_of(stored)).ok()
        return stored

    def cached():
        return set(re.findall(r"/models/(\w+)", maps.read_text()))

    ids = [run_another(amount) for amount in range(limit("RX_MAX_CACHED_MODELS"))]
    assert cached() == set(ids)
    client.post("/v1/run", run_of(ids[0])).ok()
    ids[1] = run_another(-1)
    assert cached() == set(ids)


def test_a_newcomer_displaces_the_most_silent_connection(start_daemon):
    daemon = start_daemon("--max-connections", 3)
    connections = [daemon.socket() for _ in range(3)]
    for index in (0, 1, 2, 0):
        connections[index].sendall(HEALTH)
        reply_on(connections[index]).ok()
    daemon.client().get("/healthz").ok()
    assert is_closed(connections[1])
    for index in (0, 2):
        connections[index].sendall(HEALTH)
        reply_on(connections[index]).ok()


def test_slow_clients_neither_lock_others_out_nor_displace_work(start_daemon):
    daemon = start_daemon("--max-connections", 8)
    with daemon.frozen():
        waiting = daemon.client().send("POST", "/v1/run", FIRST_REQUEST)
        daemon.await_metric("relaxd_workers_busy", 1)
        for index in range(150):
            daemon.socket().sendall([b"", b"POST /v1/ru", head(100) + b"{"][index % 3])
        daemon.client().get("/healthz").ok()
    waiting.receive().ok()
    daemon.client().post("/v1/run", FIRST_REQUEST).ok()


def test_a_reader_that_stalls_does_not_hold_a_worker(start_daemon):
    daemon = start_daemon()
    stalled = daemon.client().send("POST", "/v1/run", spread(4 << 20))
    response = stalled.connection.getresponse()
    daemon.client().post("/v1/run", FIRST_REQUEST).ok()
    assert Reply.read(response).ok()["result"]["shape"] == [4 << 20]


def test_idle_time(start_daemon):
    daemon = start_daemon("--idle-seconds", 1)
    with daemon.frozen():
        waiting = daemon.client().send("POST", "/v1/run", FIRST_REQUEST)
        silent, unfinished = daemon.socket(), daemon.socket()
        unfinished.sendall(head(100))
        assert is_closed(silent) and is_closed(unfinished)
    waiting.receive().ok()


def test_indexed_outputs(client):
    graph = onnx_graphs.model("(float[100] x) => (y) { y = Neg(x) }")

    def ask(count):
        return onnx_graphs.post_infer(client, graph, outputs=[f"y[{i}]" for i in range(count)])

    assert_boundary("RX_MAX_INDEXED_OUTPUTS", ask)


def carrying(count):
    inputs = ", ".join(f"float[1] past{i}" for i in range(count))
    outputs = ", ".join(f"present{i}" for i in range(count))
    nodes = "\n".join(f"present{i} = Neg(past{i})" for i in range(count))
    graph = f"(float[1] x, {inputs}) => (y, {outputs}) {{ y = Neg(x) {nodes} }}"
    return onnx_graphs.model(graph).SerializeToString()


def test_carried_tensors(start_daemon):
    client = start_daemon().client()
    assert_boundary(
        "RX_MAX_CARRIED", lambda n: client.post("/v1/models?carry=present*:past*", carrying(n))
    )


def test_the_length_of_a_sequence_id(start_daemon):
    client = start_daemon().client()
    client.put("/v1/models/m?carry=present*:past*", carrying(1)).ok()
    x = {"name": "x", "datatype": "FP32", "shape": [1], "data": [1]}

    def ask(length):
        parameters = {"sequence_id": "s" * length, "sequence_start": True}
        return client.post("/v2/models/m/infer", {"parameters": parameters, "inputs": [x]})

    most = limit("RX_MAX_SEQUENCE_ID_LENGTH")
    assert ask(most).status == 200 and str(most) in ask(most + 1).error(400)["message"]
