"""The expressions of `rows`, `derive` and `where`, which compute over columns and can do nothing else.

simpleeval walks the syntax tree, and knows only the kinds of node that are listed here: no call, subscript,
attribute or import. Its values are whole columns, so each operation is one call of NumPy.
"""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from simpleeval import InvalidExpression, SimpleEval

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError

_LONGEST = 10_000
_ALLOWED = (
    "An expression may use columns, numbers, 'text' in quotes, None, + - * / // % **, == != < <= > >=, "
    "in [...], and, or, not, and A if C else B."
)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`""")
_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_ORDER = {ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal}
_TRUTHS = {"true": 1.0, "false": 0.0}


class UnknownColumn(InputError):
    """An expression names a column that the table lacks."""


@dataclass(frozen=True)
class Values:
    """A column, or one constant. A cell may have both a number and a text, as `007` has, or neither.

    Attributes:
        numbers: NaN where the cell is empty or a word.
        texts: "" where the cell is empty or was computed.
    """

    numbers: Array
    texts: Array

    @classmethod
    def of_numbers(cls, numbers: Any) -> Self:
        return cls(np.asarray(numbers, dtype=float), np.array("", dtype=object))

    @classmethod
    def of_texts(cls, texts: Array, numbers: Array) -> Self:
        """`numbers` has those of the texts that are numbers. True and false are 1 and 0 as well."""
        numbers = numbers.copy()
        is_word = np.isnan(numbers)
        codes, words = pd.factorize(texts[is_word])
        numbers[is_word] = np.array([_TRUTHS.get(word.casefold(), np.nan) for word in words])[codes]
        return cls(numbers, texts)

    @classmethod
    def of_series(cls, column: pd.Series) -> Self:
        if pd.api.types.is_numeric_dtype(column):
            return cls.of_numbers(column.to_numpy(float, na_value=np.nan))
        codes, labels = pd.factorize(column.astype("str").fillna(""))
        texts = labels.to_numpy(object)
        return cls.of_texts(texts[codes], pd.to_numeric(texts, errors="coerce").astype(float)[codes])

    @property
    def is_empty(self) -> Array:
        return np.asarray(np.isnan(self.numbers) & (self.texts == ""))

    def as_texts(self) -> Array:
        """Give each cell's text. A computed number has 15 digits, so that 3 * 0.1 is 0.3."""
        numbers, texts = np.broadcast_arrays(self.numbers, self.texts)
        texts = texts.copy()
        is_computed = (texts == "") & ~np.isnan(numbers)
        codes, distinct = pd.factorize(numbers[is_computed] + 0.0)
        texts[is_computed] = np.array([f"{number:.15g}" for number in distinct.tolist()], dtype=object)[codes]
        return np.asarray(texts)


@dataclass(frozen=True)
class Columns:
    """The table that an expression is about.

    Attributes:
        get: Gives a column by its name, or raises `UnknownColumn`.
        place: Says where a row is, for a message.
    """

    size: int
    get: Callable[[str], Values]
    place: Callable[[int], str]


class Expression:
    """One expression, checked when it is made.

    Attributes:
        names: The columns that it reads.
        texts: The texts that it compares them with.
        compared: For each text that it has looked for so far, whether any cell was equal to it.
    """

    def __init__(self, text: object, option: str) -> None:
        """`option` is what messages call it, such as "rows (--rows)"."""
        if isinstance(text, int | float):
            text = repr(text)
        if not isinstance(text, str) or not text.strip() or len(text) > _LONGEST:
            raise InputError(f"{option} takes a short expression as text, such as \"phase == 'learn'\".")
        self.text = text.strip()
        self.option = option
        self.compared: dict[str, bool] = {}
        self._quoted: dict[str, str] = {}
        self.names: tuple[str, ...] = ()
        self.texts: frozenset[str] = frozenset()
        try:
            self._tree = ast.parse(_QUOTED.sub(self._placeholder, self.text), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise self.error(
                "It cannot be understood. Compare with ==, put 'text' in quotes, and put a `column name` "
                "that has spaces or signs between backticks."
            ) from None
        self._rehearse()

    def _placeholder(self, match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        name = f"_quoted_{len(self._quoted)}_"
        self._quoted[name] = match[1]
        return f" {name} " if match.start() else f"{name} "

    def _rehearse(self) -> None:
        """Run over no rows, which finds the names and refuses what is not allowed before a file is opened."""
        names: dict[str, None] = {}

        def get(name: str) -> Values:
            names[name] = None
            return Values.of_numbers(np.empty(0))

        self.values(Columns(0, get, str))
        self.names = tuple(names)
        self.texts = frozenset(self.compared)
        self.compared.clear()

    def error(self, problem: str) -> InputError:
        return InputError(f"In {self.option}, {self.text!r}: {problem}")

    @property
    def never_found(self) -> list[str]:
        """The texts that it looked for and no cell had, which may be misspelled."""
        return [text for text, was_found in self.compared.items() if not was_found]

    def values(self, columns: Columns) -> Values:
        """Compute a column. Over an empty cell, the value is empty."""
        evaluator = _Evaluator(self, columns, keeps_empty=True)
        found = evaluator.run(self._tree)
        return Values(
            np.broadcast_to(found.numbers, columns.size), np.broadcast_to(found.texts, columns.size)
        )

    def holds(self, columns: Columns) -> Array:
        """Give a Boolean mask of the rows that meet the condition. An empty cell equals nothing but None."""
        evaluator = _Evaluator(self, columns, keeps_empty=False)
        return np.broadcast_to(evaluator.truth(evaluator.run(self._tree)) == 1, columns.size)


class _Evaluator(SimpleEval):
    """One run of an expression over one table."""

    def __init__(self, expression: Expression, columns: Columns, *, keeps_empty: bool) -> None:
        super().__init__(functions={}, names={}, allowed_attrs={})
        self.expression = expression
        self.columns = columns
        self.keeps_empty = keeps_empty
        # The rows whose value depends on the node at hand. A word or a zero elsewhere does no harm.
        self.needed = np.ones(columns.size, dtype=bool)
        self.operators = {kind: self._arithmetic(function) for kind, function in _ARITHMETIC.items()}
        self.operators[ast.Not] = lambda operand: Values.of_numbers(1 - self.truth(operand))
        self.nodes = {
            ast.UnaryOp: self._eval_unaryop,
            ast.BinOp: self._eval_binop,
            ast.Constant: self._constant,
            ast.Name: self._column,
            ast.Attribute: self._column,
            ast.BoolOp: self._and_or,
            ast.IfExp: self._if_else,
            ast.Compare: self._compare,
        }

    def run(self, tree: ast.expr) -> Values:
        try:
            values: Values = self.eval(self.expression.text, previously_parsed=tree)
        except (InvalidExpression, RecursionError, OverflowError):
            raise self.expression.error(f"That is not allowed. {_ALLOWED}") from None
        return values

    def truth(self, values: Values) -> Array:
        """Give 1, 0, or NaN for an empty cell where that is kept."""
        numbers = self._numbers(values)
        return self._or_empty(np.nan_to_num(numbers) != 0, np.isnan(numbers))

    def _or_empty(self, holds: Array, is_empty: Array) -> Array:
        return np.where(is_empty & self.keeps_empty, np.nan, holds)

    def _refuse(self, rows: Array, problem: Callable[[int], str]) -> None:
        rows = rows & self.needed
        if rows.any():
            row = int(rows.argmax())
            raise self.expression.error(f"At {self.columns.place(row)}, {problem(row)}")

    def _numbers(self, values: Values) -> Array:
        texts = np.broadcast_to(values.texts, self.columns.size)
        self._refuse(
            np.isnan(values.numbers) & (values.texts != ""),
            lambda row: f"{texts[row][:40]!r} is not a number. Compare text with == or in.",
        )
        return values.numbers

    def _arithmetic(self, function: Callable[..., Array]) -> Callable[..., Values]:
        def apply(*operands: Values) -> Values:
            numbers = np.broadcast_arrays(*map(self._numbers, operands))
            is_empty = np.isnan(numbers).any(axis=0)
            with np.errstate(all="ignore"):
                result = function(*numbers)
            self._refuse(~np.isfinite(result) & ~is_empty, lambda _: "the result is not a finite number.")
            return Values.of_numbers(np.where(is_empty, np.nan, result))

        return apply

    @contextmanager
    def _only(self, rows: Array) -> Iterator[None]:
        before = self.needed
        self.needed = before & rows
        yield
        self.needed = before

    def _constant(self, node: ast.Constant) -> Values:
        if isinstance(node.value, str):
            return Values(np.array(np.nan), np.array(node.value, dtype=object))
        if node.value is None:
            return Values.of_numbers(np.nan)
        if not isinstance(node.value, int | float):
            raise InvalidExpression
        return Values.of_numbers(node.value)

    def _column(self, node: ast.expr) -> Values:
        """Dots are part of a column's name, as in PsychoPy's `key_resp.rt`. Nothing has attributes."""
        parts = []
        while isinstance(node, ast.Attribute):
            parts.append(node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            raise InvalidExpression
        name = ".".join([node.id, *reversed(parts)])
        return self.columns.get(self.expression._quoted.get(name, name))

    def _and_or(self, node: ast.BoolOp) -> Values:
        """Go from left to right, as Python does, for as long as a row is undecided."""
        undecided = 1 if isinstance(node.op, ast.And) else 0
        result = np.array(float(undecided))
        for operand in node.values:
            with self._only(result == undecided):
                result = np.where(result == undecided, self.truth(self._eval(operand)), result)
        return Values.of_numbers(result)

    def _if_else(self, node: ast.IfExp) -> Values:
        test = self.truth(self._eval(node.test))
        with self._only(test == 1):
            if_true = self._eval(node.body)
        with self._only(test == 0):
            if_false = self._eval(node.orelse)
        numbers = np.where(test == 1, if_true.numbers, np.where(test == 0, if_false.numbers, np.nan))
        texts = np.where(test == 1, if_true.texts, np.where(test == 0, if_false.texts, ""))
        return Values(numbers, texts)

    def _compare(self, node: ast.Compare) -> Values:
        """Chain the comparisons, so that `1 < x < 5` needs both."""
        result = np.array(1.0)
        operands = [node.left, *node.comparators]
        for left, operation, right in zip(operands, node.ops, operands[1:], strict=False):
            result = np.where(result == 1, self._comparison(self._eval(left), operation, right), result)
        return Values.of_numbers(result)

    def _comparison(self, left: Values, operation: ast.cmpop, node: ast.expr) -> Array:
        if type(operation) in _ORDER:
            first = self._numbers(left)
            second = self._numbers(self._eval(node))
            return self._or_empty(_ORDER[type(operation)](first, second), np.isnan(first) | np.isnan(second))
        if not isinstance(operation, ast.In | ast.NotIn):
            holds = self._equals_any(left, [self._eval(node)])
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            holds = self._equals_any(left, [self._eval(item) for item in node.elts])
        else:
            holds = self._is_part_of(left, self._eval(node))
        return 1 - holds if isinstance(operation, ast.NotEq | ast.IsNot | ast.NotIn) else holds

    def _equals_any(self, left: Values, candidates: list[Values]) -> Array:
        holds = np.array(False)
        is_empty = left.is_empty
        for right in candidates:
            holds = holds | self._equals(left, right)
            is_empty = is_empty | right.is_empty
        asks_if_empty = any(_is_none(side) for side in (left, *candidates))
        return self._or_empty(holds, is_empty & (not asks_if_empty))

    def _equals(self, left: Values, right: Values) -> Array:
        if _is_none(left) or _is_none(right):
            return np.asarray(left.is_empty & right.is_empty)
        for constant, column in ((right, left), (left, right)):
            if constant.texts.ndim == 0 and constant.texts.item():
                text = constant.texts.item()
                holds = np.asarray(column.as_texts() == text)
                self.expression.compared[text] = self.expression.compared.get(text, False) or bool(
                    holds.any()
                )
                return holds
        return np.asarray(
            (left.numbers == right.numbers) | ((left.texts == right.texts) & (left.texts != ""))
        )

    def _is_part_of(self, part: Values, whole: Values) -> Array:
        """Look for a text within another, as in `'practice' in stimulus`."""
        is_empty = part.is_empty | whole.is_empty
        contains = np.frompyfunc(str.__contains__, 2, 1)
        holds = np.asarray(contains(whole.as_texts(), part.as_texts()), dtype=bool)
        return self._or_empty(holds & ~is_empty, is_empty)


def _is_none(values: Values) -> bool:
    return values.numbers.ndim == 0 and bool(values.is_empty.all())
