"""What an export can hold, what it refuses, and the ways to ask for one."""

import base64
import io
import re
import tarfile

import numpy as np
import pytest
from cli import stand_in
from exported import Export, archive_of, assert_same_bits, shell
from harness import ROOT
from onnx_graphs import model
from stateful import CARRY, JOURNAL
from tensors import call, encode, let, module, run
from test_language_loops import PRODUCT, assign, each, over_matrix

RANDOM = np.random.default_rng(0)
CONTROL = """
fn power(x: float32[n], count: int64[]) -> float32[n] {
  more = greater(count, 0)
  y = if more { return multiply(x, @power(x, subtract(count, 1))) } else { return ones_like(x) }
  return y
}
fn main(x: float32[n], count: int64[], s: shape[a, b]) {
  out = loop (i, value = x) limit count {
    next = multiply(value, 2)
    return (true, next, sum(next))
  }
  return (@power(x, count), out, nonzero(x), shape[a * b, n], x)
}"""


def floats(*shape):
    return RANDOM.uniform(-1, 1, shape).astype("float32")


def weights(*shape):
    return {"const": encode(floats(*shape))}


def test_branches_loops_recursion_and_shapes_from_data(client, export):
    built = export(CONTROL).make()
    assert not built.workspace()
    for x, count in ((floats(5), 3), (floats(0), 0)):
        wanted = run(
            client, CONTROL, {"x": x, "count": count, "s": {"kind": "shape", "values": [2, 3]}}
        )
        assert_same_bits(built.run([x, np.int64(count), np.array([2, 3])]), wanted)


def test_loop_level_functions(client, export):
    inputs = {"x": floats(4, 3), "w": floats(3, 2)}
    assert_same_bits(export(PRODUCT).make().run([*inputs.values()]), run(client, PRODUCT, inputs))
    cell = assign("out[i, j]", "exp(a[i, j]) + float32(i // (j + 1))")
    program = over_matrix(each("i", "n", each("j", "m", cell)))
    got = export(program, assume="r <= 4 and c <= 3").make().run([inputs["x"]], "--workspace")
    assert_same_bits(got, run(client, program, {"x": inputs["x"]}))


@pytest.mark.parametrize("precision", [None, "bfloat16", "int8", "int4"])
def test_weights_in_each_precision(client, export, precision):
    body = [
        let("h", "nn.gelu", call("matmul", "x", weights(128, 256))),
        let("y", "matmul", "h", weights(256, 128)),
    ]
    program = module({"x": "float32[n, 128]"}, body, "y")
    built = export(program, precision=precision, assume="n <= 40").make()
    bits = {None: 32, "bfloat16": 16, "int8": 8, "int4": 4}[precision]
    assert (built.folder / "model.bin").stat().st_size < 2 * 128 * 256 * (bits + 2.5) / 8
    for rows in (1, 40):
        x = floats(rows, 128)
        assert_same_bits(
            built.run([x], "--workspace"), run(client, program, {"x": x}, precision=precision)
        )


def test_one_build_packs_its_weights_for_each_instruction_set(export, start_daemon):
    image = call("nn.conv2d", "x", weights(32, 16, 3, 3), padding=1)
    grouped = call("nn.conv2d", image, weights(32, 8, 3, 3), groups=4)
    program = module(
        {"x": "float32[1, 16, h, 14]"}, [let("y", "nn.max_pool2d", grouped, pool_size=2)], "y"
    )
    built, x = export(program, assume="4 <= h <= 20").make(), floats(1, 16, 20, 14)
    for isa in ("portable", "avx2", "best"):
        wanted = run(start_daemon(env={"RELAX_ISA": isa}).client(), program, {"x": x})
        assert_same_bits(built.run([x], "--workspace", RELAX_ISA=isa), wanted)


@pytest.mark.parametrize("flags", [[], ["--workspace"]])
def test_a_carried_state_grows(export, flags):
    journal = {"onnx": base64.b64encode(JOURNAL).decode()}
    built = export(
        journal,
        carry=CARRY,
        outputs=["total", "present"],
        assume=["b <= 2", "0 <= p", "p + n <= 64"],
    ).make()
    pieces = [floats(2, count, 4) for count in (3, 1, 40, 0, 20)]
    steps = [x for piece in pieces for x in (piece, np.int64(0), np.int64(1))]
    np.testing.assert_array_equal(built.run(steps, *flags)[1], np.concatenate(pieces, 1))
    assert "p + n <= 64" in built.failure([*steps, *steps[:3]], *flags)


def test_an_archive_has_only_the_runtime_that_it_uses(export):
    folder = export("fn main(x: float32[n]) { y = exp(x); return y }").folder
    files = [path for path in folder.glob("core/**/*") if path.is_file()]
    assert all(x.read_bytes() == (ROOT / x.relative_to(folder)).read_bytes() for x in files)
    names = {path.name for path in files}
    assert "map.c" in names and not names & {
        "mpi.c",
        "sort.c",
        "bytecode.c",
        "compact_exact.c",
        "gemm.c",
    }


def test_wrong_inputs_and_files_are_named(export):
    program = module({"x": "float32[n, 3]"}, [let("y", "add", "x", weights(3))], "y")
    built = export(program, assume="n <= 4").make()
    assert "`x` is float32[2, 2], but must be float32[n, 3]" in built.failure([floats(2, 2)])
    assert "the assumption `n <= 4`; here n = 5" in built.failure([floats(5, 3)], "--workspace")
    assert "the model takes 1: `x`" in built.failure([])
    assert "Makefile: it is not a .npy file" in built.failure([], "Makefile")
    whole = (built.folder / "model.bin").read_bytes()
    damaged = {
        "is not the file": b"?" + whole[1:],
        "bytes, but was exported with": whole[:-1],
        "is damaged": whole[:99] + b"?" + whole[100:],
    }
    for phrase, content in damaged.items():
        (built.folder / "other.bin").write_bytes(content)
        assert phrase in built.failure([floats(1, 3)], "--model", "other.bin")
    assert "No such file" in built.failure([floats(1, 3)], "--model", "absent.bin")


def test_an_open_call_is_refused_with_what_closes_it(client):
    program = module({"x": {"dtype": "float32"}}, [let("y", "exp", "x"), let("z", "abs", "y")], "z")
    reply = client.post("/v1/export", {"module": program})
    error = reply.error(422, "unsupported")
    assert (
        error["binding"],
        len([x for x in reply.json["diagnostics"] if x["severity"] == "error"]),
    ) == ("y", 1)
    assert "`x` in `shapes`" in error["hint"]
    archive_of(client, {"module": program, "shapes": {"x": "float32[n]"}})


def test_what_a_library_cannot_take_or_give_is_refused(client):
    anything = module({"x": {"kind": "object"}}, [], "x")
    assert (
        "the input `x`" in client.post("/v1/export", anything).error(422, "unsupported")["message"]
    )
    text = module({}, [], {"string": "a"})
    assert "the output" in client.post("/v1/export", text).error(422, "unsupported")["message"]
    client.post("/v1/export", {"module": CONTROL, "trace": True}).error(400, "invalid-request")
    for name in ("", "../a", "a b", "$(a)", "A", "1a", "rx_pool", "example", "a" * 49):
        error = client.post("/v1/export", {"module": CONTROL, "library": name}).error(400)
        assert error["path"] == "/library"


def test_names_stay_data(client, export):
    names = [
        "*/ #error",
        "/*",
        "a\\\n#error",
        '"',
        "??/",
        "int",
        "INT",
        "size_t",
        "errno",
        "$(shell false)",
        "```",
        "@name@",
        "\u202e",
        "9",
        "n",
        "a" * 999,
        "a" * 998,
    ]
    body = [{"let": f"{x}!", "var": x} for x in names]
    program = module(
        dict.fromkeys(names, "float32[n, class]"), body, {"tuple": [x["let"] for x in body]}
    )
    program["functions"] = {"*/ ??/": program["functions"]["main"]}
    built = export(program, function="*/ ??/").make("all", "example", flags="-O0 -trigraphs")
    assert shell(built.folder, "./example").count("has 1 elements") == len(names)
    assert (built.folder / "README.md").read_text().count("```") == 6
    assert "false" not in (built.folder / "Makefile").read_text()
    assert built.header.isascii()


def test_the_clients_give_the_same_archive(client, python_client, relaxctl):
    archive = archive_of(client, {"module": CONTROL, "library": "mine"})
    assert python_client.export(CONTROL, library="mine") == archive
    stored = client.post("/v1/models", {"module": CONTROL}).ok()["id"]
    assert archive_of(client, {"model": stored, "library": "mine"}) == archive
    source = relaxctl.write("control.txt", CONTROL)
    for flags in ([], ["--local"]):
        relaxctl("export", source, "--library", "mine", "--output", "out/mine", *flags)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            for file in files:
                assert (relaxctl.folder / "out/mine" / file.name).read_bytes() == files.extractfile(
                    file
                ).read()


def test_relaxctl_replaces_no_project_and_stays_in_its_folder(relaxctl):
    source = relaxctl.write("control.txt", CONTROL)
    relaxctl.write("Makefile", "mine")
    assert "Makefile exists" in relaxctl("export", source, "--output", ".", status=2).stderr
    assert sorted(x.name for x in relaxctl.folder.iterdir()) == ["Makefile", "control.txt"]
    straying = tarfile.TarInfo("a/../../strayed").tobuf(tarfile.USTAR_FORMAT) + bytes(1024)
    for body, phrase in ((straying, "not a plain file"), (straying[:100], "cut short")):
        with stand_in(lambda _, body=body: (200, {"Content-Type": "application/x-tar"}, body)) as (
            url,
            _,
        ):
            assert (
                phrase
                in relaxctl("export", source, "--output", "out", "--url", url, status=2).stderr
            )


def test_the_manual(relaxd, sanitized, tmp_path):
    blocks = re.findall(
        r"^```(\w+)\n(.*?)^```$", (ROOT / "docs/export.md").read_text(), re.DOTALL | re.MULTILINE
    )
    commands, program, shown = (
        next(x for kind, x in blocks if kind == wanted) for wanted in ("sh", "c", "text")
    )
    exporting = commands[: commands.index("make ")].replace(
        "--output scorer", "--output scorer.tar"
    )
    shell(
        tmp_path,
        "bash",
        "-ec",
        exporting.replace("build/relaxctl", str(relaxd.with_name("relaxctl"))),
    )
    built = Export(
        (tmp_path / "scorer.tar").read_bytes(), tmp_path / "scorer", relaxd, sanitized
    ).make()
    assert built.link(program, "libscorer.a") == shown


def test_quantized_activations(client, export):
    graph = model(
        """(float[n, 16, 8, 8] x) => (float[n, 16, 7, 7] y) {
        q = QuantizeLinear(x, scale, zero)
        c = QLinearConv<pads = [1, 1, 1, 1]>(q, scale, zero, w, scale, level, scale, zero)
        p = MaxPool<kernel_shape = [2, 2]>(c)
        y = DequantizeLinear(p, scale, zero) }""",
        scale=np.float32(0.02),
        zero=np.uint8(128),
        level=np.int8(0),
        w=RANDOM.integers(-9, 9, (16, 16, 3, 3), np.int8),
    )
    program, x = {"onnx": base64.b64encode(graph.SerializeToString()).decode()}, floats(3, 16, 8, 8)
    built = export(program, assume="n <= 3").make()
    assert "rx_primitive_byte_conv" in (built.folder / "model.c").read_text()
    assert_same_bits(built.run([x], "--workspace"), run(client, program, {"x": x}))


def test_printing_and_a_failed_assertion(export):
    body = [
        let("said", "print", {"string": "x is {}"}, "x"),
        let("held", "assert_op", "ok", {"string": "not {}"}, "ok"),
    ]
    built = export(module({"x": "int32[n]", "ok": "bool[]"}, body, "x", pure=False)).make()
    assert built.run([np.int32([1, 2]), np.True_])[0].tolist() == [1, 2]
    assert built.printed == "x is [1, 2]\n"
    assert "(at `held`) [assertion-failed]" in built.failure([np.int32([1]), np.False_])
