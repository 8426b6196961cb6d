"""A parameter's range and priors, declared as data, and the ways that users change them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError, unknown
from bayes_dl.modelling.prior import Prior, read_prior, reference_draws

type Priors = str | Mapping[str, float | Mapping[str, Any]] | None

PRESETS = ("default", "hbayesdm")
SIGMA_FAMILIES = ("halfnormal", "halfcauchy")
LINKS = ("probit", "approximate_probit", "logistic", "log")
# logistic(a eta^3 + b eta) is Stan's Phi_approx.
CUBIC = 0.07056
LINEAR = 1.5976
# The log link is capped at e to this power, which keeps far-out draws finite.
LARGEST_LOG = 50.0
# The samplers keep ln sigma above minus this: a sigma of 3e-7 is zero to any data.
LARGEST_LOG_SIGMA = 15


@dataclass(frozen=True)
class Parameter:
    """A parameter: low + (high - low) Phi(eta) if it has a range, else scale * eta or scale * exp(eta).

    A distribution is any scalar one of PyMC's with constant arguments: `pm.HalfStudentT.dist(3)`, or as
    text, "HalfStudentT(3)".

    Args:
        meaning: A few words for tables and plots.
        range: (low, high), or None for any real number.
        scale: The prior scale of a parameter without a range.
        mu: The prior on eta (`individual`) or on its population mean (`hierarchical`): the mean and SD of
            a normal, or a distribution.
        sigma: The prior on the population SD of eta: the scale of `sigma_family`, or a distribution.
        sigma_family: "halfnormal" or "halfcauchy".
        effect: The prior on each coefficient of a formula, and on the shift between two tasks: the SD of
            a normal around 0, or a distribution.
        link: "log" for a positive number without a range. With a range: "probit", "logistic", or
            "approximate_probit" for the logistic approximation of Phi that Stan has.
        fixed: A value to hold the parameter at, so that it is not estimated.
        hbayesdm: Settings that `priors="hbayesdm"` gives this parameter, beyond those that it gives all.
    """

    meaning: str
    range: tuple[float, float] | None = None
    _: KW_ONLY
    scale: float = 1.0
    mu: Any = (0.0, 1.0)
    sigma: Any = 1.0
    sigma_family: str = "halfnormal"
    effect: Any = 0.5
    link: str = "probit"
    fixed: float | None = None
    hbayesdm: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.range is not None:
            object.__setattr__(self, "range", _pair("range", self.range, "[low, high]"))
            if self.range[0] >= self.range[1]:
                raise InputError(f"range must have low < high, not {list(self.range)}.")
        _positive("scale", self.scale)
        for name in ("mu", "sigma", "effect"):
            object.__setattr__(self, name, _prior_setting(name, getattr(self, name)))
        if self.sigma_family not in SIGMA_FAMILIES:
            raise unknown("sigma_family", self.sigma_family, SIGMA_FAMILIES)
        if self.link not in LINKS:
            raise unknown("link", self.link, LINKS)
        if self.link == "log" and self.range is not None:
            raise InputError('Give a range or link="log", not both: that link covers all positive numbers.')
        if self.fixed is not None and not (_is_number(self.fixed) and self.contains(self.fixed)):
            raise InputError(f"fixed must be {self.allowed}, not {self.fixed!r}.")

    @property
    def bounds(self) -> tuple[float, float]:
        """The lowest and highest value that the parameter can take. Either may be infinite.

        Every estimate, simulated value and fixed value lies within them. `range` is only one way to declare
        them: a parameter with link="log" has no range, and its bounds are 0 and infinity.
        """
        if self.range is not None:
            return self.range
        return (0.0 if self.link == "log" else -math.inf, math.inf)

    def contains(self, values: Any) -> Array:
        """Return, for each value, whether it is finite and within the bounds, which are included."""
        low, high = self.bounds
        values = np.asarray(values, dtype=float)
        return np.asarray(np.isfinite(values) & (low <= values) & (values <= high))

    @property
    def allowed(self) -> str:
        """The bounds in words, to follow "must be" in a message."""
        low, high = self.bounds
        if math.isfinite(high):
            return f"a number from {low:g} to {high:g}"
        return f"a number of {low:g} or more" if math.isfinite(low) else "a finite number"

    def natural(self, eta: Any, phi: Callable[[Any], Any], logistic: Callable[[Any], Any]) -> Any:
        """Apply the link. `phi` and `logistic` are those for arrays, for PyTensor's graphs or for kernels."""
        if self.link == "log":
            # NumPy's exp also takes PyTensor's variables and a kernel's lanes.
            return self.scale * np.exp(eta.clip(-LARGEST_LOG, LARGEST_LOG))
        if self.range is None:
            return self.scale * eta
        if self.link == "probit":
            share = phi(eta)
        elif self.link == "logistic":
            share = logistic(eta)
        else:
            share = logistic(eta * (CUBIC * eta * eta + LINEAR))
        return self.range[0] + (self.range[1] - self.range[0]) * share


def inverse_link(parameter: Parameter, value: Array) -> Array:
    """Return the eta for which `natural` gives this value."""
    from scipy import special

    if parameter.link == "log":
        # A value of 0 gets the eta at which the link is capped.
        return np.asarray(np.log(np.maximum(value / parameter.scale, math.exp(-LARGEST_LOG))))
    if parameter.range is None:
        return value / parameter.scale
    low, high = parameter.range
    # A value on a bound gets the eta at which the link begins to round to that bound.
    least_share = max(abs(np.spacing(low)) / (high - low) / 2, 1e-300)
    share = ((value - low) / (high - low)).clip(least_share, 1 - 2**-53)
    if parameter.link == "probit":
        return np.asarray(special.ndtri(share))
    if parameter.link == "logistic":
        return np.asarray(special.logit(share))
    # The one real root of the cubic.
    width = 2 * math.sqrt(LINEAR / (3 * CUBIC))
    return np.asarray(width * np.sinh(np.arcsinh(3 * special.logit(share) / (LINEAR * width)) / 3))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _pair(name: str, value: Any, form: str) -> tuple[float, float]:
    if not (isinstance(value, list | tuple) and len(value) == 2 and all(map(_is_number, value))):
        raise InputError(f"{name} must be two finite numbers, {form}, not {value!r}.")
    return float(value[0]), float(value[1])


def _positive(name: str, value: Any) -> Any:
    if not _is_number(value) or value <= 0:
        raise InputError(f"{name} must be a positive number, not {value!r}.")
    return value


def _prior_setting(name: str, value: Any) -> Any:
    """Check a prior's setting. Numbers are returned as they were given, and a distribution as a `Prior`."""
    if isinstance(value, Prior):
        return value
    if isinstance(value, Mapping) and set(value) == {setting.name for setting in fields(Prior)}:
        return Prior(**value)  # from a saved fit
    if isinstance(value, str) or hasattr(value, "owner"):
        try:
            return _checked_for_sigma(read_prior(value)) if name == "sigma" else read_prior(value)
        except InputError as error:
            raise InputError(f"the prior of {name}: {error}") from None
    if name != "mu":
        return _positive(name, value)
    mean, sd = _pair(name, value, "[mean, sd]")
    return mean, _positive("the SD in mu", sd)


def _checked_for_sigma(prior: Prior) -> Prior:
    if prior.support[0] < 0:
        raise InputError(f"{prior} allows a negative SD. Use a half or truncated distribution.")
    share = np.mean(reference_draws(prior) < math.exp(-LARGEST_LOG_SIGMA))
    if share > 0.01:
        raise InputError(
            f"{prior} puts {share:.0%} of its mass on SDs that cannot be told from zero. "
            "Choose one with less there, such as HalfStudentT(3)."
        )
    return prior


def prior_of(parameter: Parameter, name: str) -> Prior:
    """Return the prior of "mu", "sigma" or "effect", however it was given."""
    given = getattr(parameter, name)
    if isinstance(given, Prior):
        return given
    if name == "sigma":
        cauchy = parameter.sigma_family == "halfcauchy"
        return Prior.of("HalfCauchy", beta=given) if cauchy else Prior.of("HalfNormal", sigma=given)
    mean, sd = given if name == "mu" else (0, given)
    return Prior.of("Normal", mu=mean, sigma=sd)


def with_priors(parameters: Mapping[str, Parameter], priors: Priors) -> dict[str, Parameter]:
    """Apply a preset, or changes by parameter: a number fixes it, a mapping sets fields of `Parameter`."""
    if priors is None or isinstance(priors, str):
        preset = (priors or "default").lower()
        if preset not in PRESETS:
            raise unknown("priors", priors, PRESETS)
        if preset == "default":
            return dict(parameters)
        return {name: _hbayesdm(parameter) for name, parameter in parameters.items()}
    if not isinstance(priors, Mapping):
        raise InputError(f"Priors are a preset's name or a mapping by parameter, not {priors!r}.")
    changed = dict(parameters)
    for name, change in priors.items():
        if name not in parameters:
            raise unknown("parameter", name, parameters)
        try:
            changed[name] = _changed(parameters[name], _settings_in(change))
        except InputError as error:
            raise InputError(f"Parameter {name!r}: {error}") from None
    return changed


def is_tie(change: Any) -> bool:
    """Return whether a change to a parameter names another parameter, and not a distribution."""
    return isinstance(change, str) and "(" not in change


def _settings_in(change: Any) -> Mapping[str, Any]:
    """Return the fields of `Parameter` that a user's change sets."""
    if hasattr(change, "owner") or (isinstance(change, str) and not is_tie(change)):
        given = repr(change) if isinstance(change, str) else "..."
        raise InputError(
            f"say whose prior this is: {{'mu': {given}}} for its mean or {{'sigma': ...}} for its SD between "
            "people. Both are on the latent scale, before the parameter's range is applied."
        )
    if isinstance(change, list | tuple):
        raise InputError(f"say what {change!r} sets, as in {{'range': {change!r}}}.")
    if not isinstance(change, Mapping):
        return {"fixed": change}
    settings = [setting.name for setting in fields(Parameter)]
    for key in change:
        if key not in settings:
            raise unknown("setting", key, settings)
    return change


def _changed(parameter: Parameter, entries: Mapping[str, Any]) -> Parameter:
    """Change settings, and take them out of the preset too, which would otherwise undo them."""
    new = replace(parameter, **entries)
    if "sigma_family" in entries and isinstance(new.sigma, Prior):
        raise InputError(f"sigma_family goes with a number for sigma, but sigma is {new.sigma}.")
    kept = {key: value for key, value in new.hbayesdm.items() if getattr(new, key) == getattr(parameter, key)}
    return replace(new, hbayesdm=kept)


def _hbayesdm(parameter: Parameter) -> Parameter:
    """Set the priors of hBayesDM's Stan programs. A prior that the user has changed is kept."""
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
