"""/v1/transform and /v1/passes, and the passes other than the gradient."""

import numpy as np
import pytest
from tensors import assert_close, call, calls_in, encode, let, module, run, struct_info, transform

random = np.random.default_rng(0)
NHWC = {"nn.conv2d": ["NHWC", "OHWI"]}
PACKED = {"nn.conv2d": ["NCHW4c", "OIHW4i4o"]}


def floats(*shape):
    return np.float32(random.uniform(0.1, 1, shape) * random.choice([-1, 1], shape))


def weights(*shape):
    return {"const": encode(floats(*shape))}


def operators(program):
    return [x["op"] for x in calls_in(program)]


def converted(client, program, layouts):
    return transform(client, program, {"name": "convert_layout", "layouts": layouts}, "fold")


def test_the_list_names_what_transform_takes(client):
    passes = {x["name"]: x for x in client.get("/v1/passes").ok()["passes"]}
    assert {"gradient", "convert_layout", "fold", "fuse", "remove_dead_code"} <= passes.keys()
    assert [option["name"] for option in passes["gradient"]["options"]] == ["function", "wrt"]
    assert "convert_layout\n" in client.get("/v1/passes?format=text").text


@pytest.mark.parametrize(
    ("passes", "path", "phrase"),
    [
        (None, "", "no `passes`"),
        (3, "/passes", "array"),
        (["fold", "gradiant"], "/passes/1", "`gradient`"),
        ([{"wrt": []}], "/passes/0", "name"),
        ([{"name": "gradient", "wtr": []}], "/passes/0/wtr", "wrt"),
        (["convert_layout"], "/passes/0", "layouts"),
        (
            [{"name": "convert_layout", "layouts": {"conv2d": "NHWC"}}],
            "/passes/0/layouts/conv2d",
            "nn.conv2d",
        ),
        (
            [{"name": "convert_layout", "layouts": {"nn.conv2d": []}}],
            "/passes/0/layouts/nn.conv2d",
            "weight",
        ),
    ],
)
def test_malformed_passes(client, passes, path, phrase):
    request = {"module": module({"x": "float32[]"}, [], "x"), "passes": passes}
    error = client.post("/v1/transform", request).error(400)
    assert error["path"] == path and phrase in error["message"] + error.get("hint", "")


def test_fold_fuse_and_dead_code(client):
    body = [
        let("unused", "exp", "x"),
        let("scale", "nn.softmax", call("tile", weights(2), repeats=[2])),
        let("y", "nn.relu", call("multiply", "x", "scale")),
    ]
    program, inputs = module({"x": "float32[n, 4]"}, body, "y"), {"x": floats(3, 4)}
    for passes, left in [
        (["remove_dead_code"], ["tile", "nn.softmax", "multiply", "nn.relu"]),
        (["fold"], ["multiply", "nn.relu"]),
        (["fold", "fuse"], ["map"]),
    ]:
        changed = transform(client, program, *passes)
        assert operators(changed) == left
        assert_close(run(client, changed, inputs), run(client, program, inputs))


def conv(x, inputs, outputs, size=3, **attrs):
    return call("nn.conv2d", x, weights(outputs, inputs, size, size), padding=size // 2, **attrs)


def normalized(x, channels):
    vectors = [weights(channels) for _ in range(3)] + [{"const": encode(abs(floats(channels)))}]
    return {"get": call("nn.batch_norm", x, *vectors, axis=1, training=False), "index": 0}


def resnet():
    """The plan of ResNet-18, with few channels."""
    stem = call("nn.relu", normalized(conv("x", 3, 4, 7, strides=2), 4))
    body = [let("stem", "nn.max_pool2d", stem, pool_size=3, strides=2, padding=1)]
    channels = [4, 4, 4, 8, 8, 12, 12, 16, 16]
    for i, (before, after) in enumerate(zip(channels, channels[1:], strict=False)):
        x, strides = body[-1]["let"], 1 if before == after else 2
        inner = call("nn.relu", normalized(conv(x, before, after, strides=strides), after))
        shortcut = x if strides == 1 else conv(x, before, after, 1, strides=2)
        total = call("add", normalized(conv(inner, after, after), after), shortcut)
        body.append(let(f"block{i}", "nn.relu", total))
    pooled = call("nn.batch_flatten", call("nn.adaptive_avg_pool2d", "block7", output_size=1))
    return module({"x": "float32[n, 3, 40, 40]"}, body, call("linear", pooled, weights(5, 16)))


@pytest.mark.parametrize(("layouts", "transposes"), [(NHWC, 1), (PACKED, 0)])
def test_a_resnet_changes_layout_only_at_its_ends(client, layouts, transposes):
    program, inputs = resnet(), {"x": floats(2, 3, 40, 40)}
    changed = converted(client, program, layouts)
    assert operators(changed).count("permute_dims") == transposes
    convolutions = [x["attrs"] for x in calls_in(changed) if x["op"] == "nn.conv2d"]
    assert len(convolutions) == 20
    # The first has three channels, which no block of four holds.
    assert {(x["data_layout"], x["kernel_layout"]) for x in convolutions[1:]} == {
        tuple(layouts["nn.conv2d"])
    }
    assert_close(run(client, changed, inputs), run(client, program, inputs))
    back = converted(client, changed, {"nn.conv2d": ["NCHW", "OIHW"]})
    assert_close(run(client, back, inputs), run(client, program, inputs))


def as_floats(x):
    return call("astype", x, dtype="float32")


SCALED = [weights(8), {"const": encode(np.zeros(8, "int8"))}]
# Each is between two convolutions, and says whether it also follows a split channel axis.
BETWEEN = [
    (call("add", "y", weights(8, 1, 1)), True),
    (call("where", call("less", "y", weights(6)), "y", weights(2, 1, 1, 1)), True),
    (call("clip", call("astype", "y", dtype="float32"), -1, 1), True),
    (call("multiply", "y", call("sigmoid", call("mean", "y", axis=[2, 3], keepdims=True))), True),
    (call("subtract", "y", call("max", "y", axis=1, keepdims=True)), True),
    (call("nn.avg_pool2d", "y", pool_size=[2, 3]), True),
    (call("image.resize2d", "y", [3, 9]), True),
    (call("nn.pad", "y", pad_width=[0, 0, 0, 0, 1, 2, 0, 1]), True),
    (call("nn.prelu", "y", weights(8)), True),
    (call("dequantize", call("quantize", "y", *SCALED, axis=1), *SCALED, axis=1), True),
    (call("repeat", "y", repeats=2, axis=3), True),
    (call("topk", "y", k=3, axis=2, ret_type="values"), True),
    (call("add", "y", as_floats(call("argmax", "y", axis=2, keepdims=True))), True),
    (call("nn.softmax", "y", axis=-1), True),
    (call("nn.softmax", "y", axis=1), False),
    (call("nn.layer_norm", "y", weights(6, 5), weights(6, 5), axes=[3, 2]), True),
    (
        call(
            "nn.group_norm", "y", weights(8), weights(8), num_groups=2, channel_axis=1, axes=[2, 3]
        ),
        False,
    ),
    (call("concat", {"tuple": ["y", weights(2, 8, 1, 6)]}, axis=2), True),
    (
        {
            "get": call(
                "split",
                call("concat", {"tuple": ["y", "y"]}, axis=1),
                indices_or_sections=2,
                axis=1,
            ),
            "index": 1,
        },
        False,
    ),
]


@pytest.mark.parametrize("layouts", [NHWC, PACKED], ids=["NHWC", "packed"])
@pytest.mark.parametrize(("between", "follows_packed"), BETWEEN)
def test_what_follows_a_layout(client, between, follows_packed, layouts):
    inputs = {"x": floats(2, 4, 5, 6)}
    body = [{"let": "y", **conv("x", 4, 8)}, {"let": "z", **between}]
    program = module({"x": struct_info(inputs["x"])}, body, conv("z", 8, 4))
    changed = converted(client, program, layouts)
    follows = layouts is NHWC or follows_packed
    assert operators(changed).count("permute_dims") == (2 if follows else 4)
    assert_close(run(client, changed, inputs), run(client, program, inputs))


@pytest.mark.parametrize("layouts", [NHWC, PACKED], ids=["NHWC", "packed"])
def test_reductions_branches_and_symbolic_channels(client, layouts):
    sides = [{"body": [], "return": call(op, "y", "other")} for op in ("add", "multiply")]
    body = [
        {"let": "y", **conv("x", 4, 8)},
        {"let": "z", "if": "flag", "then": sides[0], "else": sides[1]},
    ]
    sums = [call("sum", "y", axis=axis) for axis in (2, [1, 0], None)]
    places = [call("argmax", "y", axis=axis) for axis in (1, 3, None)]
    params = {"x": "float32[n, 4, h, w]", "other": "float32[c, 1, w]", "flag": "bool[]"}
    program = module(params, body, {"tuple": ["z", *sums, *places]})
    changed = converted(client, program, layouts)
    for flag, channels in [(True, 8), (False, 1)]:
        inputs = {"x": floats(2, 4, 5, 6), "other": floats(channels, 1, 6), "flag": flag}
        assert_close(run(client, changed, inputs), run(client, program, inputs))


@pytest.mark.parametrize(
    ("info", "layout", "code"),
    [
        ("float32[1, 4, 5, 5]", "NHWD", "invalid-attribute"),
        ({"dtype": "float32"}, "NHWC", "missing-annotation"),
    ],
)
def test_a_layout_that_cannot_apply_names_the_binding(client, info, layout, code):
    program = module({"x": info}, [{"let": "y", **conv("x", 4, 4)}], "y")
    passes = [{"name": "convert_layout", "layouts": {"nn.conv2d": layout}}]
    error = client.post("/v1/transform", {"module": program, "passes": passes}).error(422, code)
    assert error["binding"] == "y"
