"""The section that sets the models against each other on every criterion."""

from collections.abc import Sequence

import pandas as pd

from bayes_dl.display.blocks import Block, TextTable, sentences
from bayes_dl.display.numbers import cells, number, with_error
from bayes_dl.display.rows import failed, has_monte_carlo_error, leading, ranked, split, titled
from bayes_dl.errors import joined
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.report.columns import DAGGER_NOTE, daggers, distances
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.fit import without_repeats
from bayes_dl.report.wording.phrases import capitalised

HEADINGS = ("Method", "Criterion", "Better", "Best value")


def criteria_section(study: Study) -> list[Block]:
    blocks: list[Block] = []
    for comparison in split(study["comparison"], "group", "task"):
        blocks += _criteria_table(comparison, penalised=True)
        blocks += _criteria_table(comparison, penalised=False)
    return [*blocks, *map(_sensitivity, split(study["sensitivity"], "group", "task", "method"))]


def _criteria_table(comparison: pd.DataFrame, *, penalised: bool) -> list[TextTable]:
    """Make a line for each method and criterion, and a column for each model from the best down."""
    best_first = [model for rows in leading(comparison, "value") for model in ranked(rows)["model"]]
    models = list(dict.fromkeys([*best_first, *comparison["model"]]))
    criteria = [name for name, criterion in CRITERIA.items() if criterion.penalised == penalised]
    orders = []
    lines: list[list[str]] = []
    highlighted = set()
    for of_method in reversed(split(without_repeats(comparison), "method")):
        broken = set(of_method["model"][failed(of_method)])
        for name in criteria:
            order = ranked(of_method, name)
            if order.empty:
                continue
            for model in order["model"][order["delta"] == 0]:
                highlighted.add((len(lines), len(HEADINGS) + models.index(model)))
            orders.append(order)
            lines.append(_line(order, models, broken))
    if not lines:
        return []
    frame = pd.DataFrame(lines, columns=[*HEADINGS, *models])
    note = _note(pd.concat(orders), penalised)
    if len(models) == 1:
        frame = frame.iloc[:, : len(HEADINGS)].rename(columns={"Best value": "Value"})
        note = f"The scores of {models[0]}, which has no rival here."
        highlighted = set()
    title = "Criteria" if penalised else "Fit without a penalty for complexity"
    table = TextTable(
        titled(title, comparison, "group", "task"),
        frame,
        labels=3,
        note=note,
        file="comparison",
        folded=not penalised,
        highlighted=highlighted,
        term_columns=[HEADINGS.index("Criterion")],
    )
    return [table]


def _line(order: pd.DataFrame, models: Sequence[str], broken: set[str]) -> list[str]:
    best = order.iloc[0]
    criterion = CRITERIA[best["criterion"]]
    texts = dict.fromkeys(broken, "failed")
    texts |= dict(zip(order["model"], distances(order) + daggers(order), strict=True))
    start = [best["method"], criterion.words, criterion.better, number(best["value"], criterion.decimals)]
    return start + [texts.get(model, "none") for model in models]


def _note(shown: pd.DataFrame, penalised: bool) -> str:
    criteria = [CRITERIA[name] for name in shown["criterion"].unique()]
    texts = [
        "How much worse than the best each model is, with the standard error over participants. A gap of "
        "less than two errors could be chance."
    ]
    if has_monte_carlo_error(shown).any():
        texts.append("MC marks a Monte Carlo error instead, which says nothing about other samples.")
    if any(criterion.from_maxima for criterion in criteria):
        texts.append("Criteria that use each person's best-fitting values are listed once, under mle.")
    texts.append(DAGGER_NOTE)
    if penalised:
        users: dict[str, list[str]] = {}
        for criterion in criteria:
            users.setdefault(criterion.note, []).append(criterion.words)
        texts += [
            f"{capitalised(joined(names))}: {note[:1].lower()}{note[1:]}"
            for note, names in users.items()
            if note
        ]
    return sentences(*texts)


def _sensitivity(rows: pd.DataFrame) -> TextTable:
    note = (
        "Log Bayes factors against the model that is best under the stated priors (width 1), with Monte "
        f"Carlo errors. A positive value means that the priors decide the ranking. {DAGGER_NOTE}"
    )
    texts = cells(with_error, rows, "log_bayes_factor", "log_bayes_factor_se") + daggers(rows)
    wide = rows.assign(text=texts).pivot(index="model", columns="prior_width", values="text")
    wide = wide.rename(columns="Prior width {:g}".format).rename_axis(index="Model").reset_index()
    title = titled("Prior sensitivity", rows, "group", "task", "method")
    return TextTable(title, wide.fillna(""), note=note, file="sensitivity", folded=True)
