"""Functions, control flow, closures, effects, devices and memory."""

import numpy as np
import pytest
from tensors import call, function, infer, let, module, run

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def fail(client, program, code, inputs=None):
    route = "/v1/infer" if inputs is None else "/v1/run"
    body = {"module": program} | ({} if inputs is None else {"inputs": inputs})
    return client.post(route, body).error(422, code)


def run_also_legalized(client, program, inputs):
    result = run(client, program, inputs)
    legalized = client.post("/v1/legalize", {"module": program}).ok()["module"]
    np.testing.assert_equal(run(client, legalized, inputs), result)
    return result


def test_one_round_legalizes_size(client):
    program = "fn main(x: float32[n, 3]) { count = size(x) return count }"
    assert infer(client, program)["return"]["shape"] == []
    text = client.post("/v1/legalize?steps=1&format=text", program).text
    assert "prod(shape_to_tensor(shape_of(x)))" in text


def test_a_callee_has_its_own_symbols(client):
    program = """
    fn double(x: float32[n]) { return concat((x, x)) }
    fn main(x: float32[n, m]) { y = @double(flatten(x)) return (y, shape[n]) }"""
    assert infer(client, program)["return"]["fields"][0]["shape"] == ["2 * n * m"]
    doubled, shape = run_also_legalized(client, program, {"x": X})
    assert doubled.tolist() == [*range(6)] * 2 and shape == [2]


SUM_TO = """
fn main(n: int64[]) -> int64[] {
  total = if equal(n, 0) { return n } else { return add(n, @main(subtract(n, 1))) }
  return total
}"""


def test_recursion_has_a_depth_limit(client):
    assert run(client, SUM_TO, {"n": 2047}) == 2047 * 1024
    assert "4096" in fail(client, SUM_TO, "limit-exceeded", {"n": 2048})["message"]


def test_branches_keep_the_dimensions_that_they_share(client):
    program = """
    fn main(c: bool[], x: float32[n, 3]) {
      y = if c { return x } else { return concat((x, x)) }
      return nn.relu(y)
    }"""
    rows, columns = infer(client, program)["return"]["shape"]
    assert rows.startswith("_") and columns == 3
    assert run_also_legalized(client, program, {"c": True, "x": X}).shape == (2, 3)
    assert run_also_legalized(client, program, {"c": False, "x": X}).shape == (4, 3)


def test_a_branch_that_is_not_taken_cannot_fail(client):
    program = """
    fn main(c: bool[]) { y = if c { return divide(const(int32[], 1), 0) }
                             else { return const(int32[], 7) } return y }"""
    assert run(client, program, {"c": False}) == 7
    fail(client, program, "division-by-zero", {"c": True})


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_loop_carries_growing_values_and_collects(client, count):
    program = """
    fn main(x: float32[2], count: int64[]) {
      out = loop (i, value = x) limit count {
        return (true, concat((value, value)), add(x, astype(i, dtype="float32")))
      }
      return out
    }"""
    carried, collected = run_also_legalized(client, program, {"x": [1, 2], "count": count})
    assert carried.tolist() == [1, 2] * 2**count
    assert collected.shape == (count, 2)
    assert collected.tolist() == [[1 + i, 2 + i] for i in range(count)]


def test_an_endless_loop_meets_its_deadline(client):
    program = "fn main() { out = loop (i) { return (true,) } return out }"
    client.post("/v1/run", {"module": program, "timeout_ms": 50}).error(504, "timeout")


def test_match_cast_binds_and_checks(client):
    program = """
    fn main(x: float32[...]) {
      y = match_cast(x, float32[rows, 3])
      return reshape(y, shape[3 * rows])
    }"""
    assert run_also_legalized(client, program, {"x": X}).shape == (6,)
    error = fail(client, program, "struct-info-mismatch", {"x": [[1, 2]]})
    assert error["binding"] == "y" and "float32[1, 2]" in error["message"]


def test_prims_are_symbols_and_shapes_are_values(client):
    program = """
    fn main(n: prim[int64], s: shape[a, b]) {
      k = add(n, 1)
      return (zeros(shape[k, a * b], dtype="int8"), s, k)
    }"""
    assert infer(client, program)["return"]["fields"][0]["shape"] == ["n + 1", "a * b"]
    zeros, shape, k = run_also_legalized(client, program, {"n": 2, "s": [2, 2]})
    assert (zeros.shape, shape, k) == ((3, 4), [2, 2], 3)
    assert "n = -5" in fail(client, program, "invalid-dimension", {"n": -5, "s": [1, 1]})["message"]


def with_callee(body, result, callee, params=None, **more):
    main = function(params or {"x": "float32[n, 3]"}, body, result, **more)
    return {"functions": {"f": callee, "main": main}}


SUBTRACT = function({"a": "float32[k, 3]", "b": "float32[3]"}, [], call("subtract", "a", "b"))


@pytest.mark.parametrize("invoke", ["invoke_closure", "invoke_pure_closure"])
def test_captures_follow_the_arguments(client, invoke):
    body = [
        let("ones", "ones", [3], dtype="float32"),
        let("g", "make_closure", {"global": "f"}, ["ones"]),
    ]
    program = with_callee(body, call(invoke, "g", ["x"]), SUBTRACT, pure=False)
    assert infer(client, program)["return"]["shape"] == ["n", 3]
    assert run_also_legalized(client, program, {"x": X}).tolist() == (X - 1).tolist()
    fail(
        client,
        with_callee(body, call(invoke, "g", ["x", "x"]), SUBTRACT, pure=False),
        "argument-count",
    )


def test_print_and_assert(client):
    body = [
        let("said", "print", {"string": "x = {} in {}"}, "x", call("shape_of", "x")),
        let(
            "sure",
            "assert_op",
            call("less", call("sum", "x"), 9),
            {"string": "{} is too much"},
            "x",
        ),
    ]
    program = module({"x": "int32[n]"}, body, call("null_value"), pure=False)
    reply = client.post("/v1/run", {"module": program, "inputs": {"x": [1, 2]}}).ok()
    assert (reply["printed"], reply["result"]) == ("x = [1, 2] in [2]\n", None)
    failed = client.post("/v1/run", {"module": program, "inputs": {"x": [9]}})
    assert "[9] is too much" in failed.error(422, "assertion-failed")["message"]
    assert failed.json["printed"] == "x = [9] in [1]\n"


def test_only_an_impure_function_has_effects(client):
    noisy = function({}, [let("said", "print", {"string": "hello"})], "said", pure=False)
    assert (
        '"pure": false'
        in fail(client, {"functions": {"main": noisy | {"pure": True}}}, "impure-call")["hint"]
    )
    fail(client, with_callee([], {"call": {"global": "f"}, "args": []}, noisy), "impure-call")


def test_devices_propagate_and_must_agree(client):
    params = {"x": {"dtype": "float32", "shape": [2, 3], "vdevice": "cuda:1"}, "y": "float32[2, 3]"}
    hinted = let("host", "hint_on_device", "y", dst_vdevice="llvm:0")
    error = fail(client, module(params, [hinted], call("add", "x", "host")), "device-mismatch")
    assert "cuda:1" in error["message"] and "to_vdevice" in error["hint"]
    moved = call("add", call("to_vdevice", "x", dst_vdevice="llvm:0"), "host")
    program = module(params, [hinted], call("exp", moved))
    assert infer(client, program)["return"]["vdevice"] == "llvm:0"
    np.testing.assert_allclose(
        run_also_legalized(client, program, {"x": X, "y": X}), np.exp(2 * X), 1e-6
    )
    fail(
        client,
        module(params, [], call("hint_on_device", "x", dst_vdevice="llvm:0")),
        "device-mismatch",
    )


@pytest.mark.parametrize(
    "op",
    [
        "builtin.stop_lift_params",
        "memory.ensure_zero_offset",
        "grad.no_grad",
        "grad.start_checkpoint",
        "grad.end_checkpoint",
    ],
)
def test_markers_give_their_argument(client, op):
    assert (
        run(client, module({"x": "float32[2, 3]"}, [], call(op, "x")), {"x": X}).tolist()
        == X.tolist()
    )


def in_storage(size, offset):
    body = [
        let("storage", "memory.alloc_storage", [size], 0, {"string": "global"}, {"dtype": "uint8"}),
        let("tensor", "memory.alloc_tensor", "storage", offset, [2], {"dtype": "int32"}),
        let("dead", "memory.kill_tensor", "tensor"),
        let("gone", "memory.kill_storage", "storage"),
    ]
    return module({"offset": {"kind": "prim", "dtype": "int64"}}, body, "tensor")


def test_a_tensor_must_fit_its_storage(client):
    assert run(client, in_storage(16, "offset"), {"offset": 8}).tolist() == [0, 0]
    assert run(client, in_storage(16, "offset"), {"offset": 3}).tolist() == [0, 0]
    for offset in (9, -1):
        fail(client, in_storage(16, "offset"), "index-out-of-range", {"offset": offset})
    assert "needs 8 bytes" in fail(client, in_storage(7, 0), "index-out-of-range")["message"]


def test_a_new_tensor_has_its_shape_and_dtype(client):
    allocation = call("builtin.alloc_tensor", [2, 3], {"dtype": "int32"}, 0)
    tensor = run(client, module({}, [], allocation), {})
    assert (tensor.dtype, tensor.tolist()) == (np.int32, [[0, 0, 0]] * 2)


def test_a_view_reads_row_major_bytes(client):
    def view(*args):
        return module(
            {"x": "float32[n, 3]"}, [], call("memory.view", call("permute_dims", "x"), *args)
        )

    bits = np.ascontiguousarray(X.T).view(np.uint16).ravel()
    assert run(client, view([4], {"dtype": "uint16"}, 6), {"x": X}).tolist() == bits[3:7].tolist()
    assert run(client, view([2], {"dtype": "bool"}, 6), {"x": X}).view(np.uint8).tolist() == [1, 1]
    fail(client, view([7]), "index-out-of-range", {"x": X.tolist()})


@pytest.mark.parametrize("declared", ["float32[n, 3]", {"kind": "tensor"}])
def test_inspection(client, declared):
    fields = {
        "inspect.tensor_ndim": 2,
        "inspect.tensor_dtype_code": 2,
        "inspect.tensor_dtype_bits": 32,
        "inspect.tensor_dtype_lanes": 1,
        "inspect.tensor_byte_offset": 0,
        "inspect.tensor_elem_offset": 0,
    }
    calls = [call(op, "x") for op in fields]
    calls += [
        call("inspect.tensor_shape_i", "x", "axis"),
        call("inspect.tensor_stride_i", "x", "axis"),
    ]
    program = module(
        {"x": declared, "axis": {"kind": "prim", "dtype": "int64"}}, [], {"tuple": calls}
    )
    assert run(client, program, {"x": X, "axis": 0}) == (*fields.values(), 2, 3)
    fail(client, program, "axis-out-of-range", {"x": X.tolist(), "axis": 2})


def test_every_independent_error_and_no_other(client):
    program = """
    fn main(x: float32[2, 3], w: float32[4, 3], i: int32[3]) {
      a = matmul(x, w)
      b = nn.relu(a)
      c = add(x, i)
      d = nn.sofmax(x)
      e = add(b, c)
      f = sum(x, axis=1)
      return (e, f, y)
    }"""
    reply = client.post("/v1/infer", program).json
    found = [(d.get("binding"), d["code"], d["line"]) for d in reply["diagnostics"]]
    assert found == [
        ("a", "shape-mismatch", 3),
        ("c", "dtype-mismatch", 5),
        ("d", "unknown-operator", 6),
        (None, "unknown-variable", 9),
    ]
    assert [b["name"] for b in reply["functions"]["main"]["bindings"]] == ["f"]


def test_a_mismatch_says_where_each_side_came_from(client):
    program = """
    fn main(x: float32[2, 5], w: float32[7, 4]) {
      h = nn.relu(x)
      t = permute_dims(w)
      return matmul(exp(h), t)
    }"""
    message = fail(client, program, "shape-mismatch")["message"]
    assert "5 (axis 1 of float32[2, 5], from parameter `x`)" in message
    assert "4 (axis 0 of `t`: float32[4, 7], from parameter `w`)" in message


def vector_of(*values):
    return {"dtype": "int64", "shape": [len(values)], "values": list(values)}


@pytest.mark.parametrize("declared", [vector_of("a", 3), "int64[2]", {"kind": "object"}])
def test_the_values_of_a_tensor_are_bound_and_checked(client, declared):
    body = [
        {"let": "y", "match_cast": "x", "struct_info": vector_of("a", 3)},
        let("z", "zeros", call("tensor_to_shape", "y"), dtype="int8"),
    ]
    program = module({"x": declared}, body, ["z", {"prim": "a + 1"}])
    zeros, successor = run_also_legalized(client, program, {"x": np.array([2, 3])})
    assert (zeros.shape, successor) == ((2, 3), 3)
    reply = client.post("/v1/run", {"module": program, "inputs": {"x": [2, 4]}})
    assert "with the values [a, 3]" in reply.error(422)["message"]


def test_an_argument_gives_the_values_of_a_parameter(client):
    callee = function({"x": vector_of("a", "a + 1")}, [], call("tensor_to_shape", "x"))

    def called_with(values):
        shape = {"let": "s", "call": {"global": "f"}, "args": [{"const": values}]}
        return {"functions": {"main": function({}, [shape], "s"), "f": callee}}

    assert infer(client, called_with([4, 5]))["return"]["values"] == [4, 5]
    assert run(client, called_with([4, 5]), {}) == [4, 5]
    fail(client, called_with([4, 6]), "shape-mismatch")


def test_a_loop_that_is_inferred_again_keeps_the_errors_of_its_callees(client):
    program = """
    fn main(x: float32[1]) {
      y = loop (i, c = x) limit 2 { z = @f(x) return (true, concat([c, z])) }
      return y
    }
    fn f(x: float32[1]) -> float32[1] { return missing }"""
    assert fail(client, program, "unknown-variable", {"x": [1]})["function"] == "f"


def test_a_name_that_is_a_constant_in_python_is_printed_in_quotes(client):
    program = module({"None": "float32[]"}, [], "None")
    printed = client.post("/v1/legalize?format=text", program).text
    assert run(client, printed, {"None": 2}) == 2


def test_an_int32_sequence_that_wraps_is_not_taken_for_its_exact_values(client):
    wrapped = call("arange", 2**31 - 1, 2**31 + 1, dtype="int32")
    got = run(client, module({}, [], call("astype", wrapped, dtype="int64")), {})
    assert got.tolist() == [2**31 - 1, -(2**31)]
