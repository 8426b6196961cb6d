"""Run an author's method on symbols, and report its mistakes in the author's own terms."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Number
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor.variable import TensorVariable

from bayes_dl.engine.nodes import Named
from bayes_dl.engine.program import Program
from bayes_dl.engine.tracing.lowering import Lowering
from bayes_dl.errors import InputError, listing, unknown

# These compare variables as objects, and must go on doing so.
_LIBRARIES = ("pytensor.", "pymc.", "bayes_dl.engine.")
_LOCK = threading.RLock()


class Lookup(dict[str, Any]):
    """Names with their expressions. A wrong name gets the right ones in its message."""

    def __init__(self, kind: str, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        self.kind = kind

    def __missing__(self, name: str) -> Any:
        raise unknown(self.kind, name, self)


class Tracer(Lowering):
    def symbol(self, kind: str, name: str, dtype: str = "float64", shape: tuple[int | None, ...] = ()) -> Any:
        variable = pt.tensor(name, dtype=dtype, shape=shape)
        self.inputs[variable] = (kind, name)
        return variable

    def call(self, owner: object, method: str, *arguments: Any) -> Any:
        with self.explaining(owner, method), self._natural_operators():
            return getattr(owner, method)(*arguments)

    def named(self, owner: object, method: str, *arguments: Any) -> dict[str, Any]:
        """Call a method that gives expressions by name."""
        result = self.call(owner, method, *arguments)
        with self.explaining(owner, method):
            if not isinstance(result, Mapping):
                raise InputError(f'It must return a dict such as {{"value": ...}}, not {result!r}.')
            return {str(name): self.expression(value) for name, value in result.items()}

    def expression(self, value: Any) -> Any:
        """It is lowered at once, so that a mistake in it is reported with the method that made it."""
        # PyTensor would keep a plain 0.5 in single precision, and a 0 as an integer.
        plain = isinstance(value, Number | np.ndarray)
        variable = pt.as_tensor_variable(np.asarray(value, dtype=float) if plain else value)
        self.lower(variable)
        return variable

    def lowered(self, values: Mapping[str, Any]) -> Named:
        return tuple((name, self.lower(value)) for name, value in values.items())

    @contextmanager
    def explaining(self, owner: object, method: str) -> Iterator[None]:
        where = f"{type(owner).__name__}.{method}"
        try:
            yield
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        except IndexError as error:
            raise InputError(f"{where}: An index is out of range ({error}). Indices count from 0.") from error
        except Exception as error:
            shapes = "shape" in str(error).lower() or "dimension" in str(error).lower()
            advice = (
                "The shapes of some arrays do not fit each other."
                if shapes
                else "Values here are PyTensor expressions: use pt.switch(condition, a, b) for `if`, & and | "
                "for `and` and `or`, pt.maximum for max, pt.exp for math.exp, and "
                "x[i].set(new) for x[i] = new."
            )
            raise InputError(f"{where} raised {type(error).__name__}: {error}\n{advice}") from error

    @contextmanager
    def _natural_operators(self) -> Iterator[None]:
        """While an author's code runs, == compares values, and any number may be an index.

        PyTensor's own == asks whether two variables are one object, so `2 * (x == 0)` would silently be 0.
        Other threads, and the libraries themselves, keep that meaning.
        """
        thread, subscript = threading.get_ident(), TensorVariable.__getitem__

        def by_author() -> bool:
            module = sys._getframe(2).f_globals.get("__name__", "")
            return threading.get_ident() == thread and not f"{module}.".startswith(_LIBRARIES)

        def comparing(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
            def compare(variable: Any, other: Any) -> Any:
                if not by_author() or other is None:
                    return NotImplemented
                if isinstance(other, str):
                    raise InputError(
                        f"A value is compared with {other!r}, but a model sees labels as 0, 1, ...."
                    )
                return operation(variable, other)

            return compare

        def whole(index: Any) -> Any:
            if isinstance(index, list) and any(isinstance(item, TensorVariable) for item in index):
                index = pt.stack(index)
            if not (isinstance(index, TensorVariable) and index.dtype.startswith("float")):
                return index
            # Not a cast, which would round a wrong index into range.
            self.aliases[alias := index.type.clone(dtype="int64")()] = index
            return alias

        def index(variable: Any, key: Any) -> Any:
            if threading.get_ident() == thread:
                key = tuple(map(whole, key)) if isinstance(key, tuple) else whole(key)
            return subscript(variable, key)

        operators = {"__eq__": comparing(pt.eq), "__ne__": comparing(pt.neq), "__getitem__": index}
        with _LOCK:
            earlier = {name: vars(TensorVariable).get(name) for name in operators}
            for name, operator in operators.items():
                setattr(TensorVariable, name, operator)
            try:
                yield
            finally:
                for name, operator in earlier.items():
                    if operator is None:
                        delattr(TensorVariable, name)
                    else:
                        setattr(TensorVariable, name, operator)


def check_updated(start: Mapping[str, Any], returned: Mapping[str, Any], method: str) -> None:
    if idle := [name for name in start if name not in returned]:
        raise InputError(
            f"start gives the state {idle[0]!r}, but no {method} returns it. "
            f"What is returned: {listing(returned) or 'nothing'}."
        )


def check_all_used(program: Program) -> Program:
    if unused := [name for name in program.parameters if ("parameter", name) not in program.drivers]:
        raise InputError(
            f"The parameter {listing(map(repr, unused))} has no effect on choices, so it cannot be "
            "estimated. Use it in a choice or in a state that a choice uses, or remove it."
        )
    return program
