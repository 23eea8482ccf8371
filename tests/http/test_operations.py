"""Flags, the log, metrics and draining."""

import os
import re
import shutil
import socket
import subprocess

import pytest
from harness import PATIENCE, ROOT, refusal, wait_until
from samples import FIRST_REQUEST, slow_run


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--worker", "1"], "unknown option '--worker'"),
        (["--workers"], "needs a value"),
        (["--workers", "0"], "from 1 to 1024"),
        (["--workers=1025"], "from 1 to 1024"),
        (["--port", "80x"], "'80x'"),
        (["--max-body-bytes", "99999999999T"], "K, M, G or T"),
        (["--max-body-bytes", "9G", "--max-buffered-bytes", "8G"], "--max-buffered-bytes"),
        (["--log", "all"], "requests, errors or off"),
        (["--tls-key", "key.pem"], "go together"),
        (["--store", "/dev/null/store"], "Not a directory"),
    ],
)
def test_wrong_flags(relaxd, tmp_path, flags, complaint):
    assert complaint in refusal(relaxd, tmp_path, *flags)


def test_a_port_in_use(relaxd, tmp_path, daemon):
    assert "--port" in refusal(relaxd, tmp_path, "--port", daemon.port)


def test_every_flag_is_documented(relaxd):
    usage = subprocess.run([relaxd, "--help"], check=True, capture_output=True, text=True).stdout
    flags = set(re.findall(r"^  (--[a-z-]+) ", usage, re.MULTILINE))
    manual = (ROOT / "docs/deployment.md").read_text()
    assert "--max-queue" in flags
    assert not {flag for flag in flags if f"`{flag}" not in manual}


def test_environment_variables_yield_to_flags(start_daemon, relaxd, tmp_path):
    of_a_service = {"RELAXD_PORT": "tcp://127.0.0.1:8080"}  # as Kubernetes sets it
    daemon = start_daemon(env={"RELAXD_MAX_BODY_BYTES": "10", "RELAXD_WORKERS": "3"} | of_a_service)
    daemon.client().post("/v1/run", FIRST_REQUEST).error(413)
    assert len(daemon.workers()) == 1
    assert "RELAXD_THREADS" in refusal(relaxd, tmp_path, env={"RELAXD_THREADS": "many"})


def test_defaults_follow_the_usable_processors(relaxd):
    one = {min(os.sched_getaffinity(0))}
    usage = subprocess.check_output(
        [relaxd, "--help"], text=True, preexec_fn=lambda: os.sched_setaffinity(0, one)
    )
    assert re.findall(r"--(?:workers|threads) N.*\((\d+)\)", usage) == ["1", "1"]


def test_one_log_line_for_each_request(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    replies = [
        client.post("/v1/run", FIRST_REQUEST, {"X-Request-Id": "trace-1"}),
        client.get("/%0a%22%5c%ff", {"X-Request-Id": 'not "safe"'}),
        client.get("/" + "%01" * 4000),
    ]
    daemon.stop()
    lines = [line for line in daemon.log() if line["event"] == "request"]
    assert [line["id"] for line in lines] == [reply.headers["X-Request-Id"] for reply in replies]
    assert [line["status"] for line in lines] == [200, 404, 404]
    assert (lines[0]["id"], lines[0]["sent"]) == ("trace-1", len(replies[0].body))
    assert re.fullmatch("[0-9a-f]{16}", lines[1]["id"])
    assert lines[1]["path"] == '/%0A"\\%FF'


def test_a_log_of_errors_only(start_daemon):
    daemon = start_daemon("--log", "errors", "--timeout-ms", 20)
    daemon.client().get("/healthz").ok()
    daemon.client().post("/v1/run", slow_run()).error(504)
    daemon.stop()
    assert [line["status"] for line in daemon.log() if line["event"] == "request"] == [504]


def test_a_log_that_nobody_reads_costs_only_lines(start_daemon):
    daemon = start_daemon(stderr=subprocess.PIPE)
    client = daemon.client()
    with daemon.process.stderr:
        for _ in range(6000):
            assert client.get("/" + "x" * 250).status == 404
        assert daemon.metric("relaxd_log_lines_dropped_total") > 0


def test_metrics_count_by_route_and_never_quote_clients(start_daemon):
    daemon = start_daemon()
    client = daemon.client()
    for path in ("/v1/models/private", "/v1/models/private2", "/private"):
        client.get(path).error(404)
    labels = 'method="GET",route="/v1/models/{model}"'
    assert daemon.metric(f'relaxd_requests_total{{{labels},status="404"}}') == 2
    assert daemon.metric(f'relaxd_request_duration_seconds_bucket{{{labels},le="120"}}') == 2
    assert "private" not in client.get("/metrics").text


@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not installed")
def test_promtool_accepts_the_metrics(client):
    client.post("/v1/run", FIRST_REQUEST).ok()
    subprocess.run(["promtool", "check", "metrics"], input=client.get("/metrics").body, check=True)


def refuses_connections(daemon):
    try:
        daemon.socket().close()
    except ConnectionError:
        return True
    return False


def test_sigterm_finishes_what_has_begun(start_daemon):
    daemon = start_daemon()
    idle = [daemon.client() for _ in range(2)]
    for client in idle:
        client.get("/readyz").ok()
    with daemon.frozen():
        begun = [daemon.client().send("POST", "/v1/run", FIRST_REQUEST) for _ in range(2)]
        daemon.await_metric('relaxd_queue_length{lane="run"}', 1)
        daemon.process.terminate()
        wait_until(lambda: refuses_connections(daemon))
        idle[0].get("/readyz").error(503, "draining")
        late = idle[1].post("/v1/run", FIRST_REQUEST)
        late.error(503, "draining")
        assert late.headers["Retry-After"] == "1"
    for client in begun:
        client.receive().ok()
    assert daemon.process.wait(PATIENCE) == 0


def test_the_drain_delay_serves_while_balancers_turn_away(start_daemon):
    daemon = start_daemon("--drain-delay-ms", 1000 * PATIENCE)
    daemon.process.terminate()
    wait_until(lambda: daemon.client().get("/readyz").status == 503)
    reply = daemon.client().post("/v1/run", FIRST_REQUEST)
    reply.ok()
    assert reply.headers["Connection"] == "close"


def test_the_drain_has_a_limit(start_daemon):
    daemon = start_daemon("--drain-timeout-ms", 50)
    client = daemon.client().send("POST", "/v1/run", slow_run())
    daemon.await_metric("relaxd_workers_busy", 1)
    daemon.process.terminate()
    assert "--drain-timeout-ms" in client.receive().error(503, "draining")["message"]
    assert daemon.process.wait(PATIENCE) == 0


def test_systemd_is_told_when_the_daemon_is_ready(start_daemon, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(str(tmp_path / "notify"))
        supervisor.settimeout(PATIENCE)
        start_daemon(env={"NOTIFY_SOCKET": str(tmp_path / "notify")})
        assert supervisor.recv(100) == b"READY=1"


def test_a_path_is_no_command_in_the_log(start_daemon):
    daemon = start_daemon()
    daemon.client().get("/a%23%23[error]b").error(404)
    assert wait_until(daemon.log)[-1]["path"] == "/a##%5Berror]b"
