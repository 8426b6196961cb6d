"""Races between one accumulator for each option, which take any number of options.

Accumulator i finishes with the density f_i, and has not finished by t with the chance S_i. The first to
finish decides, so option c at the time t has the density f_c times the product of the others' S_i.
"""

import math
from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from bayes_dl.arrays import Array
from bayes_dl.modelling.response import draw_options
from bayes_dl.modelling.responses.algebra import (
    Number,
    Symbol,
    erfcx,
    exp,
    log,
    log_difference,
    log_ndtr,
    log_or_zero,
    one_hot,
    sqrt,
    total,
    where,
)
from bayes_dl.modelling.responses.timing import TIMING_ARGUMENTS, Density, Timed, draw_passage_times

ROOT_TAU = math.sqrt(math.tau)
# Over a range of z that is narrower than this, for its distance from 0, the midpoint rule is exact to 1e-10.
NARROW = 0.02


class Finishing(NamedTuple):
    """ln f and ln S of every accumulator, at one time."""

    log_density: Number
    log_survival: Number


class Race(Timed):
    """The first of several independent accumulators to finish decides."""

    by_option = ("drifts",)

    @abstractmethod
    def _finishing(self, t: Number) -> Finishing:
        """Return each accumulator's ln f and ln S at the decision time t."""

    @abstractmethod
    def _draw_finishing_times(self, rng: np.random.Generator) -> Array:
        """Draw when each accumulator finishes, as (option, lane). One that never does has infinity."""

    def _density(self, option: Number, t: Number) -> Density:
        finishing = self._finishing(t)
        has_won = one_hot(option, finishing.log_density)
        return Density(total(where(has_won, finishing.log_density, finishing.log_survival)))

    def _log_survival(self, t: Symbol) -> Number:
        return total(self._finishing(t).log_survival)

    def _draw_decisions(self, rng: np.random.Generator) -> tuple[Array, Array]:
        times = self._draw_finishing_times(rng)
        return times.argmin(axis=0), times.min(axis=0)


class RacingDiffusions(Race):
    """Each accumulator is a diffusion with noise 1 and the drift v, which finishes at the threshold b.

    With x = (b - v t) / sqrt(t) and y = (b + v t) / sqrt(t):

        f = b / sqrt(2 pi t^3) exp(-x^2 / 2)
        S = Phi(x) - exp(2 b v) Phi(-y)

    An accumulator with a negative drift finishes only with the chance exp(2 b v).
    """

    kind = "race"
    methods_text = (
        "each choice and its time came from a race between independent diffusions with a noise of 1, one for "
        "each option, to a shared threshold"
    )
    references = ("tillman2020",)
    argument_names = (*TIMING_ARGUMENTS, "drifts", "threshold")
    n_required = len(argument_names)
    positive = ("threshold",)

    def _finishing(self, t: Number) -> Finishing:
        drifts, threshold = self._own
        per_root = 1 / sqrt(t)
        x = (threshold - drifts * t) * per_root
        y = (threshold + drifts * t) * per_root
        return Finishing(
            log_density=log(threshold * per_root / (ROOT_TAU * t)) - 0.5 * x * x,
            log_survival=log_difference(log_ndtr(x), 2 * threshold * drifts + log_ndtr(-y)),
        )

    def _draw_finishing_times(self, rng: np.random.Generator) -> Array:
        drifts, threshold = self._own
        # Given that it finishes, an accumulator's time does not depend on the sign of its drift.
        times = draw_passage_times(threshold, np.abs(drifts), rng)
        finishes = -rng.standard_exponential(drifts.shape) <= 2 * threshold * drifts
        return np.where(finishes, times, np.inf)

    def _quickest_decision(self) -> Array:
        drifts, threshold = self._own
        return np.asarray(threshold**2 / (50 + 2 * threshold * drifts.max(axis=0).clip(0)))


class _Ballistic(Race):
    """The linear ballistic accumulator (Brown & Heathcote 2008), before negative drifts are dealt with.

    An accumulator starts uniformly on (0, A), and rises without noise to the threshold b = A + gap. Its drift
    on a trial is normal, with the mean v and the SD s. With z1 = (b - A - t v) / (t s),
    z2 = (b - t v) / (t s) and G(z) = z Phi(z) + phi(z):

        f = [v (Phi(z2) - Phi(z1)) + s (phi(z1) - phi(z2))] / A
        S = t s (G(z2) - G(z1)) / A

    A drift is negative with the chance n = Phi(-v / s), and that accumulator never finishes.
    """

    argument_names = (*TIMING_ARGUMENTS, "drifts", "start_range", "gap", "drift_sd")
    n_required = len(argument_names)
    positive = ("gap", "drift_sd")
    not_negative = ("start_range",)

    @property
    def _standard_drifts(self) -> Number:
        drifts, _, _, drift_sd = self._own
        return drifts / drift_sd

    def _finishing(self, t: Number) -> Finishing:
        """Take S as the mean of Phi(z) from z1 to z2, and f as that of (v + s z) phi(z) / (t s).

        Each Phi is written by its nearer tail, and the largest phi in the range is taken out. Where the range
        is narrow, the differences would cancel. The midpoint and its curvature then stand in, down to A = 0.
        """
        drifts, start_range, gap, drift_sd = self._own
        per_spread = 1 / (t * drift_sd)
        width = start_range * per_spread
        middle = (gap + 0.5 * start_range - t * drifts) * per_spread
        is_narrow = width * width * (1 + middle * middle) < NARROW**2
        half = where(is_narrow, 0, 0.5 * width)
        z1 = middle - half
        z2 = middle + half
        is_below = z2 < 0
        is_above = z1 >= 0
        nearest = where(is_below, z2, where(is_above, z1, 0))
        log_scale = -0.5 * nearest * nearest

        def phi_and_tail(z: Number) -> tuple[Number, Number]:
            """Return phi(z), and 1 - Phi(z) above 0 or -Phi(z) below it, both over exp(log_scale)."""
            side = where(z < 0, -1, 1)
            height = exp(-0.5 * (z - nearest) * (z + nearest))
            return height * (1 / ROOT_TAU), 0.5 * side * height * erfcx(side * z * math.sqrt(0.5))

        phi1, tail1 = phi_and_tail(z1)
        phi2, tail2 = phi_and_tail(z2)
        per_width = 1 / where(is_narrow, 1, width)
        curvature = width * width * (1 / 24)

        mass = tail1 - tail2 + where(is_below, 0, where(is_above, 0, 1))
        speed = (gap + 0.5 * start_range) / t  # v + s z, at the middle
        density = where(
            is_narrow,
            phi1 * (speed + curvature * (speed * (middle * middle - 1) - 2 * drift_sd * middle)),
            (drifts * mass + drift_sd * (phi1 - phi2)) * per_width,
        )
        # S is the share of the range that lies above 0, plus what the tails add and take away.
        from_tails = where(
            is_narrow,
            -tail1 - curvature * middle * phi1,
            (phi2 - z2 * tail2 - phi1 + z1 * tail1) * per_width,
        )
        share_above = where(is_above, 1, z2 * per_width)
        survival = where(is_below, from_tails, share_above + from_tails * exp(log_scale))
        return Finishing(
            log_density=log_scale + log_or_zero(density * per_spread),
            log_survival=where(is_below, log_scale, 0) + log_or_zero(survival),
        )

    def _draw_positive_drifts(self, rng: np.random.Generator) -> Array:
        drifts, _, _, drift_sd = self._own
        log_quantile = special.log_ndtr(self._standard_drifts) - rng.standard_exponential(drifts.shape)
        return np.asarray(drifts - drift_sd * special.ndtri_exp(log_quantile))

    def _draw_times_at(self, drifts: Array, rng: np.random.Generator) -> Array:
        _, start_range, gap, _ = self._own
        distance = gap + start_range * rng.random(drifts.shape)
        return np.divide(distance, drifts, out=np.full(drifts.shape, np.inf), where=drifts > 0)

    def _quickest_decision(self) -> Array:
        drifts, _, gap, drift_sd = self._own
        return np.asarray(gap / (drifts.max(axis=0).clip(0) + 7 * drift_sd))


class Ballistic(_Ballistic):
    """The LBA in which all drifts are drawn again until one is positive, as in hBayesDM and HSSM.

    Densities are divided by 1 - N, where N is the product of the n, and S is (product of S - N) / (1 - N).
    """

    kind = "lba"
    methods_text = (
        "each choice and its time came from a linear ballistic accumulator for each option, with normal "
        "drifts of which at least one was positive"
    )
    references = ("brown2008",)

    @property
    def _log_all_negative(self) -> Number:
        return total(log_ndtr(-self._standard_drifts))

    def _density(self, option: Number, t: Number) -> Density:
        return Density(super()._density(option, t).exponent - log_difference(0, self._log_all_negative))

    def _log_survival(self, t: Symbol) -> Number:
        log_stuck = self._log_all_negative
        return log_difference(super()._log_survival(t), log_stuck) - log_difference(0, log_stuck)

    def _draw_finishing_times(self, rng: np.random.Generator) -> Array:
        """Draw which accumulator is the first with a positive drift, so that nothing is drawn again."""
        drifts, _, _, drift_sd = self._own
        log_negative = special.log_ndtr(-self._standard_drifts)
        log_earlier_negative = log_negative.cumsum(axis=0) - log_negative
        log_first = log_earlier_negative + special.log_ndtr(self._standard_drifts)
        first = draw_options(special.log_softmax(log_first, axis=0), rng)
        position = np.arange(len(drifts))[:, None]
        drawn = np.select(
            [position < first, position == first],
            [0, self._draw_positive_drifts(rng)],
            rng.normal(drifts, drift_sd),
        )
        return self._draw_times_at(drawn, rng)


class TruncatedBallistic(_Ballistic):
    """The LBA in which each drift is truncated at 0, as in EMC2: f / (1 - n) and (S - n) / (1 - n)."""

    kind = "lba_truncated"
    methods_text = (
        "each choice and its time came from a linear ballistic accumulator for each option, with normal "
        "drifts that were truncated at 0"
    )
    references = ("brown2008",)

    def _finishing(self, t: Number) -> Finishing:
        plain = super()._finishing(t)
        log_positive = log_ndtr(self._standard_drifts)
        log_negative = log_ndtr(-self._standard_drifts)
        return Finishing(
            log_density=plain.log_density - log_positive,
            log_survival=log_difference(plain.log_survival, log_negative) - log_positive,
        )

    def _draw_finishing_times(self, rng: np.random.Generator) -> Array:
        return self._draw_times_at(self._draw_positive_drifts(rng), rng)
