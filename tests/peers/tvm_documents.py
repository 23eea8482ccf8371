"""Writes the documents that tests/http/test_tvm.py reads, with the TVM that is installed.

With apache-tvm-ffi 0.1.16, `save_json` crashes. 0.26.0 works with 0.1.13.post3, and 0.27.0.post1
with 0.1.14.post1.
"""

import gzip
import json
from pathlib import Path

import numpy as np
import tvm
from tvm import relax
from tvm.script import ir as I
from tvm.script import relax as R
from tvm.script import tirx as T

FOLDER = Path(__file__).parents[1] / "http" / "saved_by_tvm"


@I.ir_module
class Control:
    @R.function(private=True)
    def scale(x: R.Tensor(("n",), "float32"), by: R.Tensor((), "float32")):
        return R.multiply(x, by)

    @R.function
    def main(i: R.Tensor((), "int32"), x: R.Tensor(("n",), "float32")) -> R.Tensor(
        ("n",), "float32"
    ):
        n = T.int64()
        if R.less_equal(i, R.const(0, "int32")):
            out = x
        else:
            double = R.make_closure(Control.scale, (R.const(2.0, "float32"),))
            y = R.invoke_pure_closure(double, (x,), ty_args=R.Tensor((n,), "float32"))
            y = R.add(y, R.const(1.0, "float32"))
            out = Control.main(R.subtract(i, R.const(1, "int32")), y)
        return out


@I.ir_module
class Nested:
    @R.function
    def main(x: R.Tensor(("n",), "float32"), y: R.Tensor(("n",), "float32")):
        n = T.int64()

        @R.function
        def shifted(z: R.Tensor((n,), "float32")) -> R.Tensor((n,), "float32"):
            return R.add(z, y)

        return shifted(shifted(x))


@I.ir_module
class Effects:
    I.module_global_infos({"vdevice": [I.vdevice("llvm"), I.vdevice("llvm", 1)]})

    @R.function(pure=False)
    def main(x: R.Tensor(("n",), "int64", "llvm")):
        m = T.int64()
        distinct = R.match_cast(R.unique(x), R.Tensor((m,), "int64", "llvm"))
        R.print(distinct, format="found {}")
        R.assert_op(R.const(True), format="never")
        moved = R.to_vdevice(R.reshape(distinct, (1, m)), "llvm:1")
        return (moved, R.shape([m * 2, T.min(m, 2)]), R.prim_value(m + 1))


@I.ir_module
class Loops:
    @T.prim_func(s_tir=True)
    def product(a: T.handle, b: T.handle, c: T.handle):
        n = T.int64()
        left = T.match_buffer(a, (n, 4), "float32")
        right = T.match_buffer(b, (4, 3), "float32")
        out = T.match_buffer(c, (n, 3), "float32")
        for i, outer, j, inner in T.grid(n, 2, 3, 3):
            with T.sblock("sum"):
                row, column = T.axis.remap("SS", [i, j])
                k = T.axis.reduce(4, outer * 3 + inner)
                T.where(outer * 3 + inner < 4)
                with T.init():
                    out[row, column] = T.float32(1)
                out[row, column] += left[row, k] * right[k, column]

    @T.prim_func(s_tir=True)
    def clear_until_positive(a: T.handle):
        n = T.int64()
        x = T.match_buffer(a, (n, 3), "float32")
        for i in range(n):
            with T.sblock("row"):
                row = T.axis.spatial(n, i)
                line = T.match_buffer(x[row, 0:3], (3,), "float32")
                at = T.sblock_alloc_buffer((1,), "int32")
                at[0] = 0
                while at[0] < 3 and line[at[0]] <= T.float32(0):
                    line[at[0]] = T.float32("-inf")
                    at[0] += 1

    @R.function
    def main(x: R.Tensor(("n", 4), "float32"), w: R.Tensor((4, 3), "float32")):
        n = T.int64()
        y = R.call_tir(Loops.product, (x, w), R.Tensor((n, 3), "float32"))
        z = R.call_tir_with_grad(Loops.product, (x, w), R.Tensor((n, 3), "float32"), "unused")
        cleared = R.call_tir_inplace(
            Loops.clear_until_positive, (z,), 0, R.Tensor((n, 3), "float32")
        )
        return (y, cleared)


def built(compute, *params):
    variables = [relax.Var(name, relax.TensorType(*info)) for name, *info in params]
    builder = relax.BlockBuilder()
    with builder.function("main", variables):
        with builder.dataflow():
            result = builder.emit_output(compute(*variables))
        builder.emit_func_output(result)
    return builder.get()


def network(x):
    """Its first extent is never alone in the loops that follow the reshape."""
    op, batch = relax.op, x.ty.shape[0]
    weight = relax.const(np.arange(12, dtype="float32").reshape(3, 4) / 8)
    hidden = op.nn.gelu(op.matmul(op.reshape(x, [batch * 2, 3]), weight))
    padded = op.nn.pad(hidden, [0, 0, 1, 0], pad_value=-np.inf)
    left, right = op.split(hidden, 2, axis=1)[0], op.strided_slice(hidden, [1], [2], [4])
    halves = op.astype(op.maximum(left, right), "float16")
    return relax.Tuple([op.nn.softmax(padded), op.argmax(hidden, 1), halves])


def layer(x):
    return relax.op.nn.relu(relax.op.sum(relax.op.exp(x), axis=1) - relax.const(6, "float32"))


def integers(x):
    op = relax.op
    blocked = op.layout_transform(x, lambda row, column: (column // 2, row, column % 2), 7)
    shifted = op.bitwise_xor(op.left_shift(x, relax.const(4, "int8")), op.bitwise_not(x))
    third = op.floor_divide(x, relax.const(3, "int8"))
    return relax.Tuple([blocked, shifted, third, op.max(op.astype(x, "uint64"))])


def overreading(x, y):
    op = relax.op
    gradient = op.grad.max_pool2d_backward(y, x, pool_size=(2, 2), strides=(2, 3))
    return relax.Tuple(
        [gradient, op.slice_scatter(op.strided_slice(x, [2], [0], [1]), y, 1, 3, 1, 3)]
    )


def main():
    batch = tvm.tirx.Var("batch", "int64")
    modules = {
        "control": Control,
        "nested": Nested,
        "effects": Effects,
        "loops": Loops,
        "network": built(network, ("x", [batch, 6], "float32")),
        "integers": built(integers, ("x", [2, 3], "int8")),
        "overreading": built(
            overreading, ("x", [1, 1, 3, 6], "float32"), ("y", [1, 1, 1, 2], "float32")
        ),
    }
    for name in ("control", "network", "integers", "overreading"):
        modules[f"{name} lowered"] = relax.transform.LegalizeOps()(modules[name])
    modules["fused"] = relax.get_pipeline("zero")(built(layer, ("x", [batch, 6], "float32")))
    documents = {name: json.loads(tvm.ir.save_json(module)) for name, module in modules.items()}
    FOLDER.mkdir(exist_ok=True)
    text = json.dumps(documents, separators=(",", ":"))
    text = text.replace(f"{Path(__file__).resolve().parent}/", "")  # TVM notes its source files
    release = ".".join(tvm.__version__.split(".")[:2])
    (FOLDER / f"{release}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
