"""Equations as they are printed, with the key to their symbols."""

from collections.abc import Iterator, Mapping
from typing import Any

from bayes_dl.display import maths
from bayes_dl.display.blocks import Equations, Prose, Span
from bayes_dl.display.maths import COMMA, DOT, GAP, TIMES, Maths, bracketed, numeral, operator, sign, words
from bayes_dl.display.typesetting.elements import N_OPTIONS
from bayes_dl.display.typesetting.lines import Line, Lines, lines_of
from bayes_dl.display.typesetting.symbols import Key, as_symbol, symbols_for
from bayes_dl.display.typesetting.terms import (
    REDUCTIONS,
    Term,
    Value,
    inner,
    is_a,
    is_truth,
    make,
    size,
    within,
)
from bayes_dl.engine.definition import Definition
from bayes_dl.modelling.column import TIME, Column
from bayes_dl.modelling.responses.diffusion import Diffusion
from bayes_dl.paradigms import find_paradigm, paradigm_names

MINUS = sign("-", "-", "\N{MINUS SIGN}")
SIGNS = {
    "add": sign(" + ", " + ", "+"),
    "sub": sign(" - ", " - ", "\N{MINUS SIGN}"),
    "is": sign(" = ", " = ", "="),
    "becomes": sign(r" \leftarrow ", " <- ", "←"),
    "follows": sign(r" \sim ", " ~ ", "\N{TILDE OPERATOR}"),
    "eq": sign(" = ", " = ", "="),
    "ne": sign(r" \neq ", " != ", "≠"),
    "lt": sign(" < ", " < ", "<"),
    "le": sign(r" \leq ", " <= ", "≤"),
}
# For a comparison that is turned round, so that the number comes last.
MIRRORED = {"lt": sign(" > ", " > ", ">"), "le": sign(r" \geq ", " >= ", "≥")}
FUNCTIONS = {
    "log": operator("ln"),
    "larger": operator("max"),
    "smaller": operator("min"),
    "ndtr": sign(r"\Phi ", "Phi", "Φ"),
    "link": operator("link"),
    "latent": operator("latent"),
}
TRIAL_WORDS = {"t": "the number of earlier trials", "n_options": "the number of options"}
SYMBOLS = ("parameter", "state", "column", "condition", "trial", "index", "named", "logit", "part")
SUMS = ("add", "sub", "neg")
# A column with more labels than this is not spelled out in the key.
MOST_LABELS = 6
# Equations up to this size, such as starting values, share a line with others.
SHORT = 3
MOST_ON_A_LINE = 3


def equations_of(
    definition: Definition, title: str = "", columns: Mapping[str, Column] | None = None
) -> Equations:
    """Typeset a model.

    Args:
        columns: Those of its paradigm, from which the key tells which number stands for which label. By
            default they are those of the built-in paradigm that it was written for.
    """
    lines = lines_of(definition)
    if columns is None and definition.paradigm in paradigm_names():
        columns = find_paradigm(definition.paradigm).step_columns()
    quantities = [term for own in lines.stages.values() for line in own for term in _quantities(line)]
    writer = _Writer(definition, quantities)
    stages = {heading: list(writer.rows(own)) for heading, own in lines.stages.items() if own}
    key = [*_key(writer, definition, columns or {}), *_remarks(writer, definition, lines)]
    return Equations(title, stages, Prose(tuple(key)))


def _quantities(line: Line) -> Iterator[Term]:
    """Yield a line's quantities. The number of options is not printed where a sum runs over them all."""
    terms = list(within(line.left, line.right, *line.conditions))
    counts_options = line.right == N_OPTIONS or any(
        N_OPTIONS in term[1:] for term in terms if not is_a(term, *REDUCTIONS)
    )
    for term in terms:
        if is_a(term, *SYMBOLS, "varying") and (term != N_OPTIONS or counts_options):
            yield term


class _Writer:
    """Writes terms, with the brackets that their order needs."""

    def __init__(self, definition: Definition, quantities: list[Term]) -> None:
        slopes = [slope.name for slope in definition.conditions.slopes]
        declared = {make("parameter", name): n for n, name in enumerate(definition.declared)}

        def position(quantity: Term) -> int:
            return declared.get(quantity, 0)

        self.symbols = symbols_for(sorted(quantities, key=position), slopes)

    def rows(self, lines: list[Line]) -> Iterator[Maths]:
        """Write equations, with the shortest side by side."""
        waiting: list[Maths] = []
        for line in lines:
            is_short = size(line.right) <= SHORT and line.relation == "is" and not line.conditions
            if waiting and (not is_short or len(waiting) == MOST_ON_A_LINE):
                yield (COMMA + GAP).join(waiting)
                waiting = []
            if is_short:
                waiting.append(self.line(line))
            else:
                yield self.line(line)
        if waiting:
            yield (COMMA + GAP).join(waiting)

    def line(self, line: Line) -> Maths:
        match line:
            case Line(("phrase", phrase), "only if", condition):
                return words(f"{phrase} only if ") + self.condition(condition)
        written = self.whole(line.left) + SIGNS[line.relation] + self.whole(line.right)
        if line.conditions:
            return written + GAP + words("for ") + COMMA.join(map(self.condition, line.conditions))
        return written

    def symbol(self, key: Key, *subscripts: Maths) -> Maths:
        """In plain text, a parameter keeps the name that results have for it."""
        return self.symbols[key].written(subscripts, key[1] if key[0] == "parameter" else None)

    def whole(self, value: Value) -> Maths:
        """Write a value that needs no brackets round it."""
        if isinstance(value, float):
            return MINUS + numeral(-value) if value < 0 else numeral(abs(value))
        if is_truth(value):
            return bracketed(self.condition(value), "[]")
        kind, *parts = value
        if kind in SYMBOLS:
            return self.symbol((kind, parts[0]), *map(self.whole, parts[1:]))
        match kind, parts:
            case "add", [x, y]:
                return self.whole(x) + SIGNS[kind] + self.enclosed(y, "neg")
            case "sub", [x, y]:
                return self.whole(x) + SIGNS[kind] + self.enclosed(y, *SUMS)
            case "neg", [x]:
                return MINUS + self.enclosed(x, *SUMS)
            case "mul", _:
                return self.product(value)
            case "div", [x, y]:
                return maths.fraction(self.grouped(x, *SUMS), self.grouped(y, *SUMS, "mul", "div"))
            case "pow" | "pow_of_positive", [x, y]:
                powers = ("pow", "pow_of_positive")
                base = self.enclosed(x, *SUMS, "mul", "div", *powers, *REDUCTIONS)
                return maths.raised(base, self.grouped(y, *SUMS, "mul", "div", *powers))
            case "switch", _:
                return maths.cases(list(self.cases(value)))
            case "sum" | "prod" | "max", [index, length, x]:
                return maths.over_all(kind, self.limits(index, length, x), self.enclosed(x, *SUMS))
        return self.function(kind, parts)

    def function(self, kind: str, parts: list[Any]) -> Maths:
        match kind, parts:
            case "abs", [x]:
                return bracketed(self.whole(x), "||")
            case "sqrt", [x]:
                return maths.root(self.whole(x))
            case "varying", [name]:
                return self.symbol(("parameter", name), maths.letter("t"))
            case "probability", [column, option]:
                return operator("Pr") + bracketed(self.whole(column) + SIGNS["eq"] + self.whole(option))
            case "argument", [name, *subscripts]:
                below = [self.whole(subscript) for subscript in subscripts]
                return maths.lowered(words(name), COMMA.join(below)) if below else words(name)
            case "distribution", [name, *arguments]:
                title = words(name.upper() if name.startswith("lba") else name.capitalize())
                return title + self.function("list", arguments) if arguments else title
            case "list", [x]:
                return self.whole(x)
        listed = bracketed(COMMA.join(map(self.whole, parts)))
        return listed if kind == "list" else FUNCTIONS.get(kind, operator(kind.replace("_", ""))) + listed

    def enclosed(self, value: Value, *kinds: str) -> Maths:
        """Write a value, in brackets if it is of one of these kinds or a negative number."""
        is_negative = isinstance(value, float) and value < 0
        needs_them = is_negative or (is_a(value, *kinds) and not is_truth(value))
        return bracketed(self.whole(value)) if needs_them else self.whole(value)

    def grouped(self, value: Value, *kinds: str) -> Maths:
        """Write a value that stands apart by its position, and so needs brackets only in plain text."""
        return maths.spelled(self.whole(value), self.enclosed(value, *kinds).text)

    def product(self, value: Value) -> Maths:
        factors = sorted(_factors(value), key=lambda factor: not isinstance(factor, float))
        # A sum over an index needs no brackets if nothing follows it.
        last = self.whole if is_a(factors[-1], *REDUCTIONS) else self.factor
        written, *others = [*map(self.factor, factors[:-1]), last(factors[-1])]
        for factor in others:
            written += (DOT if factor.latex[0].isdigit() else TIMES) + factor
        return written

    def factor(self, value: Value) -> Maths:
        return self.grouped(value, "div") if is_a(value, "div") else self.enclosed(value, *SUMS, *REDUCTIONS)

    def limits(self, index: Value, length: Value, each: Value) -> Maths:
        """The limits are left out where the index plainly runs over the options, or over a whole array."""
        arrays = [term for term in (each, *inner(each)) if is_a(term, "state", "logit")]
        is_plain = length == N_OPTIONS or any(index in inner(array) for array in arrays)
        return self.whole(index) if is_plain else self.condition(make("lt", index, length))

    def cases(self, value: Value) -> Iterator[tuple[Maths, Maths | None]]:
        match value:
            case ("switch", when, then, otherwise):
                yield self.whole(then), self.condition(when)
                yield from self.cases(otherwise)
            case _:
                yield self.whole(value), None

    def condition(self, value: Value) -> Maths:
        match value:
            case ("mul" | "smaller", x, y) if is_truth(value):
                return self.condition(x) + words(" and ") + self.condition(y)
            case ("larger", x, y) if is_truth(value):
                return bracketed(self.condition(x) + words(" or ") + self.condition(y))
            case ("lt" | "le" as kind, float(x), y):
                return self.whole(y) + MIRRORED[kind] + self.whole(x)
            case ("lt" | "le" | "eq" | "ne" as kind, x, y):
                return self.whole(x) + SIGNS[kind] + self.whole(y)
        return self.whole(value) + SIGNS["ne"] + numeral(0)


def _factors(value: Value) -> list[Value]:
    match value:
        case ("mul", x, y) if not is_truth(value):
            return [*_factors(x), *_factors(y)]
    return [value]


def _meaning(key: Key, definition: Definition, columns: Mapping[str, Column]) -> str:
    """Say what a quantity is. Indices, parts of equations, and names such as mu2 need no words."""
    kind, name = key
    match kind:
        case "parameter":
            return definition.declared[name].meaning or name
        case "condition":
            label = next(slope.label for slope in definition.conditions.slopes if slope.column == name)
            return f"this trial's code for {label}"
        case "column":
            return _column_meaning(name, columns.get(name))
        case "trial":
            return TRIAL_WORDS.get(name, name.replace("_", " "))
        case "state" | "named" if not as_symbol(name):
            return name.replace("_", " ")
    return ""


def _column_meaning(name: str, column: Column | None) -> str:
    plain = name.replace("_", " ")
    if name == TIME:
        return "response time (s)"
    if column is None:
        return plain
    labels = dict(enumerate(column.labels or ()))
    if len(labels) <= MOST_LABELS and any(label != str(n) for n, label in labels.items()):
        return f"{plain} ({', '.join(f'{n} for “{label}”' for n, label in labels.items())})"
    return f"{plain} amount" if column.amount and "amount" not in plain else plain


def _key(writer: _Writer, definition: Definition, columns: Mapping[str, Column]) -> Iterator[Span]:
    groups = {
        "Parameters": ("parameter",),
        "Data": ("column", "condition", "trial"),
        "Other quantities": ("state", "named"),
    }
    for heading, kinds in groups.items():
        keys = [
            key
            for kind in kinds
            for key in writer.symbols
            if key[0] == kind and _meaning(key, definition, columns)
        ]
        for position, key in enumerate(keys):
            yield "; " if position else f"{heading}: "
            yield writer.symbol(key)
            yield f", {_meaning(key, definition, columns)}"
        if keys:
            yield ". "


def _remarks(writer: _Writer, definition: Definition, lines: Lines) -> Iterator[Span]:
    """Explain the conventions that these equations rely on."""
    everything = [line for own in lines.stages.values() for line in own]
    rights = [line.right for line in everything]
    numbers = [line.right for line in everything if line.relation != "only if"]
    if sum(line.relation == "becomes" for line in lines.learning) > 1:
        yield "All updates use the values from before the trial. "
    if lines.guesses_first:
        yield "The first choice is at random. "
    if lines.conditions:
        yield "The link maps a latent value into its parameter's range, and latent is its inverse. "
    if any(isinstance(response, Diffusion) for response in definition.traced.responses):
        yield "A positive drift favours option 1 over option 0. "
    powers = [term for term in within(*rights) if is_a(term, "pow_of_positive")]
    for position, term in enumerate(powers):
        yield " and " if position else "We take "
        yield writer.whole(term)
    if powers:
        yield " as 0 unless the base is positive. "
    if any(_has_bracket(value) for value in numbers):
        yield "A condition in square brackets is 1 if it holds, and otherwise 0."


def _has_bracket(value: Value) -> bool:
    """Return whether a condition is used as a number anywhere in a value."""
    if not isinstance(value, Term):
        return False
    return is_truth(value) or any(map(_has_bracket, value[2:] if value[0] == "switch" else value[1:]))
