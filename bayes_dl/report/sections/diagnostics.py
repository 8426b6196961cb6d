"""The section on how far the fits can be trusted."""

import pandas as pd

from bayes_dl.display.blocks import Block, TextTable, bullets, sentences
from bayes_dl.display.numbers import number
from bayes_dl.display.rows import failed, like, split, warned
from bayes_dl.errors import Issue
from bayes_dl.report.sections.answer import LESSER_WARNINGS_SHOWN, RANKED_APART
from bayes_dl.report.sections.checks import MISSING_CHECK_CODES
from bayes_dl.report.study import Study

FIT_KEYS = ("group", "task", "method", "model")


def diagnostics_section(study: Study) -> list[Block]:
    warnings = [*study.warnings(about_data=False), *study.warnings(about_data=True)]
    # The answer has already shown so few.
    listed = [str(issue) for issue in warnings] if len(warnings) > LESSER_WARNINGS_SHOWN else []
    return [*bullets("All warnings", listed), *_convergence(study), *_notes(study)]


def _convergence(study: Study) -> list[TextTable]:
    """Make a line for each fit that was sampled, or that has something to report."""
    keys = [key for key in FIT_KEYS if key in study["participants"]]
    lines = []
    for people in split(study["participants"], *keys):
        fit = people.iloc[0]
        if fit["method"] != "mle" or warned(people).any():
            lines.append({key.capitalize(): fit[key] for key in keys} | _figures(study, people))
    if not lines:
        return []
    note = (
        "The worst R-hat and ESS of each fit, over the group and all participants, and the Monte Carlo error "
        "of its evidence. Where these are poor enough to matter, the fit has a warning."
    )
    return [TextTable("Convergence", pd.DataFrame(lines), labels=len(keys) + 1, note=note, folded=True)]


def _figures(study: Study, people: pd.DataFrame) -> dict[str, str]:
    fit = people.iloc[0]
    state = "warning" if warned(people).any() else "no warning"
    criteria = like(study["comparison"], fit, "task", "method", "model")
    evidence = criteria[criteria["criterion"] == "log_evidence"]
    mixing = pd.concat([people, _population_of(study, fit)]).reindex(columns=["rhat", "ess"])
    return {
        "State": "failed" if failed(people).all() else state,
        "Highest R-hat": number(mixing["rhat"].max(), 3),
        "Lowest ESS": number(mixing["ess"].min(), 0),
        "MC error of log evidence": number(evidence["mcse"].max(), 2),
    }


def _population_of(study: Study, fit: pd.Series) -> pd.DataFrame | None:
    if fit["method"] != "hierarchical" or study["population"].empty:
        return None
    rows = like(study["population"], fit, "model")
    return rows[rows["fit_task"] == fit["task"]]


def _notes(study: Study) -> list[TextTable]:
    texts_by_fit: dict[str, list[str]] = {}
    for issue in study.notes(about_data=False):
        if issue.code not in (*MISSING_CHECK_CODES, RANKED_APART):
            texts_by_fit.setdefault(_fit_of(issue), []).append(issue.text)
    if not texts_by_fit:
        return []
    lines = [(fit, sentences(*texts)) for fit, texts in sorted(texts_by_fit.items())]
    frame = pd.DataFrame(lines, columns=["Fit", "Note"])
    return [TextTable("Estimates to interpret with care", frame, labels=2, folded=True)]


def _fit_of(issue: Issue) -> str:
    return ", ".join(part for part in (issue.group, issue.task, issue.method, *issue.models) if part)
