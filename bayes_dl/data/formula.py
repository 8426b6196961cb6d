"""Reading a formula such as "~ condition * group + age^2" into its terms. Nothing in it is run as code."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from bayes_dl.errors import InputError, unknown

type Formula = str | Mapping[str, str] | None
# The columns that a term multiplies. A power repeats its column: age^2 is ("age", "age").
type Term = Sequence[str]

# Each session is read as a task, so a formula may call this factor by either name.
TASK = "task"
SESSION = "session"
HIGHEST_POWER = 4

_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_RAISED = r"\s*(?:\*\*|\^)\s*"
_POLYNOMIAL = re.compile(rf"\bpoly\(\s*({_NAME})\s*,\s*(?:degree\s*=\s*)?(\d+)\s*\)")
_WRAPPED_POWER = re.compile(rf"(?:\bI\(|\{{)\s*((?:{_NAME}){_RAISED}\d+)\s*[)}}]")
_NAME_AND_POWER = re.compile(rf"({_NAME})(?:{_RAISED}(\d+))?")
_MARKED_AS_FACTOR = re.compile(r"C\(`?(.+?)`?\)")


@dataclass(frozen=True)
class ParsedFormula:
    """A formula's terms without the intercept, and the columns that it marks as factors with C(...)."""

    terms: tuple[tuple[str, ...], ...]
    factors: frozenset[str]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term))

    def __str__(self) -> str:
        written = [term_label(self._quoted(name) for name in term) for term in self.terms]
        return "~ " + " + ".join(["1", *written])

    def _quoted(self, name: str) -> str:
        return f"C(`{name}`)" if name in self.factors else f"`{name}`"


def term_label(parts: Iterable[str]) -> str:
    """Write a product as a formula does: 'group:age^2'."""
    labels = []
    for part, repeats in itertools.groupby(parts):
        power = len(list(repeats))
        labels.append(part if power == 1 else f"{part}^{power}")
    return ":".join(labels)


def parse(formula: str) -> ParsedFormula:
    """Read one formula, and check that each interaction or power comes with its lower terms."""
    import formulaic

    if not isinstance(formula, str):
        raise InputError(f"A formula is text such as '~ group', not {formula!r}.")
    text = formula.strip().removeprefix("~")
    if "~" in text:
        raise InputError(
            f"Write the formula {formula!r} with nothing before the ~, as in '~ group'. "
            "To model only some parameters, give a formula for each: {'lambda': '~ group'}."
        )
    text, powers = _with_powers_as_names(text)
    try:
        products = [[factor.expr for factor in term.factors] for term in formulaic.Formula(text)]
    except (formulaic.errors.FormulaicError, SyntaxError, AttributeError) as error:
        raise InputError(
            f"Cannot read the formula {formula!r}: {str(error).splitlines()[0]} "
            "A name with spaces goes in `backticks`."
        ) from None
    if ["1"] not in products:
        raise InputError(
            f"The formula {formula!r} drops the intercept, which is the population mean. Keep it."
        )
    products.remove(["1"])

    terms: dict[tuple[str, ...], tuple[str, ...]] = {}
    factors = set()
    for product in products:
        names: list[str] = []
        for expression in product:
            marked = _MARKED_AS_FACTOR.fullmatch(expression)
            if marked:
                factors.add(marked[1])
                names.append(marked[1])
            else:
                names += powers.get(expression, [expression])
        # The same product may be written in two orders.
        terms.setdefault(tuple(sorted(names)), tuple(sorted(names, key=names.index)))
    _check_terms(formula, list(terms.values()))
    renamed = tuple(tuple(TASK if name == SESSION else name for name in term) for term in terms.values())
    return ParsedFormula(renamed, frozenset(factors))


def _with_powers_as_names(text: str) -> tuple[str, dict[str, list[str]]]:
    """Replace each power of a column by a name of its own, and say what those names stand for.

    To formulaic, as to R, `age^2` means age crossed with itself, which is age: the square would be lost.
    """
    powers: dict[str, list[str]] = {}

    def checked(power: str) -> int:
        if not 1 <= int(power) <= HIGHEST_POWER:
            raise InputError(f"A power in a formula is from 1 to {HIGHEST_POWER}, not {power}.")
        return int(power)

    def spelt_out(found: re.Match[str]) -> str:
        higher = [f"{found[1]}^{power}" for power in range(2, checked(found[2]) + 1)]
        return f"({' + '.join([found[1], *higher])})"

    def named(found: re.Match[str]) -> str:
        if found[2] is None:
            return found[0]
        column = found[1].strip("`")
        name = f"{column} to the power {found[2]}"
        powers[name] = [column] * checked(found[2])
        return f"`{name}`"

    text = _POLYNOMIAL.sub(spelt_out, text)
    text = _WRAPPED_POWER.sub(r"\1", text)
    return _NAME_AND_POWER.sub(named, text), powers


def _check_terms(formula: str, terms: Sequence[Term]) -> None:
    if {TASK, SESSION} <= {name for term in terms for name in term}:
        raise InputError(
            f"The formula {formula!r} has both {TASK} and {SESSION}, which are one factor here: its levels "
            "are all the tasks and sessions that a person can have. Keep one of them."
        )
    present = [sorted(term) for term in terms]
    for term in terms:
        for lower in itertools.combinations(term, len(term) - 1):
            if lower and sorted(lower) not in present:
                whole = [
                    name if term.count(name) == 1 else f"poly({name}, {term.count(name)})"
                    for name in dict.fromkeys(term)
                ]
                raise InputError(
                    f"The term {term_label(term)} needs {term_label(lower)} too. Write {' * '.join(whole)}."
                )


def by_parameter(formula: Formula, parameters: Sequence[str]) -> dict[str, ParsedFormula]:
    """Read each parameter's formula. One text applies to every parameter."""
    if not isinstance(formula, str | Mapping | None):
        raise InputError(f"A formula is text such as '~ group', or a dict of such texts, not {formula!r}.")
    texts = dict.fromkeys(parameters, formula) if isinstance(formula, str) else formula or {}
    for name in texts:
        if name not in parameters:
            raise unknown("parameter in the formula,", name, parameters)
    return {name: parse(texts[name]) for name in parameters if name in texts}


def columns_in(formula: Formula) -> list[str]:
    """List the columns that any of these formulas names."""
    texts = formula.values() if isinstance(formula, Mapping) else [formula]
    parsed = [parse(text) for text in texts if text is not None]
    return list(dict.fromkeys(name for own in parsed for name in own.columns))


def keeping(formula: Formula, columns: Iterable[str]) -> Formula:
    """Drop every term that needs a column other than these."""
    allowed = set(columns)
    if formula is None or allowed.issuperset(columns_in(formula)):
        return formula
    if isinstance(formula, Mapping):
        return {name: str(keeping(text, allowed)) for name, text in formula.items()}
    parsed = parse(formula)
    terms = tuple(term for term in parsed.terms if allowed.issuperset(term))
    return str(ParsedFormula(terms, parsed.factors))
