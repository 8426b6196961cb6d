"""How much better than the fitted models the same choices can be predicted."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from bayes_dl import plots
from bayes_dl.api.display import Result, Shown, flagged, table
from bayes_dl.api.evaluate import Fits, _data_warnings, _labelled
from bayes_dl.api.fits import Fit
from bayes_dl.errors import InputError, Issue
from bayes_dl.evaluation.criteria.comparison import check_comparable
from bayes_dl.evaluation.criteria.criterion import FitFigures
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.headroom import measure
from bayes_dl.evaluation.table_spec import Tables, responses_of, row_issues
from bayes_dl.inference.progress import progress_bar
from bayes_dl.inference.seeds import resolve_seed
from bayes_dl.report.wording.headroom import headroom_clause, headroom_table
from bayes_dl.report.wording.phrases import capitalised


class Headroom(Result):
    """Fits beside a recurrent network, on people whom neither has seen."""

    participants = table(measure.HEADROOM_PARTICIPANTS.name, measure.HEADROOM_PARTICIPANTS.caption)
    table = table(measure.HEADROOM.name, measure.HEADROOM.caption)

    def __init__(self, tables: Tables, issues: Iterable[Issue], seed: int) -> None:
        super().__init__(tables, issues)
        self._seed = seed

    @property
    def seed(self) -> int:
        """The seed of the folds and the networks."""
        return self._seed

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each model's share of the network's gain, with its error. Returns matplotlib axes."""
        return plots.headroom(self.table, ax=ax)

    def _sections(self) -> Iterable[Shown]:
        rows = self.table
        best = rows.iloc[0]
        yield f"{capitalised(headroom_clause(best))}."
        title = (
            f"Log scores of new people, summed. Chance scores {best['chance_elpd']:,.1f} (seed {self.seed})."
        )
        yield headroom_table(rows, title)
        if (rows["finding"] == measure.Finding.HEADROOM).any():
            yield "Headroom is a lower bound. A network with more people to learn from would lead by more."
        yield from self.notes
        yield from flagged(self.warnings)


def headroom(fits: Fits, *, seed: int | None = None, progress: bool = True) -> Headroom:
    """Set each fit beside a small recurrent network, in predicting people whom neither has seen.

    Where the network predicts better, a better model exists. It needs the `jax` extra.

    Args:
        fits: Hierarchical fits of the same choices: one, a list, or a dict by label.
        seed: For the folds and the networks. By default the first fit's.
    """
    labelled = _labelled(fits)
    rivals = {label: _rival(label, fit) for label, fit in labelled.items()}
    check_comparable({label: rival.problem for label, rival in rivals.items()})
    seed = resolve_seed(next(iter(labelled.values())).seed if seed is None else seed)
    if not measure.has_extra():
        raise InputError(measure.NEEDS_EXTRA)
    with progress_bar("headroom", progress) as report:
        tables, issues = measure.measure_headroom(rivals, seed, report)
    for label, fit in labelled.items():
        own = [*fit._record.issues, *rivals[label].score.issues]
        issues += [replace(issue, models=(label,)) for issue in own]
    return Headroom(tables, [*issues, *_data_warnings(fit.trials for fit in labelled.values())], seed)


def _rival(label: str, fit: Fit) -> measure.Rival:
    record = fit._record
    if not measure.scores_only_choices(record.problem):
        raise InputError(
            f"The network predicts choices alone, and {label!r} scores {responses_of(record.problem)}. "
            "Give a fit of a model of the choices."
        )
    criterion = CRITERIA[measure.CRITERION]
    score = criterion.compute(FitFigures(record)) if criterion.applies_to(record.problem) else None
    if score is None:
        raise InputError(
            f"Predicting a new person takes a population, and {label!r} has none. "
            'Fit it with method="hierarchical".'
        )
    return measure.Rival(record.problem, score, row_issues(record))
