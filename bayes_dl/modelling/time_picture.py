"""The picture of response times: each kind of response's share, quantiles and distribution."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.modelling.behaviour import Summary, mean_where

QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# A person's quantiles of a kind of response count only if they made so many of that kind.
FEWEST_RESPONSES = 5
BINS = 30
# The bins end at this quantile of all the times, so that a few very slow ones do not squeeze the rest.
LAST_BIN = 0.995
# Contaminants can be commoner than that, so they also end at so many times the last of the QUANTILES.
LONGEST_TAIL = 2.5


@dataclass(frozen=True)
class TimePicture:
    """Describes each run's times. The mean over people of their quantiles keeps the shape (Ratcliff 1979).

    Attributes:
        bin_width: In seconds. The bins start at 0.
    """

    bin_width: float

    @classmethod
    def of(cls, seconds: Array) -> Self:
        """Choose bins that suit these times."""
        longest = 1.0
        if len(seconds):
            longest = min(np.quantile(seconds, LAST_BIN), LONGEST_TAIL * np.quantile(seconds, QUANTILES[-1]))
        return cls(float(f"{longest / BINS:.2g}"))

    def summaries(self, seconds: Array, kinds: Mapping[str, Array], counted: Array) -> dict[str, Summary]:
        """Return each run's "shares", "quantiles" and "bins". All arrays are (run, trial).

        `kinds` marks each kind of response, and `counted` the trials to describe. Omissions are left out.
        """
        counted = counted & np.isfinite(seconds)
        found: dict[str, Summary] = {"shares": {}, "quantiles": {}, "bins": {}}
        for kind, marked in kinds.items():
            own = counted & marked
            found["shares"][kind, 0] = mean_where(own, counted)
            found["quantiles"] |= zip(((kind, q) for q in QUANTILES), _quantiles(seconds, own), strict=True)
            found["bins"] |= zip(
                ((kind, i) for i in range(BINS)), self._density(seconds, own, counted), strict=True
            )
        return found

    def _density(self, seconds: Array, own: Array, counted: Array) -> Array:
        """Return the density as (bin, run). Its area is the kind's share of the run's responses."""
        run = np.nonzero(own)[0]
        place = (seconds[own] / self.bin_width).astype(int).clip(0, BINS)
        counts = np.bincount(place * len(own) + run, minlength=(BINS + 1) * len(own)).reshape(BINS + 1, -1)
        with np.errstate(invalid="ignore"):
            return np.asarray(counts[:BINS] / (counted.sum(axis=1) * self.bin_width))

    def tables(self, by_part: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """Turn a table of each summary, by `series` and `level`, into the tables `times` and `time_bins`.

        The value is in `observed`, and perhaps also in `predicted`, `lower` and `upper`, by `mode`.
        """
        keys = [name for name in ("mode", "series") if name in by_part["shares"]]
        shares = by_part["shares"].filter([*keys, "observed", "predicted"])
        shares = shares.rename(columns={"observed": "share", "predicted": "predicted_share"})
        times = by_part["quantiles"].rename(columns={"level": "quantile"}).merge(shares, on=keys)
        bins = by_part["bins"].copy()
        start = bins.pop("level").astype(float) * self.bin_width
        bins.insert(len(keys), "start", start.round(9))
        bins.insert(len(keys) + 1, "end", (start + self.bin_width).round(9))
        return {"times": times, "time_bins": bins}


def _quantiles(seconds: Array, own: Array) -> Array:
    """Return the QUANTILES of each run's marked times as (quantile, run), as `np.quantile` would."""
    ordered = np.sort(np.where(own, seconds, np.nan), axis=1)
    size = own.sum(axis=1)
    place = np.array(QUANTILES)[:, None] * (size - 1).clip(0)
    run = np.arange(len(own))
    below = ordered[run, np.floor(place).astype(int)]
    above = ordered[run, np.ceil(place).astype(int)]
    return np.where(size >= FEWEST_RESPONSES, below + (above - below) * (place % 1), np.nan)
