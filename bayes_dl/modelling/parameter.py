"""A parameter's range and priors, declared as data, and the ways that users change them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from bayes_dl.errors import InputError, unknown

type Priors = str | Mapping[str, float | Mapping[str, Any]] | None

PRESETS = ("default", "hbayesdm")
SIGMA_FAMILIES = ("halfnormal", "halfcauchy")
LINKS = ("probit", "approximate_probit", "log")
# logistic(a eta^3 + b eta) is Stan's Phi_approx.
CUBIC, LINEAR = 0.07056, 1.5976
LARGEST_LOG = 50.0


@dataclass(frozen=True)
class Parameter:
    """A parameter: low + (high - low) Phi(eta) if it has a range, else scale * eta or scale * exp(eta).

    Args:
        meaning: A few words for tables and plots.
        range: (low, high), or None for any real number.
        scale: The prior scale of a parameter without a range.
        mu: Mean and SD of the normal prior on eta (`individual`) or its population mean (`hierarchical`).
        sigma: Scale of the prior on the population SD of eta.
        sigma_family: "halfnormal" or "halfcauchy".
        link: "log" for a positive number without a range. With a range: "probit", or "approximate_probit"
            for the logistic approximation of Phi that Stan has.
        fixed: A value to hold the parameter at, so that it is not estimated.
        hbayesdm: Settings that `priors="hbayesdm"` gives this parameter, beyond those that it gives all.
    """

    meaning: str
    range: tuple[float, float] | None = None
    _: KW_ONLY
    scale: float = 1.0
    mu: tuple[float, float] = (0.0, 1.0)
    sigma: float = 1.0
    sigma_family: str = "halfnormal"
    link: str = "probit"
    fixed: float | None = None
    hbayesdm: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.range is not None:
            object.__setattr__(self, "range", _pair("range", self.range, "[low, high]"))
            if self.range[0] >= self.range[1]:
                raise InputError(f"range must have low < high, not {list(self.range)}.")
        object.__setattr__(self, "mu", _pair("mu", self.mu, "[mean, sd]"))
        for name, value in {"scale": self.scale, "sigma": self.sigma, "the SD in mu": self.mu[1]}.items():
            if not _is_number(value) or value <= 0:
                raise InputError(f"{name} must be a positive number, not {value!r}.")
        if self.sigma_family not in SIGMA_FAMILIES:
            raise unknown("sigma_family", self.sigma_family, SIGMA_FAMILIES)
        if self.link not in LINKS:
            raise unknown("link", self.link, LINKS)
        if self.link == "log" and self.range is not None:
            raise InputError('Give a range or link="log", not both: that link covers all positive numbers.')
        if self.fixed is not None:
            low, high = self.bounds
            if not _is_number(self.fixed) or not low <= self.fixed <= high:
                raise InputError(f"fixed must be a number from {low:g} to {high:g}, not {self.fixed!r}.")

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest value, which may be infinite."""
        return self.range or (0.0 if self.link == "log" else -math.inf, math.inf)

    def natural(self, eta: Any, phi: Callable[[Any], Any], logistic: Callable[[Any], Any]) -> Any:
        """The link. The two functions come from SciPy for arrays, and from PyTensor for graphs."""
        if self.link == "log":
            # NumPy's functions also take PyTensor variables. The cap keeps far-out draws finite.
            return self.scale * np.exp(eta.clip(-LARGEST_LOG, LARGEST_LOG))
        if self.range is None:
            return self.scale * eta
        share = phi(eta) if self.link == "probit" else logistic(eta * (CUBIC * eta * eta + LINEAR))
        return self.range[0] + (self.range[1] - self.range[0]) * share


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _pair(name: str, value: Any, form: str) -> tuple[float, float]:
    if not (isinstance(value, list | tuple) and len(value) == 2 and all(map(_is_number, value))):
        raise InputError(f"{name} must be two finite numbers, {form}, not {value!r}.")
    return float(value[0]), float(value[1])


def with_priors(parameters: Mapping[str, Parameter], priors: Priors) -> dict[str, Parameter]:
    """Apply a preset, or changes by parameter: a number fixes it, a mapping sets fields of `Parameter`."""
    if priors is None or isinstance(priors, str):
        preset = (priors or "default").lower()
        if preset not in PRESETS:
            raise unknown("priors", priors, PRESETS)
        return {n: _hbayesdm(p) if preset == "hbayesdm" else p for n, p in parameters.items()}
    if not isinstance(priors, Mapping):
        raise InputError(f"Priors are a preset's name or a mapping by parameter, not {priors!r}.")
    changed = dict(parameters)
    settings = [setting.name for setting in fields(Parameter)]
    for name, change in priors.items():
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        if isinstance(change, list | tuple):
            raise InputError(f"Parameter {name!r}: say what {change!r} sets, as in {{'range': {change!r}}}.")
        entries: Mapping[str, Any] = change if isinstance(change, Mapping) else {"fixed": change}
        try:
            for key in entries:
                if key not in settings:
                    raise unknown("setting", key, settings)
            changed[name] = _changed(parameters[name], entries)
        except InputError as error:
            raise InputError(f"Parameter {name!r}: {error}") from None
    return changed


def _changed(parameter: Parameter, entries: Mapping[str, Any]) -> Parameter:
    """A setting that is changed here is also taken out of the preset, which would otherwise undo it."""
    new = replace(parameter, **entries)
    kept = {key: value for key, value in new.hbayesdm.items() if getattr(new, key) == getattr(parameter, key)}
    return replace(new, hbayesdm=kept)


def _hbayesdm(parameter: Parameter) -> Parameter:
    """The priors of hBayesDM's Stan programs. A prior that the user has changed is kept."""
    if parameter.range is not None:
        theirs: dict[str, Any] = {"link": "approximate_probit", "sigma": 0.2}
    elif parameter.link == "log":
        theirs = {"scale": 1.0, "sigma": 0.2}
    else:
        theirs = {"scale": 1.0, "sigma_family": "halfcauchy"}
    theirs |= parameter.hbayesdm
    if (parameter.sigma, parameter.sigma_family) != (Parameter.sigma, Parameter.sigma_family):
        theirs = {key: value for key, value in theirs.items() if key not in ("sigma", "sigma_family")}
    return replace(parameter, **theirs)
