"""The gradient pass over the language. operators/test_gradients.py has each operator's."""

import base64

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from tensors import assert_close, call, encode, field, function, let, module, run, transform

X = np.float64([0.5, -1.25, 2.0])
W = np.float64([1.5, 0.25, -0.75])
VECTOR = "float64[n]"


def gradients(client, program, inputs, **options):
    derived = transform(client, program, {"name": "gradient", **options})
    return run(client, derived, inputs, function="main_adjoint")[1]


def failure(client, program, code, status=422, **options):
    request = {"module": program, "passes": [{"name": "gradient", **options}]}
    return client.post("/v1/transform", request).error(status, code)


def calling(name, *args):
    return {"call": {"global": name}, "args": list(args)}


def with_functions(program, **functions):
    return {"functions": program["functions"] | functions}


def test_one_adjoint_serves_every_shape_that_broadcasts(client):
    body = [let("y", "multiply", "a", "b")]
    program = module({"a": "float64[n]", "b": "float64[m]"}, body, call("sum", "y"))
    derived = transform(client, program, "gradient")
    for a, b, want in [(X, W, (W, X)), (X[:1], W, ([W.sum()], X[[0, 0, 0]]))]:
        got = run(client, derived, {"a": a, "b": b}, function="main_adjoint")
        assert_close(got, ((a * b).sum(), want))
    assert run(client, derived, {"a": X, "b": W}) == (X * W).sum()


def test_tuples_prims_and_unused_parameters(client):
    pair = {"kind": "tuple", "fields": [VECTOR, "int64[]", VECTOR]}
    params = {"pair": pair, "rate": {"kind": "prim", "dtype": "float64"}, "spare": "float16[2]"}
    scaled = call("multiply", field("pair", 0), call("multiply", "rate", "rate"))
    fields = [encode(X), encode(np.int64(1)), encode(W)]
    inputs = {"pair": {"kind": "tuple", "fields": fields}, "rate": 3.0, "spare": [1, 2]}
    got = gradients(client, module(params, [], call("sum", scaled)), inputs)
    assert_close(got, (([9, 9, 9], None, [0, 0, 0]), 6 * X.sum(), [0, 0]))
    assert got[2].dtype == np.float16


def test_shapes_that_depend_on_data(client):
    body = [
        let("where", "nonzero", call("greater", "x", 0)),
        {"let": "places", "match_cast": "where", "struct_info": "int64[1, k]"},
        let("picked", "take", "x", call("reshape", "places", {"shape": ["k"]})),
    ]
    program = module({"x": VECTOR}, body, call("mean", call("square", "picked")))
    assert_close(gradients(client, program, {"x": X}), ([0.5, 0, 2],))


def test_calls_and_closures(client):
    scale = function({"v": "float64[k]", "by": "float64[k]"}, [], call("multiply", "v", "by"))
    body = [
        let("times_w", "make_closure", {"global": "scale"}, {"tuple": ["w"]}),
        {"let": "squared", **calling("scale", "x", "x")},
        let("y", "invoke_pure_closure", "times_w", {"tuple": ["squared"]}),
    ]
    program = with_functions(
        module({"x": VECTOR, "w": VECTOR}, body, call("sum", "y")), scale=scale
    )
    assert_close(gradients(client, program, {"x": X, "w": W}), (2 * X * W, X * X))


def test_a_branch_prints_once_and_differentiates_the_side_it_takes(client):
    then = {
        "body": [let("note", "print", {"string": "then"})],
        "return": call("multiply", "x", "w"),
    }
    otherwise = {"body": [], "return": call("sqrt", call("negative", "x"))}
    positive = call("greater", call("sum", "x"), 0)
    body = [{"let": "y", "if": positive, "then": then, "else": otherwise}]
    program = module({"x": VECTOR, "w": VECTOR}, body, call("sum", "y"), pure=False)
    assert_close(gradients(client, program, {"x": X, "w": W}), (W, X))
    assert_close(gradients(client, program, {"x": -X * X, "w": W}), (-0.5 / abs(X), 0 * W))
    request = {"module": transform(client, program, "gradient"), "function": "main_adjoint"}
    reply = client.post("/v1/run", request | {"inputs": [[1], [1]]}).ok()
    assert str(reply["printed"]).count("then") == 1


def test_recursion(client):
    deeper = call("multiply", "v", calling("power", "v", call("subtract", "k", 1)))
    branches = {"then": {"body": [], "return": deeper}, "else": {"body": [], "return": "v"}}
    body = [{"let": "y", "if": call("greater", "k", 1), **branches}]
    power = function(
        {"v": "float64[m]", "k": "int64[]"}, body, "y", return_struct_info="float64[m]"
    )
    main = module({"x": VECTOR, "k": "int64[]"}, [], call("sum", calling("power", "x", "k")))
    assert_close(
        gradients(client, with_functions(main, power=power), {"x": X, "k": 5}), (5 * X**4,)
    )


def looping(step, collected=()):
    loop = {"params": ["i", "h"], "body": [step], "return": {"tuple": [True, "next", *collected]}}
    return {"let": "out", "limit": "count", "carried": ["x"], "loop": loop}


@pytest.mark.parametrize("count", [0, 4])
def test_a_loop_with_carried_captured_and_collected_values(client, count):
    body = [looping(let("next", "multiply", "h", "w"), [call("square", "h")])]
    loss = call("add", call("sum", field("out", 0)), call("sum", field("out", 1)))
    program = module({"x": VECTOR, "w": VECTOR, "count": "int64[]"}, body, loss)
    for_x = W**count + sum(2 * X * W ** (2 * i) for i in range(count))
    for_w = count * X * W ** (count - 1) + sum(
        2 * i * X**2 * W ** (2 * i - 1) for i in range(count)
    )
    assert_close(gradients(client, program, {"x": X, "w": W, "count": count}), (for_x, for_w))


def check_slope(client, program, point, fixed, function="main"):
    """Holds the gradient against central differences, and returns the module with the adjoint."""
    derived = transform(client, program, {"name": "gradient", "function": function})
    _, got = run(client, derived, point | fixed, function=f"{function}_adjoint")
    random = np.random.default_rng(0)
    step = {name: random.standard_normal(x.shape) for name, x in point.items()}
    ahead, behind = (
        run(
            client,
            program,
            {k: x + h * step[k] for k, x in point.items()} | fixed,
            function=function,
        )
        for h in (1e-6, -1e-6)
    )
    slope = sum((g * d).sum() for g, d in zip(got, step.values(), strict=True))
    assert slope == pytest.approx((ahead - behind) / 2e-6, rel=1e-5, abs=1e-7)
    return derived


RESHAPING_LOOPS = {
    "grows": """
        out = loop (i, h = x) limit count {
          return (true, concat((sin(h), multiply(w, mean(h)))), max(h))
        }
        return add(sum(square(out[0])), sum(out[1]))""",
    "shrinks and turns": """
        out = loop (i, h = outer(x, w)) limit count {
          return (true, permute_dims(strided_slice(cos(multiply(h, sum(w))), [0], [1], [9])))
        }
        return sum(square(out[0]))""",
    "carries a tuple and a prim": """
        out = loop (i, pair = (x, w), rate = item(mean(w))) limit count {
          longer = concat((sin(pair[0]), multiply(pair[1], rate)))
          return (true, (longer, tanh(multiply(pair[1], x))), item(mean(longer)))
        }
        return sum(multiply(square(out[0][0]), out[1]))""",
}


def from_text(client, text):
    return client.post("/v1/transform?passes=remove_dead_code", text.encode()).ok()["module"]


@pytest.mark.parametrize("name", RESHAPING_LOOPS)
def test_a_loop_whose_values_change_shape_twice(client, name):
    signature = "x: float64[n], w: float64[n], count: int64[]"
    program = from_text(client, f"fn main({signature}) {{ {RESHAPING_LOOPS[name]} }}")
    for count in (0, 3):
        derived = check_slope(client, program, {"x": X, "w": W}, {"count": count})
    for_w = field(field(calling("main_adjoint", "x", "w", "count"), 1), 1)
    params = {"x": VECTOR, "w": VECTOR, "count": "int64[]"}
    norm = function(params, [], call("sum", call("square", for_w)))
    check_slope(client, with_functions(derived, norm=norm), {"x": X, "w": W}, {"count": 3}, "norm")


def test_a_loop_whose_values_change_rank_is_refused(client):
    body = [looping(let("next", "expand_dims", "h", axis=0))]
    body.append({"let": "y", "match_cast": field("out", 0), "struct_info": VECTOR})
    program = module({"x": VECTOR, "count": "int64[]"}, body, call("sum", "y"))
    assert failure(client, program, "not-differentiable")["binding"] == "out"


def viewing(dtype, offset):
    view = let("y", "memory.view", call("outer", "x", "x"), [2, 2], {"dtype": dtype}, offset)
    return module(
        {"x": "float64[3]", "k": {"kind": "prim", "dtype": "int64"}},
        [view],
        call("sum", call("sin", "y")),
    )


def test_a_view_of_whole_elements(client):
    check_slope(client, viewing("float64", {"prim": 16}), {"x": X}, {"k": 0})
    derived = check_slope(client, viewing("float64", "k"), {"x": X}, {"k": 40})
    request = {"module": derived, "function": "main_adjoint", "inputs": [X.tolist(), 4]}
    assert "offset" in client.post("/v1/run", request).error(422, "not-differentiable")["message"]
    assert failure(client, viewing("float32", {"prim": 0}), "not-differentiable")["binding"] == "y"


@pytest.mark.parametrize("size", [1, 5])
def test_the_coefficients_of_a_window(client, size):
    alpha, beta = (call("item", call(op, "x")) for op in ("max", "mean"))
    window = call("hamming_window", size, False, alpha, beta, dtype="float64")
    check_slope(client, module({"x": VECTOR}, [], call("sum", call("sin", window))), {"x": X}, {})


def softly_suppressed(threshold):
    ids = {"const": encode(np.int64([[0, 1, 0, 0, 1, 0, 0, 0]] * 2))}
    scores = call("suppress", "boxes", "scores", 6, 0.9, threshold, ids, sigma=0.3)
    loss = call("sum", call("sin", call("maximum", scores, -9)))
    return module({"boxes": "float64[b, n, 4]", "scores": "float64[b, c, n]"}, [], loss)


def test_soft_suppression_of_several_lists(client):
    random = np.random.default_rng(0)
    point = {"boxes": random.uniform(0, 1, (2, 8, 4)), "scores": random.uniform(0, 1, (2, 3, 8))}
    check_slope(client, softly_suppressed(0.1), point, {})
    request = {
        "module": transform(client, softly_suppressed(-5.0), "gradient"),
        "function": "main_adjoint",
        "inputs": {name: encode(-x) for name, x in point.items()},
    }
    assert "negative" in client.post("/v1/run", request).error(422, "not-differentiable")["message"]


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize(("samples", "aligned"), [(-1, False), (-1, True), (3, False), (2, True)])
def test_boxes_that_are_small_upside_down_or_partly_outside(client, mode, samples, aligned):
    attrs = {"pooled_size": [2, 3], "spatial_scale": 0.7, "sample_ratio": samples}
    pooled = call("vision.roi_align", "images", "boxes", mode=mode, aligned=aligned, **attrs)
    params = {"images": "float64[n, c, h, w]", "boxes": "float64[r, 5]"}
    program = module(params, [], call("sum", call("sin", pooled)))
    random = np.random.default_rng(0)
    boxes = np.column_stack([random.uniform(0.1, 1.9, 40), random.uniform(-3, 11, (40, 4))])
    boxes[:8, 3:] = boxes[:8, 1:3] + 0.9
    for images, some in [((2, 3, 5, 6), boxes), ((2, 3, 5, 6), boxes[:0]), ((2, 1, 0, 6), boxes)]:
        check_slope(client, program, {"images": random.normal(size=images), "boxes": some}, {})


@pytest.mark.parametrize(
    ("expression", "x", "want"),
    [
        (call("multiply", "x", call("grad.no_grad", "x")), [2, 3], [2, 3]),
        (call("std", "x"), [4, 4], [0, 0]),
        (call("nn.relu", "x"), [0, 1], [0, 1]),
        (call("nn.selu", "x"), [1e3], [1.0507009873554805]),
        (call("nn.softplus", "x"), [1e3, -1e3], [1, 0]),
        (call("power", "x", 0), [0, 2], [0, 0]),
        (call("power", 0, "x"), [2], [0]),
        (call("max", "x"), [3, 1, 3], [0.5, 0, 0.5]),
        (call("prod", "x"), [2, 0, 3], [0, 6, 0]),
        (call("cumprod", "x"), [2, 0, 3, 0], [1, 8, 0, 0]),
        (call("scatter_elements", [2.0], [0, 0], "x", reduction="mul"), [0, 3], [6, 0]),
        (call("scatter_elements", [2.0], [0, -1], "x"), [5, 3], [0, 1]),
        (call("round", "x"), [0.25], [0]),
    ],
)
def test_ties_zeros_and_large_values(client, expression, x, want):
    program = module({"x": VECTOR}, [], call("sum", expression))
    assert_close(gradients(client, program, {"x": x}), (want,))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_gradients_have_the_dtype_of_their_parameters(client, dtype):
    normal = call("nn.layer_norm", "x", "w", "w", axes=-1)

    def at(name):
        loss = call("mean", call("nn.log_softmax", normal))
        program = module({"x": f"{name}[3]", "w": f"{name}[3]"}, [], loss)
        return gradients(client, program, {"x": X.tolist(), "w": W.tolist()})

    got = at(dtype)
    assert {gradient.dtype.name for gradient in got} == {dtype}
    assert_close(got, at("float64"), looseness=4)


def straight_through(gradient):
    return with_functions(
        module({"x": VECTOR}, [{"let": "y", **calling("snap", "x", "x")}], call("sum", "y")),
        snap=function({"v": VECTOR, "u": VECTOR}, [], call("round", "v"), gradient="unsnap"),
        unsnap=function({"v": VECTOR, "u": VECTOR, "g": VECTOR}, [], gradient),
    )


def test_a_function_names_its_own_gradient(client):
    program = straight_through({"tuple": [call("multiply", "g", "v"), None]})
    printed = client.post("/v1/transform?format=text", {"module": program, "passes": []}).body
    reread = client.post("/v1/transform?passes=remove_dead_code", printed).ok()["module"]
    assert_close(gradients(client, reread, {"x": X}), (X,))


@pytest.mark.parametrize(
    ("gradient", "code"),
    [("g", "struct-info-mismatch"), ({"tuple": [call("sum", "g"), None]}, "rank-mismatch")],
)
def test_a_wrong_gradient_function_is_reported_at_the_call(client, gradient, code):
    error = failure(client, straight_through(gradient), code)
    assert error["binding"] == "y" and "`unsnap`" in error["message"]


def test_an_absent_gradient_function(client):
    program = straight_through("g")
    program["functions"]["snap"]["gradient"] = "unsnapp"
    error = client.post("/v1/infer", program).error(422, "unknown-function")
    assert error["path"] == "/functions/snap/gradient" and "unsnap" in error["hint"]


def test_what_has_no_gradient_is_named_unless_none_is_needed(client):
    def around(operand):
        opaque = let("y", "call_pure_packed", {"extern": "f"}, operand) | {"sinfo_args": [VECTOR]}
        return module({"x": VECTOR}, [opaque], call("sum", call("multiply", "y", "x")))

    error = failure(client, around("x"), "not-differentiable")
    assert error["binding"] == "y" and "grad.no_grad" in error["hint"]
    derived = transform(client, around(call("grad.no_grad", "x")), "gradient")
    assert "main_adjoint" in derived["functions"]


def test_wrong_requests(client):
    params = {"weight": VECTOR, "ids": "int64[n]"}
    program = module(params, [], call("sum", "weight"))
    assert "weight" in failure(client, program, "unknown-variable", wrt=["wieght"])["hint"]
    assert failure(client, program, "not-differentiable", wrt=["ids"])["path"] == "/passes/0/wrt/0"
    failure(client, program, "invalid-request", 400, wrt=3)
    failure(client, program, "unknown-function", function="other")
    failure(client, transform(client, program, "gradient"), "duplicate-name")
    assert "one float" in failure(client, module(params, [], "weight"), None)["message"]
    unranked = module({"x": {"dtype": "float32"}}, [let("y", "sum", "x")], "y")
    assert failure(client, unranked, "missing-annotation")["binding"] == "y"


def onnx_module(graph):
    return {"onnx": base64.b64encode(helper.make_model(graph).SerializeToString()).decode()}


def test_onnx_initializers(client):
    nodes = [
        helper.make_node("Pow", ["x", "exponent"], ["raised"]),
        helper.make_node("MatMul", ["raised", "weight"], ["y"]),
        helper.make_node("ReduceSum", ["y"], ["loss"]),
    ]
    weights = {"exponent": np.float64(2), "weight": W.reshape(3, 1)}
    graph = helper.make_graph(
        nodes,
        "graph",
        [helper.make_tensor_value_info("x", TensorProto.DOUBLE, ["batch", 3])],
        [helper.make_tensor_value_info("loss", TensorProto.DOUBLE, [1, 1])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()],
    )
    x = abs(np.stack([X, W]))
    got = gradients(client, onnx_module(graph), {"x": x}, wrt=["weight", "x", "exponent"])
    assert_close(got, ((x * x).sum(0)[:, None], 2 * x * W, (x * x * np.log(x) * W).sum()))


def test_an_onnx_lstm_twice(client):
    """Its loop reads a sequence of symbolic length, carries two states and collects a third."""
    random = np.random.default_rng(0)
    shapes = {"x": [5, 2, 3], "w": [1, 16, 3], "r": [1, 16, 4]}
    declared = shapes | {"x": ["length", 2, 3], "loss": []}
    infos = [helper.make_tensor_value_info(k, TensorProto.DOUBLE, v) for k, v in declared.items()]
    nodes = [
        helper.make_node("LSTM", list(shapes), ["y"], hidden_size=4),
        helper.make_node("ReduceSumSquare", ["y"], ["loss"], keepdims=0),
    ]
    program = onnx_module(helper.make_graph(nodes, "graph", infos[:3], infos[3:]))
    point = {k: random.normal(0, 0.5, v) for k, v in shapes.items()}
    for name in ("main", "norm"):
        derived = check_slope(client, program, point, {}, name)
        for_r = field(field(calling("main_adjoint", *shapes), 1), 2)
        norm = function({}, [], call("sum", call("square", for_r)))
        program = with_functions(
            derived, norm=norm | {"params": derived["functions"]["main"]["params"]}
        )


def deep_chain(segments, depth, marked):
    """Every `sin` needs its input for the gradient."""
    body = [let("h", "broadcast_to", "x", [1024, 256])]
    for i in range(segments):
        value = body[-1]["let"]
        value = call("grad.start_checkpoint", value) if marked else value
        for _ in range(depth):
            value = call("sin", value)
        body.append({"let": f"h{i}", **(call("grad.end_checkpoint", value) if marked else value)})
    return module({"x": "float32[256]"}, body, call("mean", body[-1]["let"]))


def test_checkpoints_fit_where_keeping_everything_does_not(client, start_daemon):
    inputs = {"x": np.linspace(-1, 1, 256, dtype=np.float32)}
    want = gradients(client, deep_chain(6, 6, marked=False), inputs)
    tight = start_daemon("--max-tensor-bytes", 20 << 20).client()
    assert_close(gradients(tight, deep_chain(6, 6, marked=True), inputs), want)
    plain = transform(tight, deep_chain(6, 6, marked=False), "gradient")
    request = {"module": plain, "function": "main_adjoint", "inputs": {"x": encode(inputs["x"])}}
    assert "--max-tensor-bytes" in tight.post("/v1/run", request).error(422)["message"]


def test_a_network_trains_to_convergence(client):
    """It learns whether a bright line in a noisy image is a row, a column or the diagonal."""
    random = np.random.default_rng(0)

    def batch(count):
        images, labels = random.normal(0, 0.2, (count, 1, 6, 6)), random.integers(0, 3, count)
        for image, label, at in zip(images, labels, random.integers(0, 6, count), strict=True):
            image[0][[np.s_[at, :], np.s_[:, at], np.diag_indices(6)][label]] += 1
        return {"images": np.float32(images), "labels": labels}

    shapes = {"filters": [8, 1, 3, 3], "weight": [3, 8], "bias": [3]}
    params = {name: f"float32{shape}" for name, shape in shapes.items()}
    body = [
        let("features", "nn.relu", call("nn.conv2d", "images", "filters", padding=1)),
        let("pooled", "nn.max_pool2d", "features", pool_size=2, strides=2),
        let("logits", "linear", call("mean", "pooled", axis=[2, 3]), "weight", "bias"),
        let("loss", "nn.nll_loss", call("nn.log_softmax", "logits"), "labels"),
    ]
    program = module({"images": "float32[n, 1, 6, 6]", "labels": "int64[n]"} | params, body, "loss")
    derived = transform(client, program, {"name": "gradient", "wrt": list(shapes)})
    weights = {name: np.float32(random.normal(0, 0.3, shape)) for name, shape in shapes.items()}
    held_out = batch(200)
    assert run(client, program, held_out | weights) > 0.9
    for _ in range(150):
        _, steps = run(client, derived, batch(24) | weights, function="main_adjoint")
        weights = {k: w - 0.5 * step for (k, w), step in zip(weights.items(), steps, strict=True)}
    assert run(client, program, held_out | weights) < 0.1
