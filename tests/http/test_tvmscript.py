"""TVMScript as people write it and as TVM prints it. tests/peers/tvm_scripts.py asks TVM itself."""

import numpy as np
import pytest
from tensors import assert_close, encode, run

X = np.array([[1, -2], [3, 4]], "float32")
BY_HAND = '''\
"""A module from a bug report."""
import tvm
from tvm.script import ir as I, relax as Rx
from tvm.script import tirx as T

WIDTH = 2  # of a row

@tvm.script.ir_module
class Bug:
    @T.prim_func(s_tir=True)
    def row_sums(a: T.handle, b: T.handle):
        n = T.int64()
        rows = T.match_buffer(a, (n, WIDTH), "float32")
        sums = T.match_buffer(b, (n,))
        for i, j in T.grid(n, WIDTH):
            with T.sblock("sum"):
                vi, vj = T.axis.remap("SR", [i, j])
                with T.init():
                    sums[vi] = T.float32(.5)
                sums[vi] += rows[vi, vj]

    @Rx.function
    def main(x: Rx.Tensor(("n", WIDTH), 'float32'),
             flag: Rx.Tensor((), "bool")):
        n = T.int64()
        cls = Bug
        with Rx.dataflow():
            y = x * x + Rx.const([1, 2], "float32")
            y = -y / Rx.const(2., "float32")
            left, right = Rx.split(y, 2, axis=1)
            z = Rx.concat([right, left], 1)
            Rx.output(z)
        if flag:
            out = Rx.call_tir(cls.row_sums, (z,), out_ty=Rx.Tensor((n,), "float32"))
        else:
            @Rx.function
            def shifted(v: Rx.Tensor((n, 2), "float32")):
                return v + x
            out = Rx.reshape(shifted(z), (n * 2,))
        return out

Bug.show()
'''
Z = (-(X * X + np.array([1, 2], "float32")) / 2)[:, ::-1]
LOWERED_PRODUCT = """
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def matmul(a: T.Buffer((n, k), "float32"), b: T.Buffer((j, m), "float32"),
               c: T.Buffer((n, m), "float32")):
        for i0, i1, r in T.grid(n, m, k):
            with T.sblock("matmul"):
                v0, v1, vr = T.axis.remap("SSR", [i0, i1, r])
                with T.init():
                    c[v0, v1] = T.float32(0.0)
                c[v0, v1] = c[v0, v1] + a[v0, vr] * b[vr, v1]

    @R.function
    def main(x: R.Tensor((n, k), "float32"), w: R.Tensor((j, m), "float32")):
        gv = R.call_tir(Module.matmul, (x, w), out_ty=R.Tensor((n, m), "float32"))
        return gv
"""


def lone(*lines, params='x: R.Tensor(("n", 2), "float32")'):
    return "\n    ".join([f"@R.function\ndef main({params}):", *lines]) + "\n"


def infer(client, script, query=""):
    return client.post(f"/v1/infer?{query}", script.encode())


def printed(client, module, route="transform"):
    reply = client.post(f"/v1/{route}?format=tvmscript", {"module": module})
    assert reply.status == 200, reply.text
    return reply.text


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("    ", "\t").rstrip(),
        lambda text: "  " + text.replace("\n", "\n  "),
    ],
)
def test_a_script_by_hand_runs_and_so_does_its_printed_form(client, saved):
    script = saved(BY_HAND)
    for module in script, printed(client, script), printed(client, script, "legalize"):
        assert_close(run(client, module, {"x": X, "flag": np.array(True)}), Z.sum(1) + 0.5)
        assert_close(run(client, module, {"x": X, "flag": np.array(False)}), (Z + X).ravel())


def test_the_store_and_the_clients_take_it(client, python_client, relaxctl, tmp_path):
    script = lone("return x + x")
    client.put("/v1/models/script", script.encode()).ok()
    reply = client.post("/v1/run", {"model": "script", "inputs": [encode(X)]}).ok()
    assert reply["result"]["data"] == [2, -4, 6, 8]
    client.delete("/v1/models/script").ok()
    assert_close(python_client.run(script, {"x": X}), X * 2)
    (tmp_path / "model.py").write_text(script)
    assert relaxctl("check", "model.py").returncode == 0


@pytest.mark.parametrize(
    ("line", "code", "column", "words"),
    [
        ("y = R.nn.rleu(x)", "unknown-operator", 9, "nn.rleu"),
        ("y = R.sum(x, axes=1)", "unknown-attribute", 23, "axes"),
        ("y = R.add(x, w)", "unknown-variable", 18, "`w`"),
        ("y = R.matmul(x, R.const([1, 2, 3], 'float32'))", "shape-mismatch", None, "3"),
        ('y: R.Tensor((n, 3), "float32") = x', "shape-mismatch", None, "3"),
        ("y = R.add(x x)", "invalid-syntax", 17, "`,` or `)`"),
        ("y = R.concat([x for _ in range(2)])", "unsupported", 21, "comprehension"),
        ("for i in range(2): y = x", "unsupported", 5, "`for`"),
        ("y = R.const(np.ones(2))", "unsupported", 17, "`np.ones`"),
        ("y = 'abc", "invalid-syntax", 9, "not closed"),
        ("y = " + "(" * 9999, "limit-exceeded", None, "nests"),
        ("y = x" + " + x" * 9999, "limit-exceeded", None, "nests"),
    ],
    ids=range(12),
)
def test_an_error_has_its_line_and_column(client, line, code, column, words):
    [error] = infer(client, lone(line, "return y")).json["diagnostics"]
    assert (error["code"], error["line"]) == (code, 3)
    assert words in error["message"] and column in (None, error["column"])


def test_python_is_named_and_not_run(client):
    script = lone("return x") + "mod = relax.transform.LegalizeOps()(main)\n"
    assert "never run" in infer(client, script).error(422, "unsupported")["message"]


def test_names_for_expressions_cannot_multiply_the_work(client):
    names = "a0 = 1\n" + "".join(f"a{i + 1} = a{i} + a{i}\n" for i in range(80))
    script = names + lone("return R.shape([a80])")
    assert "the limit for its size" in infer(client, script).error(422, "limit-exceeded")["message"]


def test_an_annotation_that_tvm_infers_wrongly_is_ignored(client):
    grid = 'R.Tensor((2, 3), "float32")'
    script = lone(
        f'y: R.Tuple({grid}, {grid}) = R.meshgrid((a, b), indexing="xy")',
        "return y[0]",
        params='a: R.Tensor((2,), "float32"), b: R.Tensor((3,), "float32")',
    )
    assert infer(client, script).ok()["functions"]["main"]["return"]["shape"] == [3, 2]


def test_constants_that_are_left_out_are_absent_weights(client):
    script = lone(
        'y: R.Tensor((n, 5), "float32") = R.matmul(x, metadata["relax.expr.Constant"][0])',
        "return R.sum(y, axis=0)",
    )
    reply = infer(client, script).ok()
    assert reply["functions"]["main"]["return"]["shape"] == [5]
    assert ("note", "weights-absent") in [(d["severity"], d["code"]) for d in reply["diagnostics"]]
    client.post("/v1/run", {"module": script, "inputs": [encode(X)]}).error(422, "weights-absent")
    client.post("/v1/models", script.encode()).error(422, "weights-absent")


def test_large_constants_and_odd_names_survive_printing(client):
    weight = np.random.default_rng(0).normal(size=(300, 2)).astype("float32")
    for last in 1, np.nan:
        weight[-1] = last
        call = {"op": "add", "args": ["in.put", {"const": encode(weight)}]}
        main = {
            "params": [{"name": "in.put", "struct_info": "float32[2]"}],
            "body": [{"let": "class", **call}],
            "return": "class",
        }
        script = printed(client, {"functions": {"main": main}})
        np.testing.assert_array_equal(run(client, script, {"in_put": X[0]}), weight + X[0])


def test_bounds_of_symbols_are_assumed(client):
    script = lone('R.func_attr({"tir_var_upper_bound": {"n": 8}})', "return x")
    for module in script, printed(client, script):
        [bound] = infer(client, module).ok()["assumed_from_file"]
        assert bound.endswith("n <= 8")


def test_a_lowered_product_of_unrelated_extents_is_refuted(client):
    [requirement] = infer(client, LOWERED_PRODUCT).ok()["functions"]["main"]["requires"]
    sizes = {"n": 1, "m": 1} | requirement["counterexample"]
    shapes = [(sizes["n"], sizes["k"]), (sizes["j"], sizes["m"])]
    inputs = [encode(np.ones(shape, "float32")) for shape in shapes]
    reply = client.post("/v1/run", {"module": LOWERED_PRODUCT, "inputs": inputs})
    reply.error(422, "index-out-of-range")
    infer(client, LOWERED_PRODUCT.replace("(j, m)", "(k, m)"), "strict=true").ok()


@pytest.mark.parametrize(("indices", "is_checked"), [("ids", True), ("R.arange(m)", False)])
def test_an_index_from_a_tensor_is_left_to_the_run_only_if_it_is_data(client, indices, is_checked):
    script = f"""
@T.prim_func
def take(a: T.Buffer((n,)), at: T.Buffer((m,), "int64"), out: T.Buffer((m,))):
    for i in range(m):
        out[i] = a[at[i]]
@R.function
def main(x: R.Tensor((n,), "float32"), ids: R.Tensor((m,), "int64")):
    return R.call_tir(take, (x, {indices}), R.Tensor((m,), "float32"))
"""
    codes = [d["code"] for d in infer(client, script).ok()["diagnostics"]]
    assert set(codes) == (set() if is_checked else {"unchecked"})
