"""The file of --request, and the rules of a SARIF report."""

import json

import pytest
from cli import limited


@pytest.mark.parametrize("command", ["check", "infer", "run", "push"])
@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ('{\n"strict": true,\n}', "r.json:2:15", "comma"),
        ('{\n// why\n"strict": true}', "r.json:2:1", "comment"),
        ('{\n"strict": true,\n"strict": false}', "r.json:3:1", "duplicate key"),
        ('{\n\n"asume": "n > 1"}', "r.json:3:1", "did you mean `assume`"),
        ('{\n"shapes": 3}', "r.json:2:11", "an object"),
        ("\n[]", "r.json:2:1", "an object"),
        ("", "r.json", "invalid-json"),
    ],
)
def test_a_bad_request_file_gets_its_own_line_and_cause(relaxctl, command, content, place, cause):
    model, request = relaxctl.write("m.rx", limited(8)), relaxctl.write("r.json", content)
    ended = relaxctl(command, model, "--request", request, status=2)
    assert f"--> {place}" in ended.stderr and cause in ended.stderr
    assert model not in ended.stdout + ended.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_add_to_a_request_however_it_was_saved(relaxctl, encoding):
    text = '{"assume": ["n >= 2"],\r\n "inputs": {"x": [NaN, 1]}, "compare": {"x": [NaN, 1]}}'
    words = [relaxctl.write("m.rx", limited(8)), "--assume", "n <= 8", "--request"]
    words.append(relaxctl.write("r.json", text.encode(encoding)))
    assert {"n >= 2", "n <= 8"} <= set(relaxctl.check(*words)["interface"]["assumed"])
    assert relaxctl.json("run", *words)["result"]["data"] == ["NaN", 1]


@pytest.mark.parametrize("command", [["check"], ["push"], ["run", "--format", "json"]])
def test_an_option_that_does_not_fit_the_model_is_placed_in_the_request(relaxctl, command):
    request = relaxctl.write("r.json", '{\n\n"assume": ["m > 1"]}')
    ended = relaxctl(*command, relaxctl.write("m.rx", limited(8)), "--request", request, status=1)
    assert "--> r.json:3:12" in ended.stdout + ended.stderr


def test_sarif_rules_have_what_code_scanning_requires(relaxctl):
    relaxctl("check", relaxctl.write("old.rx", limited(8)), "--save", "saved.json")
    models = [relaxctl.write("new.rx", limited(4)), relaxctl.write("bad.rx", "fn main( {")]
    ended = relaxctl("check", *models, "--against", "saved.json", "--format", "sarif", status=1)
    (sarif,) = json.loads(ended.stdout)["runs"]
    rules = {rule["id"]: rule for rule in sarif["tool"]["driver"]["rules"]}
    assert rules.keys() == {result["ruleId"] for result in sarif["results"]}
    assert rules["invalid-syntax"]["shortDescription"]["text"] == "Invalid syntax"
    assert rules["invalid-syntax"]["fullDescription"]["text"] == "A printed program cannot be read."
    assert "old interface" in rules["interface-broken"]["fullDescription"]["text"]
    for rule in rules.values():
        assert rule["help"]["text"].startswith(rule["fullDescription"]["text"])
