"""A reference population, and one person measured against it: afterwards, or while they play."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl import plots
from bayes_dl.api.display import Printable, Result, flagged, table, warn
from bayes_dl.data.trials import MAX_TRIALS, Trials, unscaled_runs
from bayes_dl.errors import InputError, Issue, Severity, count, listing, unknown, warnings_of
from bayes_dl.inference.options import model_issues
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.seeds import resolve_seed, stream
from bayes_dl.modelling.runs import Layout
from bayes_dl.prospective import assessment, reference, tracking
from bayes_dl.prospective.live_trials import LiveTrials
from bayes_dl.prospective.outline import schedule_issues

NO_DIAGNOSIS = (
    "This is not a diagnosis. It compares a person with the reference group on one task, under one model."
)
HARD_TO_FOLLOW = Issue(
    "tracking_imprecise",
    Severity.WARNING,
    "This person's parameters are hard to follow trial by trial, so the estimates are rough. "
    "Use assess afterwards.",
)


class Assessment(Result):
    """New people, each measured against a reference."""

    participants = table("participants", "How well the reference predicts each one, and if that is enough.")
    table = table("parameters", "Estimates and percentiles, each with a 95% interval.")

    def __init__(self, tables: Mapping[str, pd.DataFrame], issues: Iterable[Issue], about: str) -> None:
        super().__init__(tables, issues)
        self._about = about

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each person's percentiles with their intervals. Returns matplotlib axes."""
        return plots.assessment(self.table, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        yield (
            f"The reference is {self._about}. A percentile says how many in 100 of such people have a lower "
            "value. `lower` and `upper` are the ends of 95% intervals."
        )
        yield self.table.drop(columns=["described", "warning"])
        if self.participants["described"].isna().any():
            yield "Whether the model describes these people is not checked for times or ratings."
        else:
            yield (
                "Does the model describe them? `predicted` is the probability that it typically gave their "
                "choices, and `chance` is what guessing gives."
            )
            yield self.participants[["participant", "choices", "predicted", "chance", "described"]]
        yield NO_DIAGNOSIS
        yield from flagged(self.warnings)


class Tracker(Printable):
    """One participant's posterior in a running experiment. Give labels, and amounts in the file's units."""

    def __init__(
        self, record: reference.ReferenceRecord, covariates: pd.DataFrame, task: str, seed: int
    ) -> None:
        self._record = record
        self._outline = record.outlines[task]
        self._seed = seed
        (self._prior,) = record.priors(covariates, task)
        self._standing_issues = [*record.issues, *record.extrapolations(covariates.iloc[0])]
        self._live = LiveTrials(record.paradigm, record.definition.program, self._outline)
        self._filter = tracking.Filter(
            record.definition, self._prior, Layout.of(record.paradigm), record.scale, stream(seed, "track")
        )

    def predict(self, **shown: Any) -> pd.Series:
        """Give the probability of each option of the next choice, from the columns that come before it."""
        steps, choices = self._live.unfinished(shown)
        joint = self._filter.forecast(steps, choices).mean(axis=0)[0]
        labels = self._live.layout.choices[choices[0]].labels or ()
        return pd.Series(joint / joint.sum(), list(labels), name="probability")

    def observe(self, **trial: Any) -> None:
        """Take in one finished trial, by the paradigm's columns. Leave missed trials out."""
        if len(self._filter) >= MAX_TRIALS:
            raise InputError(f"At most {MAX_TRIALS:,} trials are tracked.")
        self._filter.update(self._live.finished(trial))
        self._live.passed(trial)

    def best_offer(self, candidates: pd.DataFrame | Iterable[Mapping[str, Any]]) -> dict[str, Any]:
        """Pick the candidate whose answer is expected to say most about the parameters.

        Args:
            candidates: A table or a list of dicts, with the columns that are shown before the choice.
        """
        if isinstance(candidates, pd.DataFrame):
            candidates = candidates.to_dict("records")
        offers = list(candidates) if isinstance(candidates, Iterable) else []
        forecast = self._filter.forecast(*self._live.offers(offers))
        return dict(offers[int(tracking.information(forecast).argmax())])

    def _estimates(self) -> tuple[pd.DataFrame, list[Issue]]:
        rng = stream(self._seed, "track", len(self._filter))
        eta, is_reliable = self._filter.posterior(rng)
        issues = list(self._standing_issues)
        if len(self._filter):
            issues += schedule_issues(self._outline, self._filter.run_so_far, finished=False)
        if not is_reliable:
            issues.append(HARD_TO_FOLLOW)
        return assessment.estimates(self._record.definition, self._prior, eta, rng), issues

    @property
    def parameters(self) -> pd.DataFrame:
        """The estimates and percentiles so far, as in `Assessment.table`."""
        rows, issues = self._estimates()
        warn(warnings_of(issues))
        return rows

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the percentiles so far, with their intervals. Returns matplotlib axes."""
        return plots.assessment(self.parameters, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        rows, issues = self._estimates()
        yield f"Estimates after {count(len(self._filter), 'trial')}. The reference is {self._record!r}."
        yield rows
        yield from flagged(warnings_of(issues))


class ReferencePopulation(Printable):
    """A fitted population without its people's trials, to measure new people against."""

    def __init__(self, record: reference.ReferenceRecord) -> None:
        self._record = record

    def _overridden(self, own: pd.DataFrame, covariates: Mapping[str, Any] | None) -> pd.DataFrame:
        """Return the people's own covariates, with the given values in place of theirs."""
        if not covariates:
            return own
        if not isinstance(covariates, Mapping):
            raise InputError(f"covariates is a dict such as {{'age': 34}}, not {covariates!r}.")
        for name, value in covariates.items():
            if name not in self._record.covariates:
                raise unknown("covariate of the reference,", name, self._record.covariates)
            if not pd.api.types.is_scalar(value):
                raise InputError(f"Give the covariate {name!r} one value, not {value!r}.")
        return own.assign(**covariates)

    def _task(self, task: str | None, own: str | None = None) -> str:
        if task is not None and task not in self._record.outlines:
            raise unknown("task of the reference,", task, self._record.outlines)
        return self._record.task_for(task or own)

    def assess(
        self,
        trials: Trials,
        *,
        covariates: Mapping[str, Any] | None = None,
        task: str | None = None,
        seed: int | None = None,
        progress: bool = True,
    ) -> Assessment:
        """Measure each person in the trials on their own: estimates, percentiles, and the model's fit.

        Args:
            trials: Of one task, with the reference's paradigm and scale.
            covariates: Values in place of the people's own. `{"group": "control"}` compares with controls.
            task: Which task of a joint fit they played, if the trials' name for it is another.
        """
        if not isinstance(trials, Trials):
            raise InputError(f"Expected trials from bayes_dl.read(...), not a {type(trials).__name__}.")
        record = self._record
        seed = resolve_seed(seed)
        record.check_comparable(trials)
        runs = unscaled_runs(trials)
        scored = record.definition.runs(trials)
        task = self._task(task, trials.tasks[0])
        if not scored.scorable.all():
            empty = np.array(scored.participants)[~scored.scorable]
            raise InputError(f"Participants {listing(empty)} have no choice that is scored. Leave them out.")
        people = self._overridden(trials.covariates, covariates)
        priors = record.priors(people, task)
        general = [*record.issues, *model_issues(record.definition, trials)]

        estimates = []
        adequacies = []
        people_by_issue: dict[Issue, list[str]] = {}
        with progress_bar("assess", progress) as report:
            for position, who in enumerate(runs.participants):
                run = runs.take([position])
                prior = priors[position]
                rng = stream(seed, "assess", who)
                found = assessment.assess(record.definition, prior, scored.take([position]), rng)
                personal = [
                    *found.issues,
                    *schedule_issues(record.outlines[task], run),
                    *record.extrapolations(people.iloc[position]),
                ]
                for issue in personal:
                    people_by_issue.setdefault(issue, []).append(who)

                warning = " ".join(warnings_of([*personal, *general]))
                rows = assessment.estimates(record.definition, prior, found.eta, rng)
                rows.insert(0, "participant", who)
                estimates.append(rows.assign(described=found.adequacy.described, warning=warning))
                adequacies.append({"participant": who, **asdict(found.adequacy), "warning": warning})
                report(who, (position + 1) / len(runs))

        issues = general + [
            replace(issue, text=f"{listing(names)}: {issue.text}", participants=tuple(names))
            for issue, names in people_by_issue.items()
        ]
        warn(warnings_of(issues))
        tables = {
            "parameters": pd.concat(estimates, ignore_index=True),
            "participants": pd.DataFrame(adequacies),
        }
        # `read` has warned of the trials' own issues already.
        of_trials = [issue for issue in trials.issues if issue.severity != Severity.NOTE]
        return Assessment(tables, [*issues, *of_trials], f"{record!r} (seed {seed})")

    def track(
        self, *, covariates: Mapping[str, Any] | None = None, task: str | None = None, seed: int | None = None
    ) -> Tracker:
        """Follow one participant trial by trial.

        Args:
            covariates: Their values of those in the reference's formula.
            task: Which task of a joint fit they play.
        """
        if self._record.definition.scored is not None:
            raise InputError(
                "A tracker follows choices alone, and this reference also explains times or ratings. Use "
                "assess after the task, or track against a model of choices."
            )
        if columns := self._record.definition.conditions.columns:
            raise InputError(
                f"In this reference, parameters vary with {listing(columns)} within a run, which a tracker "
                "cannot follow. Use assess after the task, or track against a fit without that term."
            )
        person = self._overridden(pd.DataFrame(index=["(tracked)"]), covariates)
        warn(warnings_of(self._record.issues))
        return Tracker(self._record, person, self._task(task), resolve_seed(seed))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file for `load_reference`. It holds nobody's trials, id or covariates."""
        reference.save_reference(self._record, path)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        record = self._record
        yield f"A reference: {record!r}, with the scale {record.scale:g}."
        if record.covariates:
            yield f"It depends on {listing(record.covariates)}."
        yield from flagged(warnings_of(record.issues))


def load_reference(path: str | PathLike[str]) -> ReferencePopulation:
    """Open a saved reference, or make one of a saved hierarchical fit."""
    return ReferencePopulation(reference.load_reference(path))
