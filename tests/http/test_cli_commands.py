"""The other commands of relaxctl, and how it reaches a daemon."""

import hashlib
import os
import pty
import socket
import time

import pytest
from cli import SOUND, codes, limited, stand_in
from harness import ROOT

COMMANDS = ["check", "diff", "infer", "run", "legalize", "transform", "push", "models", "ops"]
SQUARES = "fn main(x: float32[n]) { s = square(x); total = sum(s); return total }"
BUSY = b'{"ok":false,"diagnostics":[{"severity":"error","code":"queue-full","message":"full"}]}'

in_both_places = pytest.mark.parametrize("place", [[], ["--local"]])


def test_help(relaxctl):
    overview, manual = relaxctl("--help").stdout, (ROOT / "docs/relaxctl.md").read_text()
    for command in COMMANDS:
        assert f"\n  {command} " in overview
        assert f"Example:\n  relaxctl {command} " in relaxctl(command, "--help").stdout
    flags = [line.split()[0] for line in overview.splitlines() if line.startswith("  --")]
    assert "--against" in flags and [flag for flag in flags if flag not in manual] == []
    assert "--against" not in relaxctl("run", "-h").stdout
    assert relaxctl("--version").stdout.startswith("relaxctl ")


@pytest.mark.parametrize(
    "words, reason",
    [
        ("", "Usage"),
        ("chek m", "no command `chek`"),
        ("check", "usage"),
        ("run m --compare y=one", "in JSON"),
        ("diff m", "usage"),
        ("check m --steps 1", "does not take --steps"),
        ("check m -x", "does not take -x"),
        ("check m --assume", "needs a value"),
        ("check m --format xml", "not `xml`"),
        ("check m --report xml=r", "not `xml`"),
        ("check m --report junit=absent/r", "cannot write absent/r"),
        ("check m --shape x", "NAME=VALUE"),
        ("check m m --save i", "one model"),
        ("check m --retries x", "--retries"),
        ("check m --url file:///m", "not an http"),
        ("run m --format sarif", "text or json"),
        ("run m --output y.txt", "FILE.npy"),
        ("transform m", "--pass"),
        ("push m --local", "does not take --local"),
        ("push m --name .m", "invalid-name"),
        ("models --delete", "needs a name"),
        ("ops nonesuch", "no operator"),
    ],
)
def test_wrong_usage(relaxctl, words, reason):
    relaxctl.write("m", SQUARES)
    assert reason in relaxctl(*words.split(), status=2).stderr


@in_both_places
def test_run(relaxctl, place):
    run = "run", relaxctl.write("m", SQUARES), *place
    assert "25" in relaxctl(*run, "--input", "x=[3, 4]").stdout
    values = relaxctl.write("x.json", "[3, 4]")
    reply = relaxctl.json(*run, "--input", f"x={values}", "--watch", "s", "--trace")
    assert reply["watched"]["s"]["data"] == [9, 16] and reply["trace"][-1]["max"] == 25
    assert relaxctl.json(*run, "--random", "--assume", "n == 5")["symbols"] == {"n": 5}
    assert "missing-input" in relaxctl(*run, status=1).stderr
    assert codes(relaxctl.json(*run, status=1)) == ["missing-input"]
    first = relaxctl.json("run", ROOT / "deploy/first-request.json", *place)
    assert first["result"]["fields"][1]["data"] == [6]


@in_both_places
def test_a_legalized_module_keeps_its_numbers(relaxctl, place):
    big = 2**53 + 1
    name = relaxctl.write(
        "m", f"fn main(x: int64[1]) {{ s = square(x); y = add(s, {big}); return y }}"
    )
    assert relaxctl("legalize", name, *place).stdout.startswith("fn main(")
    relaxctl("legalize", name, *place, "--output", "low.json")
    assert relaxctl.json("run", "low.json", "--input", "x=[2]")["result"]["data"] == [big + 4]


@in_both_places
def test_transform(relaxctl, place):
    transform = "transform", relaxctl.write("m", SQUARES), *place, "--pass"
    assert "fn main_adjoint(" in relaxctl(*transform, "gradient").stdout
    relaxctl(*transform, '{"name": "gradient", "wrt": ["x"]}', "--output", "g.json")
    reply = relaxctl.json("run", "g.json", "--function", "main_adjoint", "--input", "x=[3, 4]")
    assert reply["result"]["fields"][1]["fields"][0]["data"] == [6, 8]


@in_both_places
def test_ops(relaxctl, client, place):
    assert relaxctl.json("ops", *place) == client.get("/v1/ops").json
    assert "nn.conv2d" in relaxctl("ops", *place).stdout
    assert "default=-1" in relaxctl("ops", "nn.softmax", *place).stdout
    assert [op["name"] for op in relaxctl.json("ops", "add", *place)["ops"]] == ["add"]


def test_push_and_models(relaxctl, start_daemon):
    relaxctl.environment["RELAXCTL_URL"] = start_daemon().url
    first = relaxctl("push", relaxctl.write("a", SQUARES), "--name", "live").stdout.strip()
    assert first == hashlib.sha256(SQUARES.encode()).hexdigest()
    assert relaxctl.json("run", "model:live", "--input", "x=[2]")["result"]["data"] == [4]
    assert relaxctl("diff", "model:live", "a").stdout.startswith("no difference")
    assert (
        first in relaxctl("models").stdout and "x: float32[n]" in relaxctl("models", "live").stdout
    )

    push = "push", relaxctl.write("b", limited(8)), "--name", "live", "--if-match"
    assert "precondition-failed" in relaxctl(*push, "0" * 64, status=2).stderr
    second = relaxctl.json(*push, first)["id"]
    relaxctl("push", "b", "--strict", status=1)
    relaxctl("models", first, "--delete")
    assert [(x["id"], x["names"]) for x in relaxctl.json("models")["models"]] == [
        (second, ["live"])
    ]
    assert "unknown-model" in relaxctl("models", first, status=2).stderr


def test_tokens_and_the_url(relaxctl, start_daemon):
    token = "t" * 32
    guarded = start_daemon("--token-file", relaxctl.folder / relaxctl.write("tokens", token))
    name, url = relaxctl.write("m", SQUARES), ("--url", guarded.url + "/")
    assert codes(relaxctl.check(name, *url, status=2)) == ["unauthorized"]
    relaxctl("check", name, *url, env={"RELAXCTL_TOKEN": token})
    relaxctl("check", name, *url, "--token", token, env={"RELAXCTL_TOKEN": "wrong"})


def test_no_daemon(relaxctl):
    name = relaxctl.write("m", SQUARES)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        relaxctl.environment["RELAXCTL_URL"] = f"http://me:secret@127.0.0.1:{port}"
        text = relaxctl("check", name, name, status=2).stdout
        assert text.count("error[no-daemon]") == 2 and "secret" not in text
        assert "no-daemon" in relaxctl("models", status=2).stderr
        relaxctl("check", name, "--local")


@pytest.mark.parametrize(
    "answer",
    [(200, {"Content-Type": "text/html"}, b"<p>Sign in"), (200, {}, b"{}"), (422, {}, b"")],
)
def test_another_server_gives_no_verdict(relaxctl, answer):
    with stand_in(lambda _: answer) as (url, _):
        entry = relaxctl.check(relaxctl.write("m", SQUARES), "--url", url, status=2)
    assert codes(entry) == ["no-daemon"]


def test_retries(relaxctl):
    name, times = relaxctl.write("m", SQUARES), []

    def busy_twice(number):
        times.append(time.monotonic())
        return (200, {}, SOUND) if number > 2 else (503, {"Retry-After": number - 1}, BUSY)

    with stand_in(busy_twice) as (url, bodies):
        assert relaxctl("check", name, "--url", url).stderr.count("trying again") == 2
    assert bodies == [SQUARES.encode()] * 3 and times[2] - times[1] >= 1
    for status, tries in (503, 2), (500, 1):
        with stand_in(lambda _, status=status: (status, {}, BUSY)) as (url, bodies):
            relaxctl("check", name, "--url", url, "--retries", 1, status=2)
        assert len(bodies) == tries


def test_colour_and_progress_on_a_terminal(relaxctl):
    def slow(_):
        time.sleep(1.2)
        return 200, {}, SOUND

    screen, terminal = pty.openpty()
    with stand_in(slow) as (url, _):
        relaxctl(
            "check", relaxctl.write("m", SQUARES), "--url", url, stdout=terminal, stderr=terminal
        )
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert b"waiting for the daemon" in shown and b"\x1b[1;32mpassed" in shown


@in_both_places
def test_infer_shows_shapes_and_the_graph(relaxctl, place):
    model = relaxctl.write("m", SQUARES)
    assert "s: float32[n] = square(x)" in relaxctl("infer", model, *place).stdout
    assert relaxctl("infer", model, "--format", "dot", *place).stdout.startswith("digraph")
    broken = relaxctl.write("broken", SQUARES.replace("sum(s)", "sum(s, axis=1)"))
    shown = relaxctl("infer", broken, *place, status=1).stderr
    assert "s: float32[n]" in shown and "axis-out-of-range" in shown


@in_both_places
def test_looking_inside_a_run(relaxctl, place):
    words = ["run", relaxctl.write("m", SQUARES), "--input", "x=[1, 2]", *place]
    reply = relaxctl.json(*words, "--compare", "s=[1, 4]", "--compare", "total=6", "--profile")
    assert (reply["compared"], reply["first_divergence"]["name"]) == (2, "total")
    assert "total" in reply["profile"]["kernels"][-1]["bindings"]
    assert "s: float32[2] = [1, 4]" in relaxctl(*words, "--stop-at", "s").stdout


@in_both_places
def test_a_wrong_option_is_not_the_models_fault(relaxctl, place):
    model = relaxctl.write("m", SQUARES)
    assert "threads" in relaxctl("run", model, "--threads", "many", *place, status=2).stderr
    relaxctl("run", relaxctl.write("cut", SQUARES[:-1]), "--random", *place, status=1)
