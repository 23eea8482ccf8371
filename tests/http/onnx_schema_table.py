"""Reads core/formats/onnx/schemas.def, and says the same of a peer's schema for comparison."""

import re
from pathlib import Path

TABLE = Path(__file__).parents[2] / "core/formats/onnx/schemas.def"
# What relaxd has no dtype for.
ABSENT_TYPES = {"complex64", "complex128"}
OTHER_NAMES = {"float": "float32", "double": "float64", "float4e2m1": "float4_e2m1fn"}
OTHER_NAMES |= {"float6e2m3": "float6_e2m3fn", "float6e3m2": "float6_e3m2fn"}
OTHER_NAMES |= {"float8e8m0": "float8_e8m0fnu"}
MOST_OPERANDS = 20


def rows(kind):
    """The strings of each row, by the name in the first."""
    found = {}
    for row in re.findall(rf"^{kind}\((.*?)\)$", TABLE.read_text(), re.MULTILINE | re.DOTALL):
        fields = re.findall(r'"([^"]*)"', re.sub(r'"\s+"', "", row))
        found[re.match(r"\w+", fields[0])[0]] = fields
    return found


GROUPS = dict(rows("DTYPES").values())


def words_in(opset, text):
    found = re.findall(r"(\w+)(?:@(\d+))?(?:<(\d+))?", text)
    return [word for word, since, until in found if int(since or 1) <= opset < int(until or 999)]


def dtypes_in(opset, text, meanings):
    words = words_in(opset, text)
    return set().union(
        *(dtypes_in(opset, meanings[x], meanings) if x in meanings else {x} for x in words)
    )


def padded(places, repeats):
    return places + [places[-1] if repeats else set()] * (MOST_OPERANDS - len(places))


def ours(row, opset):
    """None if the opset lacks the operator."""
    name, inputs, outputs, attributes, *letters = row
    if not words_in(opset, name):
        return None
    meanings = GROUPS | dict(zip("TUV", letters))

    def side(text):
        places = [dtypes_in(opset, x, meanings) for x in text.split() if x != "..."]
        return padded(places, text.endswith("..."))

    return set(words_in(opset, attributes)), side(inputs), side(outputs)


def element_name(type_name):
    name = re.search(r"(\w+)\)*$", type_name)[1]
    return OTHER_NAMES.get(name, name.replace("float8e", "float8_e"))


def theirs(schema):
    """`schema` is onnx's or ONNX Runtime's."""
    allowed = {x.type_param_str: x.allowed_type_strs for x in schema.type_constraints}

    def side(operands):
        types = [x.type_str if hasattr(x, "type_str") else x.typeStr for x in operands]
        places = [{element_name(x) for x in allowed.get(t, [t])} - ABSENT_TYPES for t in types]
        return padded(places, operands and operands[-1].option.name == "Variadic")

    return set(schema.attributes) - {"consumed_inputs"}, side(schema.inputs), side(schema.outputs)


def in_force(versions, opset):
    """The schema among an operator's `versions` that holds in `opset`, or None."""
    earlier = [x for x in versions if x.since_version <= opset]
    schema = max(earlier, key=lambda x: x.since_version, default=None)
    # ONNX withdrew the first GroupNormalization afterwards, when files already had it.
    withdrawn = schema and schema.deprecated and schema.name != "GroupNormalization"
    return None if withdrawn else schema
