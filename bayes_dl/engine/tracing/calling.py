"""Run an author's method on symbols, and report its mistakes in the author's own terms.

A method is run to record its equations, and not on each trial. So whatever it does in plain Python, such as
keeping a value on `self` or drawing a random number, would silently happen only once. To find that, each
method is run twice: it must give the same equations, and leave everything around it as the first run did.
"""

import inspect
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Number
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor.variable import TensorVariable

from bayes_dl.engine.nodes import Named
from bayes_dl.engine.program import Program
from bayes_dl.engine.tracing.lowering import Lowering
from bayes_dl.engine.tracing.operators import natural_operators
from bayes_dl.errors import InputError, listing, unknown

KEEP_AS_STATE = "To remember something, give it a first value in start, and return its next value by name."
DRAWS_RANDOM_NUMBERS = (
    "It draws a random number, which would be drawn once and then used for everyone on every trial. A "
    "model's only randomness is its choice: give that probabilities= or lapse=."
)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
# Containers and objects are looked into this deep, which also ends any that hold themselves.
SNAPSHOT_DEPTH = 4


class Lookup(dict[str, Any]):
    """Names with their expressions. A wrong name gets the right ones in its message."""

    def __init__(self, kind: str, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.kind = kind

    def __missing__(self, name: str) -> Any:
        raise unknown(self.kind, name, self)


class State(Lookup):
    """The states by name. A default for an absent one would be used on every trial, so none is given."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__("state", values)
        self.sought_in_vain: set[Any] = set()

    def __missing__(self, name: str) -> Any:
        raise InputError(f"{unknown(self.kind, name, self)} {KEEP_AS_STATE}")

    def get(self, name: str, default: Any = None) -> Any:
        return self[name]

    def setdefault(self, name: str, default: Any = None) -> Any:
        return self[name]

    def __contains__(self, name: object) -> bool:
        found = super().__contains__(name)
        if not found:
            self.sought_in_vain.add(name)
        return found

    def check_not_sought(self, returned: Mapping[str, Any]) -> None:
        """Refuse `if "last" in state` where the method itself returns "last", since that never gets there."""
        for name in returned:
            if name in self.sought_in_vain:
                raise InputError(
                    f"It asks whether the state has {name!r}, which it never will, because start does not "
                    f"give it. {KEEP_AS_STATE}"
                )


class Tracer(Lowering):
    """Calls an author's methods, and collects the nodes of what they return."""

    def symbol(self, kind: str, name: str, dtype: str = "float64", shape: tuple[int | None, ...] = ()) -> Any:
        """Return a new PyTensor variable that stands for the leaf (kind, name)."""
        variable = pt.tensor(name, dtype=dtype, shape=shape)
        self.inputs[variable] = (kind, name)
        return variable

    def expression(self, value: Any) -> Any:
        """Return a value as a variable. It is lowered at once, so that any mistake names its method."""
        # PyTensor would keep a plain 0.5 in single precision, and a 0 as an integer.
        plain = isinstance(value, Number | np.ndarray)
        variable = pt.as_tensor_variable(np.asarray(value, dtype=float) if plain else value)
        self.lower(variable)
        return variable

    def expressions(self, returned: Any) -> dict[str, Any]:
        """Return the variables of a method that gives expressions by name."""
        if not isinstance(returned, Mapping):
            raise InputError(f'It must return a dict such as {{"value": ...}}, not {returned!r}.')
        return {str(name): self.expression(value) for name, value in returned.items()}

    def lowered(self, values: Mapping[str, Any]) -> Named:
        return tuple((name, self.lower(value)) for name, value in values.items())

    def trace[T](self, owner: object, method: str, run: Callable[[Callable[..., Any]], T]) -> T:
        """Return `run(the method)`, which calls it with new arguments and gives what it did as variables."""
        function = getattr(owner, method)

        def call(*arguments: Any) -> Any:
            with natural_operators(self.aliases):
                return function(*arguments)

        with _explaining(f"{type(owner).__name__}.{method}"):
            surroundings = _Surroundings(owner, function, self)
            before = surroundings.snapshot()
            result = run(call)
            between = surroundings.snapshot()
            repeats = surroundings.summary(result) == surroundings.summary(run(call))
            after = surroundings.snapshot()
            changed = [name for name in after if after[name] != before.get(name)]
            still_changing = [name for name in changed if after[name] != between.get(name)]
            if surroundings.makes_a_generator and method != "start":
                raise InputError(DRAWS_RANDOM_NUMBERS)
            if still_changing or not repeats:
                raise InputError(surroundings.explanation(still_changing or changed))
        return result


class _Surroundings:
    """What a method can change besides its result: its object, the variables it names, and random streams."""

    def __init__(self, owner: object, function: Any, tracer: Lowering) -> None:
        self._owner = owner
        self._function = inspect.unwrap(getattr(function, "__func__", function))
        # Its own list of nodes, so that what is only looked at stays out of the program.
        self._lowering = Lowering()
        self._lowering.inputs = tracer.inputs
        self._lowering.aliases = tracer.aliases

    @property
    def makes_a_generator(self) -> bool:
        """A new generator leaves no trace, and two runs may well draw the same coin."""
        code = getattr(self._function, "__code__", None)
        return code is not None and not {"default_rng", "RandomState"}.isdisjoint(code.co_names)

    def _values(self) -> dict[str, Any]:
        values: dict[str, Any] = {
            "np.random": np.random.get_bit_generator(),
            "random": hash(random.getstate()),
        }
        if inspect.isfunction(self._function):
            named = inspect.getclosurevars(self._function)
            values = {**named.globals, **named.nonlocals, **values}
        for holder in (*reversed(type(self._owner).__mro__), self._owner):
            values |= {f"self.{name}": x for name, x in vars(holder).items() if not name.startswith("__")}
        return values

    def snapshot(self) -> dict[str, Any]:
        return {name: self.summary(value) for name, value in self._values().items()}

    def summary(self, value: Any, depth: int = SNAPSHOT_DEPTH) -> Any:
        """Return a copy that can be compared with a later one. Variables are equal if their equations are."""
        if isinstance(value, TensorVariable):
            try:
                return ("node", self._lowering.lower(value))
            except InputError:
                return id(value)
        if isinstance(value, Number | str):
            return repr(value)
        if isinstance(value, np.ndarray):
            return value.tobytes() if value.dtype != object else self.summary(value.tolist(), depth)
        if isinstance(value, np.random.Generator):
            return self.summary(value.bit_generator, depth)
        if isinstance(value, np.random.BitGenerator):
            return self.summary(value.state)
        if isinstance(value, np.random.RandomState):
            return self.summary(value.get_state(legacy=False))
        if isinstance(value, random.Random):
            return value.getstate()
        if not depth:
            return None
        if isinstance(value, Mapping):
            return [(repr(key), self.summary(item, depth - 1)) for key, item in value.items()]
        if isinstance(value, list | tuple | set | deque):
            return [self.summary(item, depth - 1) for item in value]
        return None

    def explanation(self, changed: list[str]) -> str:
        """Say what is wrong with a method that does not repeat itself, given the names that it changed."""
        values = self._values()
        if any(name in ("np.random", "random") or isinstance(values[name], GENERATORS) for name in changed):
            return DRAWS_RANDOM_NUMBERS
        if changed:
            return (
                f"It keeps a value in {listing(changed)}, which would never reach the next trial: a method "
                f"is run only to record its equations. {KEEP_AS_STATE}"
            )
        return (
            "It gives other equations each time it is called, so it draws random numbers or keeps a value "
            f"outside the state. Neither would happen from trial to trial. {KEEP_AS_STATE}"
        )


@contextmanager
def _explaining(where: str) -> Iterator[None]:
    """Turn whatever an author's method raises into an InputError that says where, and what to do."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    except Exception as error:
        message = str(error).lower()
        if isinstance(error, IndexError) and "integer" in message:
            raise InputError(
                f"{where}: A NumPy array is indexed by a value of the trial. Make it a PyTensor array first, "
                "as in pt.as_tensor(np.eye(2))[choice]."
            ) from error
        if isinstance(error, IndexError):
            raise InputError(f"{where}: An index is out of range ({error}). Indices count from 0.") from error
        if "shape" in message or "dimension" in message:
            advice = "The shapes of some arrays do not fit each other."
        else:
            advice = (
                "Values here are PyTensor expressions: use pt.switch(condition, a, b) for `if`, & and | for "
                "`and` and `or`, pt.maximum for max, pt.exp for math.exp, pt.stack([a, b])[i] for [a, b][i], "
                "and x[i].set(new) for x[i] = new."
            )
        raise InputError(f"{where} raised {type(error).__name__}: {error}\n{advice}") from error


def check_states_change(before: Mapping[str, int], after: Mapping[str, int], method: str) -> None:
    """Refuse a state that stays as it starts. Both mappings have nodes, and `after` has the exports too."""
    for name in before:
        if name in after and after[name] != before[name]:
            continue
        others = [other for other in after if other not in before]
        by_folded = {other.casefold(): other for other in others}
        close = get_close_matches(name.casefold(), by_folded, n=1)
        hint = f" Is {by_folded[close[0]]!r} meant to be it?" if close else ""
        if name not in after:
            raise InputError(
                f"start gives the state {name!r}, but no {method} returns it. "
                f"What is returned: {listing(after) or 'nothing'}.{hint}"
            )
        raise InputError(
            f"start gives the state {name!r}, but no {method} changes it.{hint} Return its next value under "
            f"that name. If it is meant to stay as it is, compute it in {method}, and leave it out of start."
        )


def check_all_used(program: Program) -> Program:
    """Refuse a parameter from which no path leads to a choice."""
    drivers = program.drivers
    unused = [name for name in program.parameters if ("parameter", name) not in drivers]
    if unused:
        raise InputError(
            f"The parameter {listing(map(repr, unused))} has no effect on choices, so it cannot be "
            "estimated. Use it in a choice or in a state that a choice uses, or remove it."
        )
    return program
