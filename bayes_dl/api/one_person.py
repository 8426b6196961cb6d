"""A reference population, and one person measured against it: afterwards, or while they play."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from bayes_dl.api.display import Printable, Result, draw, flagged, table, warn
from bayes_dl.data.runs import Layout
from bayes_dl.data.trials import MAX_TRIALS, Trials, unscaled_runs
from bayes_dl.errors import InputError, count, listing, unknown
from bayes_dl.inference.fitting import model_warnings
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.seeds import settle_seed, stream
from bayes_dl.prospective import assessment, reference, tracking
from bayes_dl.prospective.live_trials import LiveTrials
from bayes_dl.prospective.outline import other_schedule

NO_DIAGNOSIS = (
    "This is no diagnosis. It says where a person's play lies among the reference's people, under one model."
)


class Assessment(Result):
    """New people, each measured against a reference."""

    participants = table("participants", "How well the reference predicts each one, and if that is enough.")
    table = table("parameters", "Estimates and percentiles, each with a 95% interval.")

    def __init__(self, tables: Mapping[str, pd.DataFrame], warnings: Iterable[str], about: str) -> None:
        super().__init__(tables, warnings)
        self._about = about

    def plot(self, *, ax: Any = None) -> Any:
        """Each person's percentiles with their intervals. Returns matplotlib axes."""
        return draw("assessment", self.table, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        yield f"Against {self._about}. Intervals are 95% ones."
        yield self.table.drop(columns=["described", "warning"])
        yield "The typical probability that the model gave each choice, and what guessing gives:"
        yield self.participants.reindex(
            columns=["participant", "choices", "predicted", "chance", "described"]
        )
        yield from (NO_DIAGNOSIS, *flagged(self.warnings))


class Tracker(Printable):
    """One participant's posterior in a running experiment. Give labels, and amounts in the file's units."""

    def __init__(
        self, record: reference.ReferenceRecord, covariates: pd.DataFrame, task: str, seed: int
    ) -> None:
        self._record, self._outline, self._seed = record, record.outlines[task], seed
        (self._prior,) = record.priors(covariates, task)
        self._cautions = [*record.warnings, *record.extrapolations(covariates.iloc[0])]
        self._live = LiveTrials(record.paradigm, record.definition.program, self._outline)
        layout, rng = Layout.of(record.paradigm), stream(seed, "track")
        self._filter = tracking.Filter(record.definition, self._prior, layout, record.scale, rng)

    def predict(self, **shown: Any) -> pd.Series:
        """The probability of each option of the next choice, given the columns that come before it."""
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
        """The candidate whose answer is expected to say most about the parameters.

        Args:
            candidates: A table or a list of dicts, with the columns that are shown before the choice.
        """
        if isinstance(candidates, pd.DataFrame):
            candidates = candidates.to_dict("records")
        offers = list(candidates) if isinstance(candidates, Iterable) else []
        forecast = self._filter.forecast(*self._live.offers(offers))
        return dict(offers[int(tracking.information(forecast).argmax())])

    def _estimates(self) -> tuple[pd.DataFrame, list[str]]:
        rng = stream(self._seed, "track", len(self._filter))
        eta, size = self._filter.posterior(rng)
        doubts = list(self._cautions)
        if len(self._filter):
            run = self._filter.runs({name: values[None] for name, values in self._filter.history.items()})
            doubts += other_schedule(self._outline, run, finished=False)
        if size < tracking.FEWEST:
            doubts.append(
                "This posterior is hard to follow, so its figures are rough. Use assess afterwards."
            )
        return assessment.estimates(self._record.definition, self._prior, eta, rng), doubts

    @property
    def parameters(self) -> pd.DataFrame:
        """The estimates and percentiles so far, as in `Assessment.table`."""
        rows, doubts = self._estimates()
        warn(doubts)
        return rows

    def plot(self, *, ax: Any = None) -> Any:
        """The percentiles so far, with their intervals. Returns matplotlib axes."""
        return draw("assessment", self.parameters, ax=ax)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        rows, doubts = self._estimates()
        return [
            f"After {count(len(self._filter), 'trial')}, against {self._record!r}.",
            rows,
            *flagged(doubts),
        ]


class ReferencePopulation(Printable):
    """A fitted population without its people's trials, to measure new people against."""

    def __init__(self, record: reference.ReferenceRecord) -> None:
        self._record = record

    def _with(self, own: pd.DataFrame, covariates: Mapping[str, Any] | None) -> pd.DataFrame:
        design = self._record.settings.design
        if not isinstance(covariates or {}, Mapping):
            raise InputError(f"covariates is a dict such as {{'age': 34}}, not {covariates!r}.")
        for name, value in (covariates or {}).items():
            if name not in (used := [*design.levels, *design.standardised]):
                raise unknown("covariate of the reference,", name, used)
            if not pd.api.types.is_scalar(value):
                raise InputError(f"Give the covariate {name!r} one value, not {value!r}.")
        return own.assign(**(covariates or {}))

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
        record, seed = self._record, settle_seed(seed)
        record.check_comparable(trials)
        runs, task = unscaled_runs(trials), self._task(task, trials.tasks[0])
        if not runs.scorable.all():
            empty = np.array(runs.participants)[~runs.scorable]
            raise InputError(f"Participants {listing(empty)} have no choice that is scored. Leave them out.")
        people = self._with(trials.covariates, covariates)
        general = [*record.warnings, *model_warnings(record.definition, trials)]
        rows, fits, whom = [], [], dict[str, list[str]]()
        with progress_bar("assess", progress) as report:
            for position, (who, prior) in enumerate(
                zip(runs.participants, record.priors(people, task), strict=True)
            ):
                run, rng = runs.take([position]), stream(seed, "assess", who)
                found = assessment.assess(record.definition, prior, run.in_model_units(record.scale), rng)
                doubts = [*found.doubts, *other_schedule(record.outlines[task], run)]
                doubts += record.extrapolations(people.iloc[position])
                for doubt in doubts:
                    whom.setdefault(doubt, []).append(who)
                caveats = {"described": found.adequacy["described"], "warning": " ".join([*doubts, *general])}
                rows.append(assessment.estimates(record.definition, prior, found.eta, rng).assign(**caveats))
                fits.append({"participant": who, **found.adequacy, **caveats})
                report(who, (position + 1) / len(runs))
        estimates = pd.concat(rows, keys=runs.participants, names=["participant"]).reset_index("participant")
        warnings = [*general, *(f"{listing(names)}: {doubt}" for doubt, names in whom.items())]
        warn(warnings)
        tables = {"parameters": estimates.reset_index(drop=True), "participants": pd.DataFrame(fits)}
        return Assessment(tables, warnings, f"{record!r} (seed {seed})")

    def track(
        self, *, covariates: Mapping[str, Any] | None = None, task: str | None = None, seed: int | None = None
    ) -> Tracker:
        """Follow one participant trial by trial.

        Args:
            covariates: Their values of those in the reference's formula.
            task: Which task of a joint fit they play.
        """
        person = self._with(pd.DataFrame(index=["(tracked)"]), covariates)
        warn(self._record.warnings)
        return Tracker(self._record, person, self._task(task), settle_seed(seed))

    def save(self, path: str | PathLike[str]) -> None:
        """Write one netCDF file for `load_reference`. It holds nobody's trials, id or covariates."""
        reference.save_reference(self._record, path)

    def _sections(self) -> Iterable[str | pd.DataFrame]:
        design = self._record.settings.design
        needed = [*design.levels, *design.standardised]
        yield f"A reference: {self._record!r}, with the scale {self._record.scale:g}."
        yield f"It depends on {listing(needed)}." if needed else ""
        yield from flagged(self._record.warnings)


def load_reference(path: str | PathLike[str]) -> ReferencePopulation:
    """Open a saved reference, or make one of a saved hierarchical fit."""
    return ReferencePopulation(reference.load_reference(path))
