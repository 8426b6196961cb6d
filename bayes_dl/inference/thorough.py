"""What a fit keeps of the costly analyses that `thorough=True` asks for, and the doubts about them.

They are computed in `evaluation/criteria/thorough.py`, and kept with the fit so that none is run twice.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from bayes_dl.errors import Issue, Severity
from bayes_dl.stats.estimate import Estimate

# The columns of a record's `people` that belong to these analyses.
THOROUGH_COLUMNS = ("mdl", "elpd_future")

MDL_UNDEFINED = Issue(
    "mdl_undefined",
    Severity.WARNING,
    "Not given: it needs one task of a fixed length whose schedule is known, "
    "and parameters that all have a range and can be told apart. Use the evidence.",
)
MDL_UNSETTLED = Issue(
    "mdl_unsettled",
    Severity.WARNING,
    "Not given: this model's complexity is found by simulation, and the result does not settle. "
    "Use the evidence.",
)
MDL_HEAVY_TAILS = Issue(
    "mdl_heavy_tails",
    Severity.WARNING,
    "The simulation may have missed some of this model's complexity, so this score may flatter it.",
)
_DOUBTFUL = "did not converge, failed for someone, or has an imprecise evidence. Do not rely on this number."
FUTURE_DOUBTFUL = Issue(
    "refit_doubtful", Severity.WARNING, f"The fit to the first half of each run {_DOUBTFUL}"
)
REFIT_DOUBTFUL = Issue("refit_doubtful", Severity.WARNING, f"The fit under these priors {_DOUBTFUL}")
REFIT_EFFECT_DOUBTFUL = Issue(
    "refit_doubtful",
    Severity.WARNING,
    "The fit under these priors did not converge, or its Bayes factor is imprecise.",
)


@dataclass(frozen=True)
class RefitEffect:
    """One row of the table of effects, as a fit under other priors gave it."""

    parameter: str
    term: str
    mean: float
    lower: float
    upper: float
    p_positive: float
    natural_mean: float
    natural_lower: float
    natural_upper: float
    bayes_factor: float
    issues: tuple[Issue, ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{**stored, "issues": tuple(map(Issue.from_json, stored["issues"]))})


@dataclass(frozen=True)
class PriorRefit:
    """The same fit with every prior scale multiplied by `width`."""

    width: float
    log_evidence: Estimate
    effects: tuple[RefitEffect, ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        effects = tuple(map(RefitEffect.from_json, stored["effects"]))
        return cls(stored["width"], Estimate.from_json(stored["log_evidence"]), effects)


@dataclass(frozen=True)
class Thorough:
    """The results of the costly analyses. Each is None until it has been asked for.

    A criterion that adds up over participants has its values in the record's `people`, under the same name.

    Attributes:
        mdl: The minimum description length.
        elpd_future: How well the first half of each run predicts the second.
        refits: The fits under narrower and wider priors. Maximum likelihood has none.
    """

    mdl: Estimate | None = None
    elpd_future: Estimate | None = None
    refits: tuple[PriorRefit, ...] | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        """Rebuild it from what `dataclasses.asdict` made of it."""
        mdl = stored["mdl"]
        future = stored["elpd_future"]
        refits = stored["refits"]
        return cls(
            None if mdl is None else Estimate.from_json(mdl),
            None if future is None else Estimate.from_json(future),
            None if refits is None else tuple(map(PriorRefit.from_json, refits)),
        )
