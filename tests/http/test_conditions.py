"""Preconditions and request targets, as RFC 9110 and RFC 9112 have them."""

import http.client
import json

import pytest
from harness import Reply
from samples import FIRST_REQUEST, adder

PATH = "/v1/models/conditional"


def ask(daemon, method, target, *lines, body=None):
    content = json.dumps(body).encode() if body else b""
    head = [f"{method} {target} HTTP/1.1", *lines, f"Content-Length: {len(content)}", "", ""]
    if not any(line.startswith("Host") for line in lines):
        head.insert(1, "Host: localhost")
    with daemon.socket() as connection:
        connection.sendall("\r\n".join(head).encode() + content)
        response = http.client.HTTPResponse(connection, method=method)
        response.begin()
        return Reply.read(response)


@pytest.mark.parametrize(
    ("lines", "reading", "changing"),
    [
        (['If-Match: "ID"'], 200, 200),
        (["If-Match: ID"], 200, 200),
        (["If-Match: *"], 200, 200),
        (['If-Match: W/"ID"'], 412, 412),
        (['If-Match: "*"'], 412, 412),
        (['If-Match: "a,ID,b"'], 412, 412),
        (['If-Match: "other"', 'if-match: W/"x", "ID"'], 200, 200),
        (['If-None-Match: "other"'], 200, 200),
        (['If-None-Match: "*"'], 200, 200),
        (["If-None-Match: *"], 304, 412),
        (['If-None-Match: W/"ID"'], 304, 412),
        (['If-None-Match: "other"', 'If-None-Match: "ID"'], 304, 412),
        (['If-None-Match: "ID"', 'If-Match: "other"'], 412, 412),
    ],
)
def test_conditions_on_a_model(daemon, client, lines, reading, changing):
    model_id = client.put(PATH, adder(1)).ok()["id"]
    lines = [line.replace("ID", model_id) for line in lines]
    methods = {"GET": None, "HEAD": None, "PUT": adder(1), "DELETE": None}
    statuses = [ask(daemon, x, PATH, *lines, body=body).status for x, body in methods.items()]
    assert statuses == [reading, reading, changing, changing]


def test_not_modified_has_the_tag_and_leaves_the_connection_usable(client):
    tag = client.put(PATH, adder(1)).headers["ETag"]
    reply = client.get(PATH, {"If-None-Match": tag})
    assert (reply.status, reply.headers["ETag"], reply.body) == (304, tag, b"")
    client.get(PATH).ok()


def test_a_request_that_fails_anyway_keeps_its_status(client):
    other = {"If-Match": '"other"'}
    client.get("/v1/models/never-stored", other).error(404)
    client.delete("/v1/models/never-stored", other).error(404)
    client.delete("/v1/models/" + client.put(PATH, adder(1)).ok()["id"], other).error(409)


def test_targets_without_a_tag(client):
    client.get("/healthz", {"If-Match": '"x"'}).error(412, "precondition-failed")
    client.get("/v1/models", {"If-None-Match": '"x"'}).ok()
    assert client.get("/v1/models", {"If-None-Match": "*"}).status == 304
    client.post("/v1/run", FIRST_REQUEST, {"If-Match": '"x"'}).error(412, "precondition-failed")


def test_a_target_in_absolute_form(daemon):
    ask(daemon, "POST", f"{daemon.url}/v1/run?threads=1", body=FIRST_REQUEST).ok()
    assert ask(daemon, "GET", "HTTP://localhost/v2").json["name"] == "relaxd"
    assert daemon.url in ask(daemon, "GET", daemon.url).text


def test_its_authority_takes_the_place_of_host(daemon):
    ask(daemon, "GET", "http://localhost/v1/models", "Host: elsewhere.test").ok()
    ask(daemon, "GET", "http://elsewhere.test/v1/models").error(403, "foreign-host")
