"""The tests that come with the onnx package, and each in the other ways that it could be written.

Their expected values are the ONNX project's. The same node must give them whether its shapes are
static, symbolic or unknown, and whether its operands are inputs or constants.
"""

import functools
import os
import random
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx_graphs import post_run, run_all

PLAIN_TYPES = {*range(1, 14), *range(16, 29)}  # all but complex numbers
LEFT_OUT = (
    "bernoulli",  # the expected values come from NumPy's generator
    "training_dropout",
    "image_decoder",
    "regex_full_match",
    "string_concat",
    "string_split",
    "strnorm",
)


def element_type(declared):
    kind = declared.WhichOneof("value")
    inner = getattr(declared, kind).elem_type
    return inner if kind == "tensor_type" else element_type(inner)


def as_value(item):
    if isinstance(item, list):
        return [as_value(x) for x in item]
    if isinstance(item, onnx.TensorProto):
        return numpy_helper.to_array(item)
    return None if item is None else np.asarray(item)


def load_value(path, declared):
    if declared.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
    return numpy_helper.to_array(onnx.load_tensor(path))


def values_of(test, inputs, outputs):
    """The inputs and the outputs, which the package computes, or keeps in files."""
    if test.data_sets:
        return [[as_value(item) for item in side] for side in test.data_sets[0]]
    folder = Path(test.model_dir) / "test_data_set_0"
    return [
        [load_value(folder / f"{side}_{i}.pb", x.type) for i, x in enumerate(declared)]
        for side, declared in (("input", inputs), ("output", outputs))
    ]


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):  # the package computes its overflows on purpose
        tests = load_model_tests(kind="node") + load_model_tests(kind="simple")
    found = []
    for test in tests:
        model = test.model or onnx.load(Path(test.model_dir) / "model.onnx")
        graph = model.graph
        weights = {tensor.name for tensor in graph.initializer}
        declared = [x for x in graph.input if x.name not in weights]
        types = {element_type(x.type) for x in [*declared, *graph.output]}
        is_standard = all(node.domain in ("", "ai.onnx", "ai.onnx.ml") for node in graph.node)
        if types - PLAIN_TYPES or not is_standard or any(word in test.name for word in LEFT_OUT):
            continue
        inputs, outputs = values_of(test, declared, graph.output)
        found.append((test.name, model, dict(zip((x.name for x in declared), inputs)), outputs))
    return found


def tensor_inputs(graph, inputs):
    return [x for x in graph.input if x.name in inputs and x.type.HasField("tensor_type")]


def as_written(model, inputs):
    pass


def with_symbols(model, inputs):
    for i, declared in enumerate(tensor_inputs(model.graph, inputs)):
        for axis, dimension in enumerate(declared.type.tensor_type.shape.dim):
            dimension.dim_param = f"d{i}_{axis}"


def with_unknown_ranks(model, inputs):
    for declared in tensor_inputs(model.graph, inputs):
        declared.type.tensor_type.ClearField("shape")


def with_constant_operands(model, inputs):
    with_symbols(model, inputs)
    graph = model.graph
    for declared in tensor_inputs(graph, inputs)[1:]:
        graph.initializer.append(numpy_helper.from_array(inputs.pop(declared.name), declared.name))


def with_defaults_written_out(model, inputs):
    """No converter may overlook an attribute because it has no effect in the case at hand."""
    opsets = {x.domain: x.version for x in model.opset_import}
    for node in model.graph.node:
        given = {x.name for x in node.attribute}
        schema = onnx.defs.get_schema(node.op_type, opsets[node.domain], node.domain)
        for name, attribute in schema.attributes.items():
            if attribute.default_value.name and name not in given:
                node.attribute.append(attribute.default_value)


def assert_same(got, want):
    if isinstance(want, list):
        assert len(got) == len(want)
        for got_item, want_item in zip(got, want):
            assert_same(got_item, want_item)
    elif want is None or want.dtype.kind in "iubO":
        np.testing.assert_array_equal(got, want, strict=True)
    else:
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        # The expected values are rounded after every step, and bfloat16 has 8 bits.
        tolerance = {"float16": 1e-2, "bfloat16": 2e-2}.get(want.dtype.name, 1e-3)
        np.testing.assert_allclose(
            got.astype(float), want.astype(float), tolerance, tolerance / 100
        )


@pytest.mark.parametrize(
    "rewrite",
    [
        as_written,
        with_symbols,
        with_unknown_ranks,
        with_constant_operands,
        with_defaults_written_out,
    ],
)
def test_corpus(client, rewrite):
    assert len(cases()) > 1900
    failures = []
    for name, original, given, wanted in cases():
        model, inputs = onnx.ModelProto(), dict(given)
        model.CopyFrom(original)
        rewrite(model, inputs)
        try:
            assert_same(run_all(client, model, inputs), wanted)
        except AssertionError as error:
            failures.append(f"{name}: {' '.join(str(error).split())[:400]}")
    assert not failures, "\n".join(failures)


ODD_INTEGERS = [0, -1, 1, 2, 3, -7, 17, 2**31, 2**63 - 1, -(2**63)]


def spoil_input(model, inputs, pick):
    """Gives one input another rank, extent, dtype or content."""
    declared = pick(tensor_inputs(model.graph, inputs))
    x = inputs[declared.name]
    odd = np.full(x.shape, pick(ODD_INTEGERS)).astype(x.dtype if x.dtype.kind in "iu" else "f")
    other = x.astype(pick(["bool", "int8", "int64", "float64"]))
    x = pick(
        [x[None], x[..., None], x.ravel(), x.ravel()[:0], x.T, x.ravel()[:1].sum(), odd, other]
    )
    inputs[declared.name] = x = np.asarray(x)
    element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
    declared.CopyFrom(onnx.helper.make_tensor_value_info(declared.name, element, x.shape))


def spoil_node(model, pick):
    """Leaves out an input, or sets an attribute to an odd value."""
    node = pick(model.graph.node)
    attribute = pick([*node.attribute, None])
    if attribute is None:
        node.input[:] = [pick([name, name, ""]) for name in node.input]
    elif attribute.type == attribute.INTS:
        attribute.ints[:] = [pick([x, pick(ODD_INTEGERS)]) for x in attribute.ints][
            pick([0, 0, 1]) :
        ]
    elif attribute.type == attribute.INT:
        attribute.i = pick(ODD_INTEGERS)
    else:
        node.attribute.remove(attribute)


def spoiled(original, given, pick):
    model, inputs = onnx.ModelProto(), dict(given)
    model.CopyFrom(original)
    if tensor_inputs(model.graph, inputs) and pick([True, False]):
        spoil_input(model, inputs, pick)
    else:
        spoil_node(model, pick)
    pick([as_written, with_symbols, with_constant_operands])(model, inputs)
    return model, inputs


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_spoiled_node_is_the_users_fault_and_never_ours(client):
    pick = random.Random(int(os.environ.get("SEED", 0))).choice
    failures = []
    for name, original, given, _ in cases():
        if "expanded" in name:
            continue
        reply = post_run(client, *spoiled(original, given, pick), timeout_ms=2000)
        if reply.status not in (200, 422, 504):
            failures.append(f"{name}: {reply.json['diagnostics'][-1]['message']}")
    assert not failures, "\n".join(failures)
