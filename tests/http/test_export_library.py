"""Exported models as a C program uses them."""

import numpy as np
from tensors import call, encode, let, module
from test_export import floats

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


def test_a_model_that_runs_once_may_run_again_but_has_no_workspace(export):
    source = f"""{PRELUDE}
    #include "model.h"
    int main(void) {{
        static char workspace[MODEL_WORKSPACE_BYTES(1)];
        model_instance *model, *other;
        model_error error;
        assert(!model_open(&model, &(model_options){{.runs_once = 1}}, &error));
        for (float x[4] = {{1}}; x[0] < 4; x[0]++) {{
            model_outputs out = {{0}};
            assert(!model_run(model, &(model_inputs){{.n = 1, .x = x}}, &out, &error));
            printf("%g ", out.result.data[0]);
        }}
        model_options bounded = {{.sibling = model, .workspace = workspace}};
        bounded.workspace_size = sizeof workspace;
        assert(model_open(&other, &bounded, &error) == -1 && strstr(error.message, "runs_once"));
        model_close(model);
    }}"""
    assert export(times(2), assume="n <= 8").make().link(source, "libmodel.a") == "2 4 6 "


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
