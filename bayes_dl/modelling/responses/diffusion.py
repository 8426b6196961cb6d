"""The Wiener diffusion between two boundaries, with optional variability of its drift.

Evidence starts at w a, between the boundaries 0 and a, and drifts upward at the rate v with a noise of 1.
The upper boundary is the second option. From trial to trial, v is normal with the SD sv. The formulas are for
the lower boundary, in the units

    u = t / a^2    m = v a    e = sv a

and those for the upper have -v and 1 - w.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.errors import InputError
from bayes_dl.modelling.response import Arithmetic
from bayes_dl.modelling.responses.algebra import (
    Number,
    Symbol,
    cos,
    exp,
    is_zero,
    largest,
    log,
    log_difference,
    log_ndtr,
    log_or_zero,
    sin,
    sqrt,
    total,
    where,
)
from bayes_dl.modelling.responses.timing import (
    TIMING_ARGUMENTS,
    Density,
    Timed,
    draw_passage_times,
    unit_quadrature,
)

if TYPE_CHECKING:
    from bayes_dl.modelling.column import Column

# Each function has a series of images for small u, and one of sines from this u on. The numbers of terms
# keep the error of its logarithm near 1e-12 on both sides.
DENSITY_SWITCH = 0.4
SURVIVAL_SWITCH = 0.07
SURVIVAL_SINES = 9
SURVIVAL_NODES = 20


class Diffusion(Timed):
    """Two options, at the two boundaries of one diffusion. `separation` is the whole distance a."""

    kind = "diffusion"
    methods_text = (
        "each choice and its time came from a Wiener diffusion with a noise of 1, whose separation is the "
        "whole distance between its boundaries"
    )
    references = ("ratcliff1978", "navarro2009")
    argument_names = (*TIMING_ARGUMENTS, "drift", "separation", "start", "drift_sd")
    n_required = len(argument_names)
    positive = ("separation",)

    def bound(self, arithmetic: Arithmetic, columns: Sequence["Column"]) -> Self:
        """Also check that there are two options, and that the start lies between their boundaries."""
        if columns[0].options != 2:
            raise InputError(
                f"A diffusion decides between two options, but {self.columns[0]!r} has {columns[0].options}. "
                "Use a race, which takes any number."
            )
        response = super().bound(arithmetic, columns)
        start = Symbol(arithmetic, self._own[2])
        message = f"In the response {self.columns[0]!r}, start is not a share from 0 to 1."
        arithmetic.watch(((start < 0) + (start > 1)).value, message)
        return response

    def _density(self, option: Number, t: Number) -> Density:
        """Return f = g(u, w) exp(K(-w)) / a^2, where g is the density without drift.

        g has five images or three sines (Navarro & Fuss 2009; Gondan, Blurton & Kesselmeier 2014). With the
        leading exponential taken out, every term is a product of the two exponentials p and q.
        """
        drift, separation, start, drift_sd = self._own
        is_upper = option > 0
        w = where(is_upper, 1 - start, start)
        m = where(is_upper, -drift, drift) * separation
        # The sine and the cosine are taken of `start`, so that they are worked out once for each person.
        sine = sin(math.pi * start)
        cosine = where(is_upper, -1, 1) * cos(math.pi * start)

        per_square = 1 / (separation * separation)
        u = t * per_square
        per_u = 1 / u
        is_small = u < DENSITY_SWITCH
        first_sine = -(math.pi**2 / 2) * u
        p = exp(where(is_small, -2 * (1 - w) * per_u, first_sine))
        q = exp(-2 * (1 + w) * per_u)
        p2 = p * p
        p3 = p2 * p
        images = w - (2 - w) * p + q * ((2 + w) - (4 - w) * p3 + (4 + w) * p * q * q)
        sines = 1 + p3 * (4 * cosine + 3 * (4 * cosine * cosine - 1) * p3 * p2)
        g = where(is_small, images * per_u * sqrt(per_u * (1 / math.tau)), math.pi * sine * sines)
        leading = where(is_small, -0.5 * w * w * per_u, first_sine)

        tilt = _drift_tilt(-w, u, m, None if is_zero(drift_sd) else drift_sd * separation)
        return Density(leading + tilt.exponent, g * per_square * tilt.factor)

    def _log_survival(self, t: Symbol) -> Symbol:
        """Integrate the density of the evidence between the boundaries. One less the CDF would cancel."""
        drift, separation, w, drift_sd = self._own
        u = t / (separation * separation)
        m = drift * separation
        e = drift_sd * separation
        is_small = u < SURVIVAL_SWITCH
        early = _log_survival_by_images(where(is_small, u, SURVIVAL_SWITCH), w, m, e)
        late = _log_survival_by_sines(where(is_small, SURVIVAL_SWITCH, u), w, m, e)
        return where(is_small, early, late)

    def _draw_decisions(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw exactly, in leaps, with no steps of time.

        Each leap takes the evidence to an end of the widest interval that is centred on it. The time and the
        end of such a leap are independent, and one of the ends is a boundary.
        """
        drift, separation, start, drift_sd = self._own
        m = rng.normal(drift, np.abs(drift_sd)) * separation
        position = start.copy()
        u = np.zeros(len(m))
        moving = np.arange(len(m))
        while moving.size:
            here = position[moving]
            radius = np.minimum(here, 1 - here)
            pull = m[moving] * radius
            u[moving] += radius**2 * _draw_exit_times(np.abs(pull), rng)
            goes_up = rng.random(moving.size) < special.expit(2 * pull)
            position[moving] = np.where(goes_up, here + radius, here - radius)
            moving = moving[(position[moving] > 0) & (position[moving] < 1)]
        return (position >= 1).astype(int), u * separation**2

    def _quickest_decision(self) -> Array:
        drift, separation, start, drift_sd = self._own
        nearest = separation * np.minimum(start, 1 - start).clip(1e-3)
        return np.asarray(nearest**2 / (50 + 2 * nearest * (np.abs(drift) + 6 * np.abs(drift_sd))))

    def _chances_of_deciding(self) -> Array:
        """Use the closed form where there is one: R = expm1(2m(1 - w)) / expm1(2m) for the lower boundary."""
        drift, separation, start, drift_sd = self._own
        if self.deadline is not None or not is_zero(drift_sd):
            return super()._chances_of_deciding()
        m = drift * separation

        def lower(m: Array, w: Array) -> Array:
            # In terms of -|m|, nothing overflows, and exprel(x) = expm1(x) / x holds at m = 0 too.
            x = -2 * np.abs(m)
            ratio = (1 - w) * special.exprel(x * (1 - w)) / special.exprel(x)
            return np.asarray(ratio * np.exp(-2 * w * m.clip(0)))

        return np.stack([lower(m, start), lower(-m, 1 - start)])


def _drift_tilt(y: Number, u: Number, m: Number, e: Number | None) -> Density:
    """Return exp K(y): the factor by which drift changes the density of a path that has moved by y.

    K(y) = (e^2 y^2 + 2 m y - m^2 u) / (2 D) - ln(D) / 2, with D = 1 + e^2 u, has sv integrated out exactly.
    """
    fixed = m * (y - 0.5 * m * u)
    if e is None:
        return Density(fixed)
    per_d = 1 / (1 + e * e * u)
    return Density((fixed + 0.5 * e * e * y * y) * per_d, sqrt(per_d))


def _log_survival_by_images(u: Symbol, w: Symbol, m: Symbol, e: Symbol) -> Number:
    """Return ln S, where S = H(w) + H(w - 2) + H(w + 2) - H(-w) - H(2 - w).

    For the image at c, with d = c - w, x = c + (m + e^2 d) u and sigma^2 = u + e^2 u^2:

        H(c) = exp(m d + e^2 d^2 / 2) [Phi((1 - x) / sigma) - Phi(-x / sigma)]
    """
    signs = u.vector([1, 1, 1, -1, -1])
    images = signs * w + u.vector([0, -2, 2, 0, 2])
    d = images - w
    x = images + (m + e * e * d) * u
    sigma = sqrt(u + e * e * u * u)
    # The difference is taken in the tail where both terms are small, which the mirror image 1 - x has too.
    x = where(x < 0.5, 1 - x, x)
    log_h = d * (m + 0.5 * e * e * d) + log_difference(log_ndtr((1 - x) / sigma), log_ndtr(-x / sigma))
    peak = largest(log_h)
    return peak + log_or_zero(total(signs * exp(log_h - peak)))


def _log_survival_by_sines(u: Symbol, w: Symbol, m: Symbol, e: Symbol) -> Number:
    """Return ln S by quadrature over the evidence x, from 0 to 1.

    Its density is 2 exp(K(x - w)) sum_k sin(k pi w) sin(k pi x) exp(-k^2 pi^2 u / 2).
    """
    nodes, weights = unit_quadrature(SURVIVAL_NODES)
    decay = -(math.pi**2 / 2) * u
    series = sum(
        u.vector(2 * weights * np.sin(k * np.pi * nodes)) * (sin(k * math.pi * w) * exp((k * k - 1) * decay))
        for k in range(1, SURVIVAL_SINES + 1)
    )
    tilt = _drift_tilt(u.vector(nodes) - w, u, m, e)
    peak = largest(tilt.exponent)
    return decay + peak + log(tilt.factor) + log_or_zero(total(series * exp(tilt.exponent - peak)))


def _draw_exit_times(speed: Array, rng: np.random.Generator) -> Array:
    """Draw when a diffusion from 0 with noise 1 and this drift first leaves (-1, 1), by rejection.

    The proposal is the time to reach 1 if there were no other end, which is the first term of the density's
    series of images. At least half of the proposals are accepted.
    """
    odd = np.array([[1], [3], [5], [7]])
    signed = np.array([[1], [-3], [5], [-7]])
    times = np.empty(len(speed))
    pending = np.arange(len(speed))
    while pending.size:
        t = draw_passage_times(1.0, speed[pending], rng)
        # Both series are divided by that first term. Where they meet, four terms of each are exact to 1e-25.
        is_small = t < 2 / np.pi
        exponents = np.where(is_small, -(odd**2) / (2 * t), -(odd**2) * np.pi**2 * t / 8) + 1 / (2 * t)
        ratio = (signed * np.exp(exponents)).sum(axis=0) * np.where(is_small, 1, (np.pi * t / 2) ** 1.5)
        times[pending] = t
        pending = pending[rng.random(pending.size) > ratio]
    return times
