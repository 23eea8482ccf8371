"""Exported models as a C program uses them."""

import itertools
import re

import numpy as np
import pytest
from exported import assert_same_bits
from tensors import call, encode, let, module, run
from test_export import floats, weights

PRELUDE = """
#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
"""


def times(factor):
    matrix = {"const": encode(np.eye(4, dtype="float32") * factor)}
    return module({"x": "float32[n, 4]"}, [let("y", "matmul", "x", matrix)], "y")


def test_two_models_share_a_program_and_threads_have_their_own_instances(export):
    double, triple = (
        export(times(2), library="two").make(),
        export(times(3), library="three").make(),
    )
    source = f"""{PRELUDE}
    #include "two.h"
    #include "{triple.folder}/three.h"
    static void *work(void *instance) {{
        for (int n = 1; n < 300; n++) {{
            float x[1200] = {{(float)n}};
            two_outputs out = {{0}};
            assert(two_run(instance, &(two_inputs){{.n = n, .x = x}}, &out, NULL) == 0);
            assert(out.result.shape[0] == n && out.result.data[0] == 2 * n);
        }}
        return NULL;
    }}
    int main(void) {{
        two_instance *a, *b;
        three_instance *c;
        three_error error;
        assert(!two_open(&a, NULL, NULL) && !two_open(&b, &(two_options){{.sibling = a}}, NULL));
        pthread_t thread;
        pthread_create(&thread, NULL, work, b);
        work(a);
        two_close(a);
        pthread_join(thread, NULL);
        two_close(b);

        assert(three_open(&c, &(three_options){{.path = "two.bin"}}, &error) == -1 && !c);
        puts(error.message);
        assert(!three_open(&c, &(three_options){{.path = "{triple.folder}/three.bin"}}, &error));
        float y[4];
        three_inputs in = {{.n = 2, .x = (float[8]){{5}}}};
        three_outputs out = {{.result = {{.buffer = y, .capacity = 4}}}};
        assert(!three_size_outputs(c, &in, &out, &error) && out.result.count == 8);
        assert(three_run(c, &in, &out, &error) == -1);
        puts(error.message);
        in.n = 1;
        assert(!three_run(c, &in, &out, &error) && out.result.data == y && y[0] == 15);
        out.result.buffer = NULL;
        assert(!three_run(c, &in, &out, &error));
        in.x = out.result.data;
        assert(three_run(c, &in, &out, &error) == -1);
        puts(error.message);
        in.x = NULL;
        assert(three_run(c, &in, &out, &error) == -1 && !strcmp(error.code, "missing-input"));
        three_close(c);
    }}"""
    lines = double.link(source, "libtwo.a", triple.folder / "libthree.a").splitlines()
    phrases = [
        "not the file that was exported",
        "holds only 4 elements",
        "an output of the last run",
    ]
    assert [phrase in line for phrase, line in zip(phrases, lines, strict=True)] == [True] * 3


def test_external_functions_are_prototypes(export):
    doubled = call("call_dps_packed", {"extern": 'my "twice"'}, ["x"]) | {
        "sinfo_args": ["float32[n]"]
    }
    first = call("call_pure_packed", {"extern": "first"}, doubled) | {"sinfo_args": ["float32[?]"]}
    built = export(module({"x": "float32[n]"}, [], first)).make()
    assert not (built.folder / "run").exists()
    (built.folder / "externals.c").write_text("""#include "model.h"
    #define ARGS const relax_value *args, size_t count, relax_value *result, void *user
    const char *model_external_my_twice(ARGS) {
        for (int64_t i = 0; i < args[0].shape[0]; i++)
            ((float *)args[1].data)[i] = 2 * ((float *)args[0].data)[i];
        return count == 2 && args[1].is_writable ? NULL : "wrong arguments";
    }
    const char *model_external_first(ARGS) {
        static const int64_t one = 1;
        *result = args[0];
        result->shape = &one;
        return args[0].shape[0] ? NULL : "it is empty";
    }""")
    assert built.make().run([np.float32([3, 4])])[0].tolist() == [6]
    assert "`first` failed: it is empty" in built.failure([floats(0)])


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
        most_alive = max(most_alive, int(re.search(r"peak_bytes (\d+)", built.printed)[1]))
    assert most_alive <= built.workspace() <= 1.2 * most_alive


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


def test_a_state_survives_a_failure_and_can_be_set_and_reset(export):
    program = """fn main(x: float32[n], i: int64[], past: float32[p])
        outputs ["picked", "present"] {
      present = concat((past, x))
      return (take(present, i, axis=0), present)
    }"""
    built = export(program, carry={"present": "past"}).make()
    source = f"""{PRELUDE}
    #include "model.h"
    static model_instance *model;
    static void step(float x, int64_t i, const float *past) {{
        model_outputs out = {{0}};
        model_inputs in = {{.n = 1, .p = past ? 2 : 0, .x = &x, .i = &i, .past = past}};
        printf("%g ", model_run(model, &in, &out, NULL) ? -1 : *out.picked.data);
    }}
    int main(void) {{
        assert(!model_open(&model, NULL, NULL));
        step(5, 0, NULL), step(6, 9, NULL), step(7, 1, NULL), step(8, 2, NULL);
        step(1, 1, (float[]){{3, 4}}), step(2, 2, NULL);
        model_reset(model);
        step(9, 0, NULL);
        model_close(model);
    }}"""
    assert built.link(source, "libmodel.a") == "5 -1 7 8 4 1 9 "
