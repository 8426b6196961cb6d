"""Formulas that the models of several paradigms share."""

import pytensor.tensor as pt

from bayes_dl.modelling.agent import Expression


def power(magnitude: Expression, exponent: Expression) -> Expression:
    """magnitude^exponent, except that nothing is worth nothing even at exponent 0."""
    return pt.switch(magnitude > 0, magnitude**exponent, 0.0)


def towards(value: Expression, target: Expression, rate: Expression) -> Expression:
    """The delta rule: value + rate (target - value) (Rescorla & Wagner 1972)."""
    return value + rate * (target - value)
