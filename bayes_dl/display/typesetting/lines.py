"""A model as a list of equations, each short enough for a line: its start, its responses, its learning."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bayes_dl.display.typesetting.elements import N_OPTIONS, SUMMED, Elements
from bayes_dl.display.typesetting.terms import (
    REDUCTIONS,
    Term,
    Value,
    inner,
    is_a,
    logistic,
    make,
    replaced,
    size,
    within,
)
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.program import SCORE_IF, VALID, Program
from bayes_dl.modelling.response import Categorical, Choice, Response, Softmax
from bayes_dl.modelling.responses.rating import Rating

# In symbols and signs: a part that occurs twice gets a name from this size on, and a line is cut at that.
LEAST_NAMED = 7
LONGEST_LINE = 34
LONGEST_PART = 24
# What the methods text says in words, unless it is estimated.
TOLD_IN_WORDS = ("contaminants", "longest")
AFTER_FIRST_TRIAL = make("lt", 0.0, make("trial", "t"))


class Line(NamedTuple):
    """One equation, which holds where its conditions do. The relation is "is", "becomes" or "follows".

    With the relation "only if", the left is a "phrase" and the right a condition.
    """

    left: Value
    relation: str
    right: Value
    conditions: tuple[Value, ...] = ()


@dataclass(frozen=True)
class Lines:
    """A model's equations, in the order in which they apply.

    Besides the program's leaves, their terms have "named" quantities that the author exported, "logit"s,
    "part"s that only keep lines short, a response's "argument"s, and parameters that are "varying".

    Attributes:
        guesses_first: Whether the first choice is at random, whatever the equations say.
    """

    start: list[Line]
    conditions: list[Line]
    responses: list[Line]
    learning: list[Line]
    guesses_first: bool

    @property
    def stages(self) -> dict[str, list[Line]]:
        """The lines under their headings."""
        return {
            "Start": self.start,
            "Conditions": self.conditions,
            "Response": self.responses,
            "Learning": self.learning,
        }


def lines_of(definition: Definition) -> Lines:
    """Write out a model. Fixed parameters are numbers in it, and states that bear on nothing are left out."""
    model = _Model(definition)
    responses = [line for response in definition.traced.responses for line in model.responding(response)]
    responses += model.proviso("The trial is scored", dict(definition.traced.exports).get(SCORE_IF))
    validity = model.proviso("The parameters are valid", dict(definition.traced.update).get(VALID))
    start, learning = model.remembering([*responses, *validity])
    learning += validity
    shortener = _Shortener([*start, *responses, *learning], model.exports())
    return Lines(
        start=shortener.shortened(start),
        conditions=list(model.varying()),
        responses=shortener.shortened(responses),
        learning=shortener.shortened(learning),
        guesses_first=model.guesses_first,
    )


class _Model:
    """Gives a model's equations whole, however long they are."""

    def __init__(self, definition: Definition) -> None:
        self.program = definition.traced
        self.conditions = definition.conditions
        self.elements = Elements(self.program)
        # Learning may use the model's own probabilities, which need not be spelled out again.
        self.after_responding = Elements(self.program, _own_probabilities(self.program))
        self.guesses_first = False
        self.at_start: dict[Value, Value] = {
            make("parameter", name): float(parameter.fixed)
            for name, parameter in definition.declared.items()
            if parameter.fixed is not None
        }
        self.on_a_trial = self.at_start | {
            make("parameter", slope.parameter): make("varying", slope.parameter)
            for slope in self.conditions.slopes
        }
        self.on_a_trial[make("state", VALID)] = 1.0

    def at(self, node: int, *where: Value) -> Value:
        return replaced(self.elements.at(node, where), self.on_a_trial)

    def learnt(self, node: int, *where: Value) -> Value:
        return replaced(self.after_responding.at(node, where), self.on_a_trial)

    def indices(self, node: int) -> tuple[Value, ...]:
        """Give an index for each axis of a node. The last is j."""
        n_axes = len(self.elements.shape(node))
        return tuple(make("index", name) for name in reversed("jiqop"[:n_axes]))

    def exports(self) -> dict[Value, str]:
        named = [(name, node) for name, node in self.program.exports if name != SCORE_IF]
        return {
            value(node, *self.indices(node)): name for name, node in named for value in (self.at, self.learnt)
        }

    def proviso(self, phrase: str, node: int | None) -> list[Line]:
        return [] if node is None else [Line(make("phrase", phrase), "only if", self.at(node))]

    def varying(self) -> Iterator[Line]:
        for name in dict.fromkeys(slope.parameter for slope in self.conditions.slopes):
            latent = make("latent", make("parameter", name))
            for slope in self.conditions.slopes_of(name):
                change = make("mul", make("parameter", slope.name), make("condition", slope.column))
                latent = make("add", latent, change)
            yield Line(make("varying", name), "is", make("link", replaced(latent, self.at_start)))

    def responding(self, response: Response) -> Iterator[Line]:
        if isinstance(response, Choice):
            yield from self._choosing(response)
            return
        given = make("list", *(make("column", name) for name in response.columns))
        if isinstance(response, Rating):
            mean, sd = response.arguments[:2]
            yield Line(given, "follows", make("distribution", "Normal", self.at(mean), self.at(sd)))
            return
        yield Line(given, "follows", make("distribution", response.kind))
        for name, node in zip(response.argument_names, response.arguments, strict=False):
            where = self.indices(node)
            value = self.at(node, *where)
            if name not in TOLD_IN_WORDS or not isinstance(value, float):
                yield from self._by_case(Line(make("argument", name, *where), "is", value), node)

    def _choosing(self, response: Choice) -> Iterator[Line]:
        node = response.arguments[0]
        column = response.columns[0]
        (option,) = self.indices(node)
        n_options = self.elements.length(node, 0)
        is_probability = isinstance(response, Categorical)
        value = self.at(node, option)
        at_random = make("div", 1.0, N_OPTIONS) if is_probability else 0.0
        if isinstance(value, Term) and value[:2] == ("switch", AFTER_FIRST_TRIAL) and value[3] == at_random:
            self.guesses_first = True
            value = value[2]

        chance = value
        if not is_probability and n_options == 2 and _singled_out(value, option) is not None:
            lead = make("sub", replaced(value, {option: 1.0}), replaced(value, {option: 0.0}))
            yield Line(make("logit", column), "is", lead)
            chance = logistic(make("logit", column))
            option = 1.0
        elif not is_probability:
            yield from self._by_case(Line(make("logit", column, option), "is", value), node)
            other = make("index", SUMMED[0])
            total = make("sum", other, n_options, make("exp", make("logit", column, other)))
            chance = make("div", make("exp", make("logit", column, option)), total)
        for lapse in map(self.at, response.arguments[1:]):
            chance = make("add", make("mul", make("sub", 1.0, lapse), chance), make("div", lapse, n_options))
        yield Line(make("probability", make("column", column), option), "is", chance)

    def remembering(self, responses: list[Line]) -> tuple[list[Line], list[Line]]:
        """Give the start and the update of each state on which the responses depend, however indirectly."""
        starts = {}
        updates = {}
        for name, node in self.program.update:
            if name == VALID:
                continue
            if VALID in dict(self.program.update):
                # What is learnt while the parameters are valid is the first branch of a switch.
                node = self.program.nodes[node][2]
            where = self.indices(node)
            state = make("state", name, *where)
            first = replaced(self.elements.at(dict(self.program.start)[name], where), self.at_start)
            starts[name] = list(self._by_case(Line(state, "is", first), node))
            changes = self._by_case(Line(state, "becomes", self.learnt(node, *where)), node)
            updates[name] = [line for line in changes if line.left != line.right]
        needed = set()
        pending = list(responses)
        while pending:
            for term in within(pending.pop().right):
                if is_a(term, "state") and term[1] not in needed:
                    needed.add(term[1])
                    pending += updates[term[1]]
        names = [name for name in starts if name in needed]
        return (
            [line for name in names for line in starts[name]],
            [line for name in names for line in updates[name]],
        )

    def _by_case(self, line: Line, node: int) -> Iterator[Line]:
        """Give an element that is singled out, such as the chosen option, a line apart from the others."""
        for axis, index in enumerate(self.indices(node)):
            position = _singled_out(line.right, index)
            # Elements that only differ in some part, as the columns of a stack do, stay in one equation.
            is_one_of_few = self.elements.length(node, axis) in (2, N_OPTIONS) or is_a(line.right, "switch")
            if position is None or (isinstance(position, float) and not is_one_of_few):
                continue
            yield from self._by_case(_changed(line, {index: position}), node)
            if position in (0.0, 1.0) and self.elements.length(node, axis) == 2:
                yield from self._by_case(_changed(line, {index: make("sub", 1.0, position)}), node)
                return
            differs = make("ne", index, position)
            others = _changed(line, {make("eq", index, position): 0.0, differs: 1.0})
            yield from self._by_case(others._replace(conditions=(*line.conditions, differs)), node)
            return
        if 0.0 not in line.conditions:
            yield line


def _own_probabilities(program: Program) -> dict[int, str]:
    """Find the nodes that hold a choice's probabilities. With a lapse, none does."""
    found = {}
    for response in program.responses:
        given, *lapse = response.arguments
        if not isinstance(response, Choice) or any(program.constant(node) != 0 for node in lapse):
            continue
        for index, node in enumerate(program.nodes):
            is_given = isinstance(response, Categorical) and index == given
            is_softmax = isinstance(response, Softmax) and node[:2] == ("softmax", given)
            if is_given or is_softmax:
                found[index] = response.columns[0]
    return found


def _singled_out(value: Value, index: Value) -> Value | None:
    """Return a position with which this index is compared, if there is any."""
    for term in within(value):
        if is_a(term, "eq", "ne") and term[1] == index and not _free_indices(term[2]):
            position: Value = term[2]
            return position
    return None


def _changed(line: Line, replacements: dict[Value, Value]) -> Line:
    conditions = (replaced(condition, replacements) for condition in line.conditions)
    return Line(
        replaced(line.left, replacements),
        line.relation,
        replaced(line.right, replacements),
        tuple(condition for condition in conditions if condition != 1),
    )


def _free_indices(value: Value) -> list[Term]:
    """List the indices in a value that no sum within it runs over."""
    if isinstance(value, Term) and value[0] == "index":
        return [value]
    found = dict.fromkeys(index for part in inner(value) for index in _free_indices(part))
    bound = inner(value)[0] if is_a(value, *REDUCTIONS) else None
    return [index for index in found if index != bound]


class _Shortener:
    """Gives names, and so lines of their own, to the parts that would make an equation hard to read."""

    def __init__(self, lines: list[Line], exports: dict[Value, str]) -> None:
        values = [line.right for line in lines]
        self._uses: Counter[Value] = Counter(part for term in within(*values) for part in inner(term))
        self._uses.update(value for value in values if isinstance(value, Term))
        self._exports = exports
        self._done: dict[Value, Value] = {}
        self._names: dict[Value, tuple[str, str]] = {}
        self._lines: list[Line] = []

    def shortened(self, lines: list[Line]) -> list[Line]:
        """Return the lines, each after those of the parts that it is the first to need."""
        self._lines = []
        for line in lines:
            stands_alone = self._uses[line.right] == 1 and line.right not in self._done
            right = self._with_short_parts(line.right) if stands_alone else self._short(line.right)
            self._lines.append(line._replace(right=right))
        return self._lines

    def _short(self, value: Value) -> Value:
        """Return what stands for a value inside a longer one: itself, or its name."""
        if not isinstance(value, Term):
            return value
        if value not in self._done:
            short = self._with_short_parts(value)
            is_symbol = isinstance(value[1], str)
            is_repeated = self._uses[value] > 1 and size(short) >= LEAST_NAMED
            if not is_symbol and (value in self._exports or is_repeated or is_a(short, "switch")):
                short = self._named(short, self._exports.get(value))
            self._done[value] = short
        return self._done[value]

    def _with_short_parts(self, value: Value) -> Value:
        if not isinstance(value, Term):
            return value
        kind, *given = value
        parts = []
        for position, part in enumerate(given):
            is_further_case = kind == "switch" and position == 2 and is_a(part, "switch")
            if is_further_case and self._uses[part] == 1 and part not in self._exports:
                parts.append(self._with_short_parts(part))
            else:
                parts.append(self._short(part))
        # Cases stand below each other, so that only each one's own length counts.
        short = make(kind, *parts)
        while not is_a(short, "switch") and size(short) > LONGEST_LINE:
            # A bracket is the most natural part to take out.
            fitting = [term for term in within(short) if LEAST_NAMED <= size(term) <= LONGEST_PART]
            if not fitting:
                break
            part = max(fitting, key=lambda term: (is_a(term, "add", "sub", *REDUCTIONS), size(term)))
            short = replaced(short, {part: self._named(part, None)})
        return short

    def _named(self, value: Value, name: str | None) -> Value:
        """A part is defined once, whichever letters its indices have."""
        indices = _free_indices(value)
        form = replaced(value, {index: make("index", str(n)) for n, index in enumerate(indices)})
        is_new = form not in self._names
        kind_and_name = ("part", str(len(self._names))) if name is None else ("named", name)
        symbol = make(*self._names.setdefault(form, kind_and_name), *indices)
        if is_new:
            self._lines.append(Line(symbol, "is", value))
        return symbol
