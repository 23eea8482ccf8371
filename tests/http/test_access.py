"""Tokens, TLS, and requests that other web pages make."""

import http.client
import ssl
import subprocess

import pytest
from harness import refusal
from relaxd import Client as PythonClient
from samples import FIRST_REQUEST, adder, spread


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def guarded(start_daemon, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("\ufeff# the team\n\nwriter-secret  # deploys\r\n reader-secret read-only\n")
    return start_daemon("--token-file", tokens)


def test_routes_need_a_token(guarded):
    wrong = [{}, bearer(""), bearer("writer-secre"), bearer("writer-secrets"), bearer("read-only")]
    for headers in [*wrong, bearer("#"), {"Authorization": "Basic writer-secret"}]:
        client = guarded.client(headers)
        for reply in (client.post("/v1/run", FIRST_REQUEST), client.get("/metrics")):
            reply.error(401, "unauthorized")
            assert reply.headers["WWW-Authenticate"] == "Bearer"
    guarded.client().get("/healthz").ok()
    guarded.client().get("/readyz").ok()


def test_a_read_only_token_runs_but_does_not_store(guarded):
    guarded.client(bearer("writer-secret")).put("/v1/models/a", adder(1)).ok()
    reader = guarded.client(bearer("reader-secret"))
    reader.post("/v1/models", adder(2)).error(403, "read-only-token")
    reader.put("/v1/models/a", adder(2)).error(403, "read-only-token")
    reader.delete("/v1/models/a").error(403, "read-only-token")
    reader.post("/v1/run", FIRST_REQUEST).ok()
    assert len(reader.get("/v1/models").ok()["models"]) == 1
    guarded.stop()
    assert "secret" not in guarded.log_path.read_text()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"# none\n", "holds no token"),
        (b"a\nb readonly\n", "tokens:2"),
        (b"a\n read-only\n", "no token before"),
        ("# the team\n".encode("utf-16"), "UTF-16"),
        (None, "No such file"),
    ],
)
def test_a_bad_token_file_stops_the_start(relaxd, tmp_path, text, complaint):
    if text:
        (tmp_path / "tokens").write_bytes(text)
    assert complaint in refusal(relaxd, tmp_path / "store", "--token-file", tmp_path / "tokens")


def test_another_address_needs_tokens_or_consent(relaxd, tmp_path):
    assert "--allow-anonymous" in refusal(relaxd, tmp_path, "--host", "0.0.0.0")


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://127.0.0.1:1", ""])
def test_other_origins_are_refused(client, origin):
    reply = client.post("/v1/models", adder(1), {"Origin": origin})
    reply.error(403, "foreign-origin")
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_the_daemons_own_origin_is_served(daemon, client):
    client.post("/v1/run", FIRST_REQUEST, {"Origin": daemon.url}).ok()


def test_hosts(start_daemon):
    client = start_daemon("--allow-hosts", "models.test,other.test").client()
    for host in ("localhost:8080", "LOCALHOST", "127.0.0.1", "[::1]:80", "other.test:443"):
        client.get("/v1/models", {"Host": host}).ok()
    for host in ("rebound.test", "localhost.rebound.test", "127.0.0.1.rebound.test", "models"):
        reply = client.get("/v1/models", {"Host": host, "Origin": f"http://{host}"})
        assert "--allow-hosts" in reply.error(403, "foreign-host")["message"]


def test_any_host_is_served_with_a_token_or_by_consent(guarded, start_daemon):
    guarded.client(bearer("reader-secret")).get("/v1/models", {"Host": "models.test"}).ok()
    start_daemon("--allow-hosts", "*").client().get("/v1/models", {"Host": "models.test"}).ok()


def test_tls(start_daemon, relaxd, relaxctl, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1"
    names = ["-subj", "/CN=relaxd", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)

    daemon = start_daemon("--tls-cert", certificate, "--tls-key", key)
    assert daemon.url.startswith("https://")
    relaxctl("models", "--url", daemon.url, "--cacert", certificate)
    assert "certificate" in relaxctl("models", "--url", daemon.url, status=2).stderr
    trusting = ssl.create_default_context(cafile=certificate)
    with PythonClient(daemon.url, tls=trusting) as python_client:
        assert python_client.models() == python_client.models() == []
    client = daemon.client(tls=trusting)
    assert f"curl '{daemon.url}/v1/" in client.get("/").text
    client.post("/v1/run", FIRST_REQUEST).ok()
    assert client.post("/v1/run", spread(4 << 20)).ok()["result"]["shape"] == [4 << 20]
    client.post("/v1/nothing", bytes(4 << 20)).error(404)
    with pytest.raises((OSError, http.client.HTTPException)):
        daemon.client().get("/healthz")
    assert "PEM" in refusal(relaxd, tmp_path / "store", "--tls-cert", key, "--tls-key", key)
