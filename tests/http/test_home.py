"""GET /: the usage, and the files of the page. tests/browser/ uses the page itself."""

import pytest
from harness import ROOT
from shell import paste

BROWSER = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8"}


@pytest.mark.parametrize("token", [None, "secret"])
def test_the_usage_works_as_pasted(start_daemon, tmp_path, token):
    (tmp_path / "tokens").write_text("secret\n")
    daemon = start_daemon(*["--token-file", tmp_path / "tokens"] * bool(token))
    usage = paste(f"curl {daemon.url}", tmp_path)
    printed = paste(usage, tmp_path, **({"RELAXD_TOKEN": token} if token else {}))
    for expected in ("p: float32[n, 6]", "0.665241", "first NaN", "nn.conv2d(", '"openapi"'):
        assert expected in printed
    assert "error[" not in printed


def test_the_usage_repeats_only_a_plain_host(client):
    proxied = client.get("/", {"Host": "models.example:8443", "X-Forwarded-Proto": "https"})
    assert "curl 'https://models.example:8443/v1/ops" in proxied.text
    assert "curl 'http://localhost:8080/v1/ops" in client.get("/", {"Host": "a'b c"}).text


def test_a_browser_gets_the_page_under_a_strict_policy(client):
    page = client.get("/", BROWSER)
    assert page.body == (ROOT / "clients/web/index.html").read_bytes()
    assert page.headers["Vary"] == "Accept"
    policy = dict(x.split(" ", 1) for x in page.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'", "'script'"}
    assert client.get("/?format=text", BROWSER).text.startswith("# relaxd")


def test_every_file_of_the_page_is_built_in(client):
    types = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/"}
    for file in (ROOT / "clients/web").iterdir():
        reply = client.get(f"/web/{file.name}")
        assert reply.body == file.read_bytes()
        assert reply.headers["Content-Type"].startswith(types[file.suffix])
    client.get("/web/missing.js").error(404, "unknown-route")
