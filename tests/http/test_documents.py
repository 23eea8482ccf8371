"""/openapi.json and /module.schema.json stay true to the daemon."""

import re

import pytest
from harness import ROOT
from samples import FIRST_REQUEST, adder, module, run_of

jsonschema = pytest.importorskip("jsonschema")


def check(schema, instance):
    jsonschema.Draft202012Validator(schema).validate(instance)


@pytest.fixture
def openapi(client):
    return client.get("/openapi.json").json


def test_every_route_is_described(openapi):
    table = (ROOT / "server/front/routes.c").read_text()
    served = set(re.findall(r'\{"([A-Z]+)", "(/[^"]*)"', table))
    paths = openapi["paths"]
    described = {(m.upper(), path) for path in paths for m in paths[path] if m != "parameters"}
    assert served == described


def test_every_envelope_field_is_described(openapi):
    options = (ROOT / "core/service/requests/options.def").read_text()
    read = set(re.findall(r"^RX_OPTION\((\w+)", options, re.MULTILINE))
    assert "module" in read
    assert read <= openapi["components"]["schemas"]["Envelope"]["properties"].keys()


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("post", "/v1/run", FIRST_REQUEST),
        ("post", "/v1/run", run_of(adder(1)) | {"trace": True, "watch": ["y"]}),
        ("post", "/v1/infer", FIRST_REQUEST["module"]),
        ("post", "/v1/infer", adder("undefined")),
        ("post", "/v1/infer", {"module": "fn main() { return 1 }"}),
        ("post", "/v1/infer", {"$schema": "module.schema.json", **adder(1)}),
        ("post", "/v1/legalize", FIRST_REQUEST["module"]),
        ("post", "/v1/models", adder(1)),
        ("get", "/v1/models", None),
        ("get", "/v1/ops", None),
        ("get", "/v1/passes", None),
        ("post", "/v1/transform", {"module": adder(1), "passes": ["fuse"]}),
    ],
)
def test_requests_and_replies_fit(client, openapi, method, path, body):
    def resolved(item):
        *_, group, name = item.get("$ref", "/").split("/")
        item = openapi["components"][group][name] if name else item
        return item["content"]["application/json"]["schema"] | {"components": openapi["components"]}

    operation = openapi["paths"][path][method]
    if body:
        check(resolved(operation["requestBody"]), body)
    reply = client.request(method.upper(), path, body)
    check(resolved(operation["responses"]["200" if reply.status == 200 else "4XX"]), reply.json)


@pytest.mark.parametrize(
    "wrong",
    [
        {"function": {}},
        module("float32", [], "x"),
        module("float32[]", [{"let": "y", "op": "add", "arguments": ["x", "x"]}], "y"),
        module("float32[]", [{"let": "y", "if": "x"}], "y"),
        module({"kind": "matrix"}, [], "x"),
    ],
)
def test_the_module_schema_and_the_daemon_refuse_the_same(client, wrong):
    schema = client.get("/module.schema.json").json
    check(schema, FIRST_REQUEST["module"])
    with pytest.raises(jsonschema.ValidationError):
        check(schema, wrong)
    assert client.post("/v1/infer", wrong).status in (400, 422)


def test_a_module_may_name_its_schema(client):
    module = {"$schema": "module.schema.json", **FIRST_REQUEST["module"]}
    check(client.get("/module.schema.json").json, module)
    client.post("/v1/infer", module).ok()
