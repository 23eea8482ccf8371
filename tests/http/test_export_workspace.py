"""The workspace that a header states serves every size that the assumptions allow, and is tight."""

import base64
import itertools
import re
import runpy

import numpy as np
import pytest
from exported import assert_same_bits
from harness import ROOT
from stateful import State
from tensors import call, encode, let, module, run
from test_export import floats, weights
from test_export_library import PRELUDE

MOST_EXCESS = 1.2


def peak_of(built):
    return int(re.search(r"peak_bytes (\d+)", built.printed)[1])


def encoder():
    width, heads = 128, ["batch", "seq", 4, 32]
    body, x = [], "x"
    for i in range(2):
        parts = [call("reshape", call("matmul", x, weights(width, width)), heads) for _ in "qkv"]
        mixed = call("reshape", call("nn.attention", *parts), ["batch", "seq", width])
        norm = call(
            "nn.layer_norm", call("add", mixed, x), weights(width), weights(width), axes=[-1]
        )
        body.append({"let": f"a{i}", **norm})
        wide = call("nn.gelu", call("matmul", f"a{i}", weights(width, 4 * width)))
        body.append(
            let(x := f"b{i}", "add", call("matmul", wide, weights(4 * width, width)), f"a{i}")
        )
    return module({"x": "float32[batch, seq, 128]"}, body, x)


def convolutional():
    body = [let("a", "nn.relu", call("nn.conv2d", "x", weights(16, 3, 3, 3), padding=1))]
    body.append(let("b", "add", call("nn.conv2d", "a", weights(16, 16, 3, 3), padding=1), "a"))
    body.append(let("c", "nn.conv2d", "b", weights(64, 16, 1, 1)))
    body.append(let("y", "permute_dims", call("nn.max_pool2d", "c", pool_size=1, strides=2)))
    return module({"x": "float32[batch, 3, h, w]"}, body, "y")


def upsampling():
    body = [let("a", "nn.conv2d_transpose", "x", weights(3, 4, 2, 2), strides=2)]
    body.append(let("y", "nn.conv2d", "a", weights(1, 4, 3, 3), padding=1))
    return module({"x": "float32[batch, 3, h, w]"}, body, "y")


def corners(*extents):
    return list(itertools.product(*extents))


BOUNDED = {
    "encoder": (encoder, ["batch <= 4", "seq <= 128"], corners((0, 1, 4), (1, 127, 128), [128])),
    "tied": (
        encoder,
        ["1 <= batch", "1 <= seq", "batch + seq <= 48"],
        [(1, 47, 128), (47, 1, 128), (24, 24, 128)],
    ),
    "images": (
        convolutional,
        ["batch <= 2", "h <= 96", "w <= 96"],
        corners((1, 2), [3], (1, 96), (1, 96)),
    ),
    "upsampling": (
        upsampling,
        ["batch <= 2", "h <= 96", "w <= 96"],
        corners((1, 2), [3], (1, 96), [96]),
    ),
}


@pytest.mark.parametrize("name", BOUNDED)
def test_the_workspace_serves_every_corner_and_is_tight(client, export, name):
    make_program, assume, shapes = BOUNDED[name]
    program, most_alive = make_program(), 0
    built = export(program, assume=assume).make()
    for shape in shapes:
        x = floats(*shape)
        wanted = run(client, program, {"x": x})
        assert_same_bits(built.run([x], "--workspace", "--threads", 3), wanted)
        assert_same_bits(built.run([x], "--workspace", "--repeat", 1), wanted)
        most_alive = max(most_alive, peak_of(built))
    assert most_alive <= built.workspace() <= MOST_EXCESS * most_alive


def test_the_workspace_of_a_model_on_bytes_is_tight(export):
    def layer(x, *shape, **attributes):
        weight = {"const": encode(np.ones(shape, np.int8))}
        scaled = (call("dequantize", value, 0.5) for value in (x, weight))
        return call("quantize", call("nn.conv2d", *scaled, **attributes), 4.0, out_dtype="uint8")

    x = layer(layer("x", 96, 8, 1, 1), 96, 1, 3, 3, groups=96, padding=1)
    body = [let("y", "nn.max_pool2d", x, pool_size=2, strides=2)]
    built = export(module({"x": "uint8[n, 8, 96, 96]"}, body, "y"), assume="n <= 2").make()
    built.run([np.ones((2, 8, 96, 96), np.uint8)], "--workspace", "--repeat", 1)
    assert built.workspace() <= MOST_EXCESS * peak_of(built)


def test_the_workspace_of_a_model_with_compact_weights_is_tight(export):
    built = export(encoder(), assume=["batch <= 8", "seq <= 128"], precision="int4").make()
    built.run([floats(8, 128, 128)], "--workspace", "--repeat", 1)
    assert built.workspace() <= MOST_EXCESS * peak_of(built)


def test_extents_that_fall_and_branches_are_bounded(client, export):
    program = """fn main(x: float32[n, 1000], c: bool[]) {
      z = exp(broadcast_to(sum(x), shape[20 - n, n % 7, 5000]))
      y = if c { return permute_dims(exp(permute_dims(x))) } else { return x }
      return (nn.softmax(y), z)
    }"""
    built = export(program, assume="n <= 14").make()
    for n, c in corners((0, 6, 13, 14), (True, False)):
        x = floats(n, 1000) / 100
        assert_same_bits(
            built.run([x, np.bool_(c)], "--workspace"), run(client, program, {"x": x, "c": c})
        )


def test_the_header_says_why_there_is_no_bound(client):
    def header(text, **options):
        return client.post("/v1/export?format=text", {"module": text, **options}).text

    program = "fn main(x: float32[n]) { found = nonzero(x); return found }"
    assert "`assume` does not bound `n`".replace("`", "'") in header(program)
    assert "'found' has a shape or a value that depends on data" in header(program, assume="n <= 4")


def test_a_run_in_a_workspace_allocates_nothing(export):
    built = export(encoder(), assume=["batch <= 2", "seq <= 64"]).make()
    calls = {
        "void *malloc(size_t a)": "a",
        "void *calloc(size_t a, size_t b)": "a, b",
        "void *realloc(void *a, size_t b)": "a, b",
        "int posix_memalign(void **a, size_t b, size_t c)": "a, b, c",
        "void *mmap(void *a, size_t b, int c, int d, int e, long f)": "a, b, c, d, e, f",
        "int mprotect(void *a, size_t b, int c)": "a, b, c",
        "int pthread_create(void *a, void *b, void *c, void *d)": "a, b, c, d",
    }
    wrappers, flags = "static _Atomic int calls;\n", []
    for declared, args in calls.items():
        name = re.search(r"(\w+)\(", declared)[1]
        real, wrapper = (declared.replace(name, f"__{kind}_{name}") for kind in ("real", "wrap"))
        wrappers += f"{real}; {wrapper} {{ calls++; return __real_{name}({args}); }}\n"
        flags.append(f"-Wl,--wrap={name}")
    source = f"""{PRELUDE}{wrappers}
    #include "model.h"
    static char workspace[MODEL_WORKSPACE_BYTES(2) + 1];
    static float x[2 * 64 * 128];
    int main(void) {{
        model_instance *model;
        model_error error;
        model_options options = {{.threads = 2, .workspace = workspace + 1}};
        options.workspace_size = sizeof workspace - 2;
        assert(model_open(&model, &options, &error) == -1 && strstr(error.message, "it needs"));
        options.workspace_size++;
        assert(!model_open(&model, &options, &error) && calls > 0);
        calls = 0;
        for (int seq = 1; seq <= 64; seq += 9)
            assert(!model_run(model, &(model_inputs){{2, seq, x}}, &(model_outputs){{0}}, &error));
        printf("%d", calls);
        model_close(model);
    }}"""
    assert built.link(source, "libmodel.a", *flags) == "0"


def sizes_within(*ranges, count):
    random = np.random.default_rng(1)
    return [
        tuple(int(random.integers(low, high + 1)) for low, high in ranges) for _ in range(count)
    ]


@pytest.mark.parametrize(
    ("name", "ranges"),
    [
        ("encoder", [(1, 4), (1, 128), (128, 128)]),
        ("images", [(1, 2), (3, 3), (1, 96), (1, 96)]),
    ],
)
def test_the_workspace_serves_sizes_between_the_corners(export, name, ranges):
    make_program, assume, _ = BOUNDED[name]
    built = export(make_program(), assume=assume).make()
    for i, shape in enumerate(sizes_within(*ranges, count=20)):
        built.run([floats(*shape)], "--workspace", "--repeat", 1, "--threads", 1 + i % 3)
        assert peak_of(built) <= built.workspace(1 + i % 3)


# In each, some size inside `n <= 32` needs more than those at its ends. Softmax over the first
# axis takes a copy as scratch memory, and so does a reshape of a slice that is not whole.
HUMPS = {
    "a remainder": "y = nn.softmax(exp(broadcast_to(s, shape[(n + 2) % 8, 30000])), axis=0)",
    "a product": "y = nn.softmax(exp(broadcast_to(s, shape[n, 32 - n, 500])), axis=0)",
    "a view": "y = nn.softmax(broadcast_to(s, shape[(n + 2) % 8, 30000]), axis=0)",
    "a clipped slice": """wide = cumsum(broadcast_to(s, shape[4, 20, 2000]), axis=1)
      y = reshape(strided_slice(wide, [1], [0], [prim(min(n, 20))]), [-1])""",
    "another name": """named = match_cast(x, float32[k])
      y = nn.softmax(exp(broadcast_to(s, shape[k, 32 - k, 500])), axis=0)""",
    "a callee": "y = @spread(exp(broadcast_to(s, shape[(n + 2) % 8])))",
    "a shape for a callee": "y = @fill(s, shape[(n + 2) % 8])",
    "a number for a callee": "y = @repeat(s, prim((n + 2) % 8))",
}
CALLEES = """
fn spread(v: float32[k]) {
  return nn.softmax(exp(broadcast_to(v, shape[30000, k])), axis=0)
}
fn fill(v: float32[], extents: shape[k]) {
  return nn.softmax(exp(broadcast_to(v, shape[30000, k])), axis=0)
}
fn repeat(v: float32[], count: prim[int64, k]) {
  return nn.softmax(exp(broadcast_to(v, shape[30000, k])), axis=0)
}"""


@pytest.mark.parametrize("name", HUMPS)
def test_the_workspace_serves_sizes_that_need_more_than_the_largest(client, export, name):
    program = f"fn main(x: float32[n]) {{\n s = mean(x)\n {HUMPS[name]}\n return y }}{CALLEES}"
    built = export(program, assume="1 <= n <= 32").make()
    for n in range(1, 33):
        x = floats(n)
        results = built.run([x], "--workspace")
    assert_same_bits(results, run(client, program, {"x": x}))


def test_extents_that_divide_by_symbols_are_bounded_tightly(export):
    windows = "(h // 4) * (w // 4)"
    program = f"""fn main(x: float32[n, h, w]) {{
      y = exp(broadcast_to(mean(x), shape[(n * h * w // 16) // ({windows}) * {windows}, 2000]))
      return nn.softmax(y)
    }}"""
    assume = ["n <= 3", "4 <= h <= 32", "4 <= w <= 32", "h % 4 == 0", "w % 4 == 0"]
    built = export(program, assume=assume).make()
    for shape in [(1, 4, 4), (3, 8, 28), (3, 32, 32)]:
        built.run([floats(*shape)], "--workspace", "--repeat", 1)
    assert built.workspace() <= MOST_EXCESS * peak_of(built)


def test_an_input_may_shrink_as_a_symbol_grows(export):
    program = """fn main(x: float32[n], y: float32[n, 32 - n, 500]) {
      return nn.softmax(y, axis=0)
    }"""
    built = export(program, assume="n <= 32").make()
    for n in range(33):
        (result,) = built.run([floats(n), floats(n, 32 - n, 500)], "--workspace")
        np.testing.assert_allclose(result.sum(0), n > 0, rtol=1e-5)


LONGEST = 256
# The tokens of each run of a sequence: all at once, one at the end, and two halves.
CORNERS = [[LONGEST], [LONGEST - 1, 1], [1, LONGEST - 1], [LONGEST // 2] * 2, [1, 1]]


@pytest.mark.parametrize("spelling", ["Plain", "Grouped"])
def test_the_workspace_of_a_decoder_with_its_cache(client, export, monkeypatch, spelling):
    monkeypatch.syspath_prepend(ROOT / "tests/bench")
    decoders = runpy.run_path(str(ROOT / "tests/bench/decoders.py"))
    sizes, carry = decoders["Sizes"](2, 4, 2, 32, 512, 100), {"present.*": "past.*"}
    content = decoders[spelling](sizes).build()
    built = export(
        {"onnx": base64.b64encode(content).decode()},
        carry=carry,
        assume=["batch <= 2", "0 <= past", f"past + seq <= {LONGEST}"],
    ).make()
    random, most_alive = np.random.default_rng(2), 0
    between = [random.integers(1, LONGEST // 4, 4).tolist() for _ in range(3)]
    for batch, lengths in itertools.product((1, 2), CORNERS + between):
        steps = [
            (random.integers(0, 100, (batch, length)), np.ones((batch, end), np.int64))
            for length, end in zip(lengths, np.cumsum(lengths), strict=True)
        ]
        state = State.of(client, content, carry)
        for tokens, mask in steps:
            wanted = state.run({"input_ids": encode(tokens), "attention_mask": encode(mask)})
        client.delete(state.path).ok()
        inputs = [x for step in steps for x in step]
        assert_same_bits(built.run(inputs, "--workspace", "--threads", 2), wanted)
        assert_same_bits(built.run(inputs, "--workspace", "--repeat", 1), wanted)
        cache = 2 * sizes.layers * batch * sizes.key_heads * sum(lengths) * sizes.head * 4
        most_alive = max(most_alive, peak_of(built) + cache)
    assert most_alive <= built.workspace() <= MOST_EXCESS * most_alive
