"""The objects that `compare`, `generalize`, `carry_over`, `predict`, `recover` and `behaviour` return."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from bayes_dl.api.display import Result, draw, flagged, table
from bayes_dl.errors import listing, unknown
from bayes_dl.evaluation.across_tasks.generalization import KEYS
from bayes_dl.evaluation.criteria.families import named_in, verdict
from bayes_dl.evaluation.recovery import TOLERANCE

# The criteria that are printed, and what each asks of a model.
QUESTIONS = {
    "log_evidence": "explains these people",
    "elpd_new_participant": "predicts a new person",
    "elpd_loo": "predicts a left-out choice",
    "elpd_future": "predicts later trials",
    **dict.fromkeys(["bic", "aic", "mdl"], "fits, less a charge for complexity"),
}
SHOWN_CRITERIA = tuple(QUESTIONS)
RANKING = "how far each model is behind the best"


def ranking(comparison: pd.DataFrame, criteria: Iterable[str] = SHOWN_CRITERIA) -> pd.DataFrame:
    """Each model's distance from the best on each criterion, with its standard error."""
    cells = {}
    for criterion in criteria:
        rows = comparison[comparison["criterion"] == criterion].set_index("model")
        if rows["delta"].notna().any():
            # A hierarchical evidence is no sum over participants, so it has only a Monte Carlo error.
            form = " (MC {:.2f})" if rows["wins"].isna().all() else " ({:.1f})"
            error = rows["delta_se"].map(form.format).where(rows["delta_se"].notna(), "")
            text = (rows["delta"].map("{:.1f}".format) + error).where(rows["rank"].ne(1).fillna(True), "best")
            cells[criterion] = text.where(rows["delta"].notna(), "none")
    if not cells:
        return pd.DataFrame()
    # The first criterion sets the order.
    return pd.concat(cells, axis=1, sort=False).rename_axis("model").reset_index()


def ranking_key(*rankings: pd.DataFrame) -> str:
    """How to read the tables that `ranking` gave."""
    columns: dict[str, list[str]] = {}
    for criterion, question in QUESTIONS.items():
        if any(criterion in shown for shown in rankings):
            columns.setdefault(question, []).append(criterion)
    if not columns:
        return ""
    asked = "; ".join(f"{question} ({', '.join(names)})" for question, names in columns.items())
    key = f"The criteria ask how well a model {asked}. In brackets is the standard error over participants"
    if any("(MC " in cell for shown in rankings for cell in shown.get("log_evidence", pd.Series()).dropna()):
        return f"{key}, or after MC the error of the computation alone."
    return f"{key}."


def effect_rows(effects: pd.DataFrame) -> pd.DataFrame:
    """The differences, slopes and correlations, as they are printed."""
    columns = ["parameter", "term", "mean", "lower", "upper", "p_positive", "bayes_factor"]
    return effects.query("kind != 'level'")[columns]


def _under_its_titles(rows: pd.DataFrame) -> list[str | pd.DataFrame]:
    """A picture's table, with the titles that every row repeats said once."""
    if "measure" not in rows:
        return [rows]
    return [
        f"{rows['measure'].iloc[0]}. Levels: {rows['axis'].iloc[0].lower()}.",
        rows.drop(columns=["measure", "axis"]),
    ]


class Comparison(Result):
    """Fits of the same trials, ranked."""

    selection = table("selection", "Random-effects selection among the `individual` fits.")
    families = table("families", "Support for each utility, learning and choice rule.")
    sensitivity = table("sensitivity", "Log Bayes factors under narrower and wider priors, if asked for.")
    robustness = table("robustness", "Each effect under every model and prior, and averaged over models.")
    table = table("comparison", "A row per model and criterion: the rows of `comparison.csv`.")

    @property
    def verdict(self) -> str:
        """Which rules the evidence decides on, in words. Empty where there are no families to compare."""
        families = self.families
        if families.empty or named_in(families, "best_left_out"):
            return verdict(families)
        return verdict(families[families["method"] == families["method"].iloc[-1]])

    def plot(self, *, criterion: str | None = None, ax: Any = None) -> Any:
        """Each model's distance from the best, with its error. Returns matplotlib axes."""
        return draw("comparison", self.table, criterion=criterion, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        yield f"This shows {RANKING}. `.table` has every criterion."
        yield (shown := ranking(self.table))
        yield ranking_key(shown)
        yield f"The evidence on rules: {self.verdict}." if self.verdict else ""
        yield from flagged(self.warnings)


class Generalization(Result):
    """How well fits of one task predict the same people on others."""

    summary = table("generalization_summary", "G2 over participants: percentiles, mean and share above 0.")
    simulation = table("simulation", "Long-term MSD with its error, and the schedule that was used.")
    curves = table("curves", "Observed and simulated shares of the options by trial, which the MSD compares.")
    table = table("generalization", "G2 by participant: the rows of `generalization.csv`.")

    def plot(self, *, ax: Any = None) -> Any:
        """The spread of G2 over participants for each model. Returns matplotlib axes."""
        return draw("generalization", self.table, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        keys = ["source", "target", "method", "model"]
        summary = self.summary.query("score == 'g2'")
        short = summary[[*keys, "median", "mean", "percent_positive"]]
        yield (
            "The median and mean are of G2, which scores the prediction of each next choice: above 0 beats "
            "chance. MSD is how far a model that plays alone is from the real choices: lower is better."
        )
        yield short.merge(self.simulation.reindex(columns=[*keys, "msd", "msd_se"]))
        if len(compared := summary[summary["n_compared"] > 0]):
            yield "Is the prediction personal? Median G2 from a person's own parameters, and from others':"
            yield _own_and_others(compared)
        yield from (
            f"Simulated on {schedule}."
            for schedule in self.simulation.get("schedule", pd.Series()).dropna().unique()
        )
        yield from flagged(self.warnings)


def _own_and_others(summary: pd.DataFrame) -> pd.DataFrame:
    better = summary["n_own_better"].map("{:.0f}".format) + summary["n_compared"].map(" of {:.0f}".format)
    return summary[KEYS].assign(
        **{"own": summary["median"], "others": summary["median_others"]},
        **{"own better for": better, "p (sign test)": summary["p_sign_test"]},
    )


class CarryOver(Result):
    """What a person's choices on one task say about them on another, according to a joint fit."""

    summary = table("carry_over_summary", "Median G2 with and without the person's other task, and a test.")
    correlations = table("effects", "Each parameter's correlation between the tasks.")
    table = table("carry_over", "G2 by participant: the rows of `carry_over.csv`.")

    def plot(self, *, ax: Any = None) -> Any:
        """Each person's G2 with and without their other task. Returns matplotlib axes."""
        return draw("personal", self.table, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        yield (
            "Median G2 on the target, higher is better: from the person's own choices on the source, and "
            "from other people alone. How the tasks relate was learnt from the other people."
        )
        yield _own_and_others(self.summary)
        if len(correlations := self.correlations):
            yield "What carries over, with 95% intervals:"
            yield correlations[["parameter", "term", "mean", "lower", "upper"]]
        yield from flagged(self.warnings)


class Prediction(Result):
    """Behaviour as predicted, with a 95% interval for a new run, and as observed if it was."""

    participants = table("participants", "A row per mode, participant and point of the picture.")
    groups = table("subgroups", "With `by`, the same for the mean of each group.")
    table = table("group", "The same for the mean over participants.")

    @property
    def schedule(self) -> str:
        """The task that was simulated."""
        return str(self._tables["group"].attrs["schedule"])

    @property
    def _means(self) -> pd.DataFrame:
        return self._table("subgroups" if "subgroups" in self._tables else "group")

    def plot(self, *, mode: str | None = None, participant: str | None = None, ax: Any = None) -> Any:
        """Everyone, each group, or one participant, "simulated" or "one step ahead". Returns the axes."""
        people = self.participants
        if participant is not None and participant not in set(people["participant"]):
            raise unknown("participant", participant, people["participant"].unique())
        rows = self._means if participant is None else people[people["participant"] == participant]
        return draw("prediction", rows, mode=mode or rows["mode"].iloc[0], ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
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
        """Estimates against true values. Returns matplotlib axes."""
        return draw("recovery", self.estimates, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        yield f"Recovery from simulated data on {self._tables['design']['schedule'].iloc[0]}."
        yield self.table.dropna(axis=1, how="all")
        if len(outcomes := self.outcomes):
            yield (
                "Participants by outcome. Recovered means every estimate within "
                f"{TOLERANCE:.0%} of its range."
            )
            yield pd.crosstab(outcomes["model"], outcomes["outcome"]).reset_index().rename_axis(columns=None)
        if len(confusion := self.confusion):
            yield "Share of data sets in which each criterion picks the model that made them:"
            right = confusion[
                (confusion["model"] == confusion["picked"]) & confusion["criterion"].isin(SHOWN_CRITERIA)
            ]
            yield (
                right.pivot(index="model", columns="criterion", values="share")
                .reset_index()
                .rename_axis(columns=None)
            )
        if len(calibration := self.calibration):
            failed = calibration[~calibration["passed"]]
            outcome = (
                f"fails for {listing(failed['model'] + ' ' + failed['quantity'])}"
                if len(failed)
                else "passes"
            )
            yield (
                f"The check that the intervals are as wide as they should be (calibration) {outcome}. A "
                f"sound method fails it by chance at most {calibration['level'].iloc[0]:.0%} of the time."
            )
        yield from flagged(self.warnings)


class Behaviour(Result):
    """What people chose, before any model."""

    decks = table("behaviour_decks", "For gambling, each deck's share by block.")
    groups = table("behaviour_groups", "With `by`, the picture for each group.")
    tests = table("behaviour_tests", "The ANOVAs of `by`; for gambling, also those of block and t tests.")

    @property
    def table(self) -> pd.DataFrame:
        """The paradigm's picture. For gambling, the share of good decks by block, tested against chance."""
        return self._table("behaviour" if "behaviour" in self._tables else "behaviour_blocks")

    def plot(self, *, ax: Any = None) -> Any:
        """The table as a figure; with `by`, each group's curves. Returns matplotlib axes."""
        if len(self.groups):
            return draw("behaviour_groups", self.groups, ax=ax)
        return draw("behaviour", self.table, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        return [*_under_its_titles(self.table), self.tests, *flagged(self.warnings)]
