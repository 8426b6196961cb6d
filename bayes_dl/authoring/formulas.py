"""Formulas that the models of several paradigms share, and the PyTensor in which they are written."""

from importlib import import_module
from typing import Any

from bayes_dl.modelling.agent import Expression


class _OnFirstUse:
    """Stands for `pytensor.tensor`, which takes seconds to import and which only tracing a model needs."""

    def __getattr__(self, name: str) -> Any:
        # Tools that inspect a module's names ask for special attributes, and must not start the import.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(import_module("pytensor.tensor"), name)


pt: Any = _OnFirstUse()


def power(magnitude: Expression, exponent: Expression) -> Expression:
    """Return magnitude^exponent, except that nothing is worth nothing even at exponent 0."""
    return pt.switch(magnitude > 0, magnitude**exponent, 0.0)


def towards(value: Expression, target: Expression, rate: Expression) -> Expression:
    """The delta rule: value + rate (target - value) (Rescorla & Wagner 1972)."""
    return value + rate * (target - value)
