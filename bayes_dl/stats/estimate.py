"""A number that was estimated by simulation, with its error and whatever casts doubt on it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from bayes_dl.errors import Issue


@dataclass(frozen=True)
class Estimate:
    """A figure such as a log evidence or a Bayes factor.

    Attributes:
        value: NaN if it was withheld, in which case the issues say why.
        mcse: The Monte Carlo standard error: how far another seed would move it. NaN if it is unknown.
        issues: Reasons not to trust it as it stands.
    """

    value: float
    mcse: float = math.nan
    issues: tuple[Issue, ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild an estimate from what `dataclasses.asdict` made of it."""
        issues = tuple(Issue.from_json(issue) for issue in stored["issues"])
        return cls(stored["value"], stored["mcse"], issues)
