"""The objects that `compare`, `generalize`, `carry_over`, `predict`, `recover` and `behaviour` return."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bayes_dl import plots
from bayes_dl.api.display import Printable, Result, Shown, flagged, table
from bayes_dl.display.blocks import Equations, TextTable
from bayes_dl.display.rows import by_condition_if_any, split
from bayes_dl.errors import InputError, listing, unknown
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.recovery import TOLERANCE
from bayes_dl.report.manuscript import latex_equations
from bayes_dl.report.sections.generalization import carry_over_table, score_cells, scores_by_model
from bayes_dl.report.terminal import RANKING, ranking_key, ranking_table, scores_table
from bayes_dl.report.verdicts.rules import rule_verdicts
from bayes_dl.report.wording.fit import rule_clauses
from bayes_dl.report.wording.phrases import capitalised

PRINTED_CRITERIA = [name for name, criterion in CRITERIA.items() if criterion.question]


def _under_its_titles(rows: pd.DataFrame) -> list[Shown]:
    """Show a picture's table, with the titles that every row repeats said once."""
    if "measure" not in rows:
        return [rows]
    first = rows.iloc[0]
    return [f"{first['measure']}. Levels: {first['axis'].lower()}.", rows.drop(columns=["measure", "axis"])]


def _plot_times(show: str, bins: pd.DataFrame, quantiles: pd.DataFrame, mode: str | None, ax: Any) -> Any:
    """Draw one of the two figures of response times: by condition, if the tables have any."""
    if show not in ("times", "quantiles"):
        raise unknown("figure to show,", show, ("choices", "times", "quantiles"))
    if bins.empty:
        raise InputError(
            "There are no response times to draw. Ask for them with behaviour(trials, times=True), or "
            'predict from a model of times, such as get_model(..., response="diffusion").'
        )
    first_mode = bins["mode"].iloc[0] if "mode" in bins else ""
    if show == "times":
        return plots.time_distributions(by_condition_if_any(bins), mode=mode or first_mode, ax=ax)
    return plots.quantile_probability(by_condition_if_any(quantiles), mode=mode or first_mode, ax=ax)


class ModelEquations(Printable):
    """A model's equations. They print as text, and are typeset in a notebook."""

    def __init__(self, equations: Equations) -> None:
        self._equations = equations

    @property
    def latex(self) -> str:
        """The equations for a LaTeX document that loads amsmath."""
        return latex_equations(self._equations)

    def _sections(self) -> Iterable[Shown]:
        return [self._equations]


class Comparison(Result):
    """Fits of the same trials, ranked."""

    selection = table("selection")
    families = table("families")
    sensitivity = table("sensitivity")
    robustness = table("robustness")
    table = table("comparison")

    @property
    def verdict(self) -> str:
        """Which rules the evidence decides on, in words. Empty where there are no families to compare."""
        if self.families.empty:
            return ""
        *_, by_most_complete_method = rule_verdicts(self.families).values()
        return rule_clauses(by_most_complete_method)

    def plot(self, *, criterion: str | None = None, ax: Any = None) -> Any:
        """Draw each model's distance from the best, with its error. Returns matplotlib axes."""
        return plots.comparison(self.table, criterion=criterion, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        if self.table["model"].nunique() == 1:
            yield f"The scores of {self.table['model'].iloc[0]}, which has no rival. `.table` has all."
            yield scores_table(self.table, PRINTED_CRITERIA)
        else:
            yield f"This shows {RANKING}. `.table` has every criterion."
            yield ranking_table("", self.table, PRINTED_CRITERIA)
            yield ranking_key(self.table, PRINTED_CRITERIA)
        if self.verdict:
            yield f"Which of the models' rules do the data favour? {capitalised(self.verdict)}."
        yield from flagged(self.warnings)


class Generalization(Result):
    """How well fits of one task predict the same people on others."""

    summary = table("generalization_summary")
    simulation = table("simulation")
    curves = table("curves")
    table = table("generalization")

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the spread of G2 over participants for each model. Returns matplotlib axes."""
        return plots.generalization(self.table, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        scores = scores_by_model(self.summary, self.simulation)
        cells = score_cells(scores)
        cells.insert(2, "Method", scores["method"])
        keys = ["Source", "Target", "Method", "Model"]
        if "responses" in scores and scores["responses"].nunique() > 1:
            # G² of different responses must not be read as one ranking.
            cells["Responses"] = scores["responses"]
            keys.insert(-1, "Responses")
        title = (
            "G² scores the prediction of each next response: above 0 beats chance. MSD is how far a model "
            "that plays alone is from the real choices: lower is better."
        )
        yield TextTable(
            title,
            cells[[*keys, "Median G²", "Mean G²", "% above chance", "MSD (MC error)"]],
            labels=len(keys),
        )
        title = (
            "Is the prediction personal? Median G² from a person's own parameters, and from others' (sign "
            "test):"
        )
        compared = cells[scores["n_compared"] > 0]
        yield TextTable(
            title, compared[[*keys, "Median G²", "Others", "Own better for", "p"]], labels=len(keys)
        )
        for schedule in self.simulation.get("schedule", pd.Series()).dropna().unique():
            yield f"Simulated on {schedule}."
        yield from flagged(self.warnings)


class CarryOver(Result):
    """What a person's choices on one task say about them on another, according to a joint fit."""

    summary = table("carry_over_summary")
    correlations = table("effects", "Each parameter's correlation between the tasks.")
    table = table("carry_over")

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each person's G2 with and without their other task. Returns matplotlib axes."""
        return plots.personal(self.table, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        yield from map(carry_over_table, split(self.summary))
        if len(self.correlations):
            yield "What carries over, with 95% intervals:"
            yield self.correlations[["parameter", "term", "mean", "lower", "upper"]]
        yield from flagged(self.warnings)


class Prediction(Result):
    """Behaviour as predicted, with a 95% interval for a new run, and as observed if it was."""

    participants = table("participants", "A row per mode, participant and point of the picture.")
    groups = table("subgroups", "With `by`, the same for the mean of each group.")
    times = table("times")
    time_bins = table("time_bins")
    table = table("group", "The same for the mean over participants.")

    @property
    def schedule(self) -> str:
        """The task that was simulated."""
        return str(self._tables["group"].attrs["schedule"])

    @property
    def _means(self) -> pd.DataFrame:
        return self._table("subgroups" if "subgroups" in self._tables else "group")

    def plot(
        self,
        *,
        show: str = "choices",
        mode: str | None = None,
        participant: str | None = None,
        ax: Any = None,
    ) -> Any:
        """Draw the predictions for everyone, each group or one participant. Returns matplotlib axes.

        Args:
            show: "choices" for the paradigm's picture. For a model of response times, also "times" for their
                distributions, or "quantiles" for the quantile-probability plot.
            mode: "simulated" or "one step ahead".
        """
        if show != "choices":
            if participant is not None:
                raise InputError("Times are drawn for everyone together. Leave out participant=.")
            return _plot_times(show, self.time_bins, self.times, mode, ax)
        people = self.participants
        if participant is not None and participant not in set(people["participant"]):
            raise unknown("participant", participant, people["participant"].unique())
        rows = self._means if participant is None else people[people["participant"] == participant]
        return plots.prediction(rows, mode=mode or rows["mode"].iloc[0], ax=ax)

    def _sections(self) -> Iterable[Shown]:
        return [
            f"Predicted behaviour on {self.schedule}.",
            *_under_its_titles(self._means.dropna(axis=1, how="all")),
            *flagged(self.warnings),
        ]


class Recovery(Result):
    """What fits of simulated data recover."""

    estimates = table("estimates", "True values beside estimates, by simulated participant.")
    outcomes = table("outcomes", "By participant: recovered, search failed, or not identifiable.")
    trade_offs = table("trade_offs", "Correlations between the errors of two parameters.")
    population = table("population", "The population estimates of each hierarchical fit.")
    confusion = table("confusion", "With several models: how often each criterion picks each.")
    calibration = table("calibration", "With true values from the prior: simulation-based calibration.")
    ranks = table("ranks", "The ranks that the calibration tests.")
    table = table("parameters", "Bias, RMSE, correlation and 95% interval coverage by parameter.")

    def plot(self, *, ax: Any = None) -> Any:
        """Draw estimates against true values. Returns matplotlib axes."""
        return plots.recovery(self.estimates, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        yield f"Recovery from simulated data on {self._tables['design']['schedule'].iloc[0]}."
        yield self.table.dropna(axis=1, how="all")
        if len(self.outcomes):
            yield (
                f"Participants by outcome. Recovered means every estimate within {TOLERANCE:.0%} of its "
                "range."
            )
            counts = pd.crosstab(self.outcomes["model"], self.outcomes["outcome"])
            yield counts.reset_index().rename_axis(columns=None)
        if len(self.confusion):
            yield "Share of data sets in which each criterion picks the model that made them:"
            yield self._rightly_picked()
        if len(self.calibration):
            yield self._calibration_sentences()
        yield from flagged(self.warnings)

    def _rightly_picked(self) -> pd.DataFrame:
        rows = self.confusion
        rows = rows[(rows["model"] == rows["picked"]) & rows["criterion"].isin(PRINTED_CRITERIA)]
        shares = rows.pivot(index="model", columns="criterion", values="share")
        return shares.reset_index().rename_axis(columns=None)

    def _calibration_sentences(self) -> str:
        rows = self.calibration
        failed = rows[~rows["passed"]]
        outcome = (
            f"fails for {listing(failed['model'] + ' ' + failed['quantity'])}" if len(failed) else "passes"
        )
        return (
            f"The check that the intervals are as wide as they should be (calibration) {outcome}. A sound "
            f"method fails it by chance at most {rows['level'].iloc[0]:.0%} of the time."
        )


class Behaviour(Result):
    """What people chose, before any model."""

    decks = table("behaviour_decks", "For gambling, each deck's share by block.")
    people = table("behaviour_people", "For signal detection, each person as a point.")
    groups = table("behaviour_groups", "With `by`, the picture for each group.")
    times = table("behaviour_times")
    time_bins = table("behaviour_time_bins")
    tests = table("behaviour_tests", "The ANOVAs of `by`; for gambling, also those of block and t tests.")

    @property
    def table(self) -> pd.DataFrame:
        """The paradigm's picture. For gambling, the share of good decks by block, tested against chance."""
        return self._table("behaviour" if "behaviour" in self._tables else "behaviour_blocks")

    def plot(self, *, show: str = "choices", ax: Any = None) -> Any:
        """Draw the table or, with `by`, each group's or condition's curves. Returns matplotlib axes.

        Args:
            show: "times" draws the distributions of response times instead, and "quantiles" their
                quantile-probability plot.
        """
        if show != "choices":
            return _plot_times(show, self.time_bins, self.times, None, ax)
        if len(self.groups):
            return plots.behaviour_groups(self.groups, ax=ax)
        return plots.behaviour(self.people if len(self.people) else self.table, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        return [*_under_its_titles(self.table), self.tests, *flagged(self.warnings)]
