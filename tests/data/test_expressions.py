"""Expressions give what Python gives row by row, and can do nothing but compute."""

import numpy as np
import pandas as pd
import pytest

from bayes_dl.data.expressions import Columns, Expression, UnknownColumn, Values
from bayes_dl.errors import InputError

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "a": RANDOM.integers(-3, 4, 200),
        "b": RANDOM.integers(1, 9, 200) / 4,
        "word": RANDOM.choice(["left", "right", "too slow"], 200),
    }
)
GAPS = pd.DataFrame({"rt": [300, None, 0], "key": ["f", None, "j"], "mixed": ["12", "late", "TRUE"]})


def columns(table):
    def get(name):
        if name not in table:
            raise UnknownColumn(name)
        return Values.of_series(table[name])

    return Columns(len(table), get, lambda row: f"row {row + 1}")


def computed(text, table=GAPS):
    return Expression(text, "derive").values(columns(table)).as_texts().tolist()


@pytest.mark.parametrize(
    "text",
    [
        "a * 30 - b / 2 + 1",
        "-a ** 2 + a // 2 + a % 3",
        "a > 0",
        "-1 <= a < b",
        "a == b or not a != 2 and word == 'left'",
        "a in [1, 2, -3]",
        "word not in ('left', 'right')",
        "'slow' in word",
        "b / a if a != 0 else 0",
        "(a > 0) + (b > 1)",
        "1 if word == 'left' else 2 if word == 'right' else -1",
        "word if a > 0 else 'other'",
        "a != 0 and b / a > 0",
    ],
)
def test_the_value_is_pythons_on_each_row(text):
    expected = [eval(text, {}, row) for row in TABLE.to_dict("records")]
    found = computed(text, TABLE)
    if isinstance(expected[0], str):
        assert found == expected
    else:
        np.testing.assert_allclose(np.array(found, dtype=float), np.array(expected, dtype=float), rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rt > 0", ["1", "", "0"]),
        ("rt * 0 + 3 * 0.1", ["0.3", "", "0.3"]),
        ("rt ** 0", ["1", "", "1"]),
        ("not rt", ["0", "", "1"]),
        ("key == 'f'", ["1", "", "0"]),
        ("key not in ['f']", ["0", "", "1"]),
        ("1 if rt > 0 else 2", ["1", "", "2"]),
        ("rt != None", ["1", "0", "1"]),
        ("key == ''", ["0", "1", "0"]),
        ("rt in [None, 0]", ["0", "1", "1"]),
        ("rt is not None and rt > 0", ["1", "0", "0"]),
        ("None if rt == 0 else key", ["f", "", ""]),
        ("0 if mixed == 'late' else mixed + 1", ["13", "0", "2"]),
        ("7", ["7", "7", "7"]),
    ],
)
def test_over_an_empty_cell_the_value_is_empty_unless_that_is_asked(text, expected):
    assert computed(text) == expected


@pytest.mark.parametrize("text", ["rt > 0", "not rt > 0", "key != 'f'", "key == 'f' or rt == 0", "rt != 0"])
def test_a_condition_keeps_the_rows_that_pandas_does(text):
    kept = Expression(text, "rows").holds(columns(GAPS))
    assert np.flatnonzero(kept).tolist() == GAPS.query(text, engine="python").index.tolist()


def test_names_may_have_dots_spaces_and_signs():
    table = pd.DataFrame({"key_resp.rt": [1], "Win ($)": [2], "class": [3], "note": ["`a`"]})
    assert computed("`Win ($)`+key_resp.rt * `class` + (note == '`a`')", table) == ["6"]


@pytest.mark.parametrize(
    "text",
    [
        "abs(rt)",
        "__import__('os').getcwd()",
        "key.upper()",
        "'a'.__class__",
        "(rt + 1).real",
        "key[0]",
        "[x for x in key]",
        "lambda: 1",
        "f'{rt}'",
        "(x := 1)",
        "x = 1",
        "import os",
        "rt; rt",
        "rt & 1",
        "[1, 2]",
        "b'x'",
        "-" * 5000 + "1",
        "1" + "0" * 400,
        "",
    ],
)
def test_all_else_is_refused_before_any_row_is_seen(text):
    with pytest.raises(InputError):
        Expression(text, "rows")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rt.real", "rt.real"),
        ("mixed * 2", "At row 2, 'late' is not a number"),
        ("key * 10**9", "'f' is not a number"),
        ("1 / rt", "At row 3, the result is not a finite"),
        ("9 ** 9 ** 9", "not a finite"),
    ],
)
def test_what_cannot_be_computed_names_its_row(text, message):
    with pytest.raises(InputError, match=message):
        computed(text)
