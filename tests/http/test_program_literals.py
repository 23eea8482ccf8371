"""Strings and arrays in a printed program give what they give in JSON."""

import numpy as np
import pytest
from tensors import assert_close, decode


def run_program(client, expression):
    return client.post("/v1/run", {"module": f"fn main() {{\n return {expression}\n}}"})


@pytest.mark.parametrize("quote", "\"'")
def test_escapes_are_those_of_json(client, quote):
    reply = run_program(client, quote + r"a\"\\\/\n\t\u00e9\ud83d\ude00 é" + quote)
    assert reply.ok()["result"]["value"] == 'a"\\/\n\té\U0001f600 é'


@pytest.mark.parametrize("columns", [2, 200])
@pytest.mark.parametrize("joint", [", ", ", # a comment\n"])
def test_rows_may_be_short_or_long_and_have_comments_between(client, columns, joint):
    rows = np.arange(3 * columns).reshape(3, columns)
    data = "[" + joint.join(str(row) for row in rows.tolist()) + "]"
    for expression in (f"const(int64[3, {columns}], {data})", f"abs({data})"):
        assert_close(decode(run_program(client, expression).ok()["result"]), rows)


@pytest.mark.parametrize("before", [1, 200])
def test_a_bad_element_has_its_line_column_and_path(client, before):
    start = f"const(int8[{before + 1}], [" + "1, " * before
    error = run_program(client, start + "300])").error(422, "invalid-value")
    assert (error["line"], error["column"]) == (2, len(" return " + start) + 1)
    assert error["path"] == f"/functions/main/return/const/data/{before}"


@pytest.mark.parametrize("data", ["[[1, 2], [3]]", "[[1], [2, 3]]", "[[1], 2]", "[1, [2]]"])
def test_a_ragged_array_is_refused(client, data):
    assert "ragged" in run_program(client, f"abs({data})").error(422, "invalid-value")["message"]
