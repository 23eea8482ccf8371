"""A repository of models: conditions that suit only some, the project file, and `init`."""

import json

import onnx_graphs
import pytest
from cli import limited

BAKED = "fn main(x: float32[batch, seq]) { return reshape(x, [batch, 8]) }"
NO_DAEMON = {"RELAXCTL_URL": ""}


def project(models):
    return {"format": "relaxd-project", "version": 1, "models": models}


def files_of(ended):
    return {entry["file"]: entry for entry in json.loads(ended.stdout)["files"]}


def test_the_report_leads_with_the_flags_to_paste(relaxctl):
    first = relaxctl("check", relaxctl.write("a.rx", limited(8))).stdout.splitlines()[0]
    assert first == "a.rx has its requirements met by --assume 'n <= 8'"


def test_a_baked_size_is_not_offered_as_a_flag(relaxctl):
    printed = relaxctl("check", relaxctl.write("a.rx", BAKED)).stdout
    assert printed.startswith("a.rx works only where seq == 8") and "--assume" not in printed


def test_a_condition_applies_to_the_models_that_have_its_symbols(relaxctl):
    models = relaxctl.write("a.rx", limited(8, "seq")), relaxctl.write("b.rx", limited(4, "h"))
    flags = ["--strict", "--format", "json", "--assume", "seq <= 8", "--assume", "h <= 4"]
    found = files_of(relaxctl("check", *models, *flags))
    assert [found[name]["not_applied"] for name in models] == [["h <= 4"], ["seq <= 8"]]
    stray = files_of(relaxctl("check", *models, *flags, "--assume", "sqe <= 8", status=1))
    messages = [d["message"] for entry in stray.values() for d in entry["diagnostics"]]
    assert messages == ["no model has all the symbols of `sqe <= 8`"]


def test_against_takes_the_saved_assumptions(relaxctl):
    relaxctl("check", relaxctl.write("a.rx", limited(8)), "--assume", "n <= 8", "--save", "i.json")
    relaxctl("check", "-", "--strict", "--against", "i.json", input=limited(8, "renamed"))
    broken = relaxctl("check", relaxctl.write("b.rx", limited(7)), "--against", "i.json", status=1)
    assert "interface-broken" in broken.stdout


@pytest.fixture
def repository(relaxctl):
    relaxctl.write("models/text/a.rx", limited(8, "seq"))
    relaxctl.write("models/b.rx", limited(4, "h"))
    relaxctl.write("models/.cache/c.rx", "not a model")
    options = {
        "models/**/*.rx": {"strict": True, "assume": ["h <= 4"]},
        "models/text/*.rx": {"assume": ["seq <= 8"], "expect": {"return": "float32[seq]"}},
    }
    relaxctl.write("relaxctl.json", project(options))
    return options


def test_a_bare_check_follows_the_project_file(relaxctl, repository):
    found = files_of(relaxctl("check", "--format", "json", env=NO_DAEMON))
    assert sorted(found) == ["models/b.rx", "models/text/a.rx"]
    relaxctl.write("models/text/a.rx", limited(7, "seq"))
    assert "1 passed, 1 failed" in relaxctl("check", env=NO_DAEMON, status=1).stdout


def test_a_named_model_gets_its_options_and_its_saved_interface(relaxctl, repository):
    relaxctl("check", "./models/text/a.rx", "--save", "a.json")
    repository["models/text/*.rx"] = {"against": "a.json"}
    repository["models/**/*.rx"].pop("assume")
    repository["models/b.rx"] = {"strict": False}
    relaxctl.write("relaxctl.json", project(repository))
    relaxctl("check")
    relaxctl.write("models/text/a.rx", limited(7, "seq"))
    assert "interface-broken" in relaxctl("check", status=1).stdout


def test_paths_are_beside_the_project_file(relaxctl):
    relaxctl.write("sub/a.rx", limited(8))
    relaxctl.write("sub/p.json", project({"*.rx": {}}))
    assert "passed sub/a.rx" in relaxctl("check", "--project", "sub/p.json").stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (project({"gone/*.rx": {}}), "matches no file"),
        (project({"*.rx": {"asume": []}}), "`asume` is no option"),
        (project({"*.rx": {"assume": "n <= 8"}}), "must be a list of strings"),
        (project({"*.rx": {}}) | {"version": 2}, '"version": 1'),
        (project({"*.rx": {}}) | {"strict": True}, "has the key `strict`"),
        (project({}), "must have `models`"),
        ('{"format": "relaxd-project",\n}', "relaxctl.json:"),
    ],
)
def test_a_faulty_project_file_names_its_fault(relaxctl, content, cause):
    relaxctl.write("a.rx", limited(8))
    relaxctl.write("relaxctl.json", content)
    assert cause in relaxctl("check", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_project_file_may_come_from_any_editor(relaxctl, encoding):
    relaxctl.write("é.rx", limited(8))
    text = json.dumps(project({"é.rx": {}}), indent=1, ensure_ascii=False).replace("\n", "\r\n")
    relaxctl.write("relaxctl.json", text.encode(encoding))
    assert "passed é.rx" in relaxctl("check").stdout


def test_init_writes_the_suggestions(relaxctl):
    graph = "(float[n] x) => (y) { y = Reshape(x, rows) }"
    relaxctl.write("nets/v[1].onnx", onnx_graphs.model(graph, rows=onnx_graphs.ints(-1, 4)))
    assert "nets/v[1].onnx: assumes n % 4 == 0" in relaxctl("init", env=NO_DAEMON).stdout
    assert "passed nets/v[1].onnx" in relaxctl("check", env=NO_DAEMON).stdout
    assert "is there already" in relaxctl("init", status=2).stderr


def test_init_does_not_assume_a_bug_away(relaxctl):
    assert "baked in" in relaxctl("init", relaxctl.write("a.rx", BAKED)).stdout
    relaxctl("check", status=1)
