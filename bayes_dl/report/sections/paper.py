"""The section in the layout of Tables 3 to 6 of Ahn et al. (2008), for the paradigms that ask for it."""

import pandas as pd

from bayes_dl.display.blocks import Block, TextTable, introduced
from bayes_dl.display.numbers import cells, fixed, with_error
from bayes_dl.display.rows import like, place, split
from bayes_dl.evaluation.across_tasks.paper import paper_tables
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.modelling.citations import bibliography
from bayes_dl.report.columns import labels
from bayes_dl.report.sections.generalization import SAME_TASK
from bayes_dl.report.study import Study
from bayes_dl.report.wording.phrases import random_baseline

SOURCES = ("participants", "parameters", "generalization_summary", "simulation")


def paper_section(study: Study) -> list[Block]:
    sources = {name: _of_suitable_tasks(study, study[name]) for name in SOURCES}
    if any(table.empty for table in sources.values()):
        return []
    tables = []
    for rows in split(sources["generalization_summary"].dropna(subset="median"), "group", "method"):
        first = rows.iloc[0]
        own = {
            name: like(table[table["model"].isin(rows["model"])], first).drop(
                columns="group", errors="ignore"
            )
            for name, table in sources.items()
        }
        found = paper_tables(own, first["method"])
        where = place(rows, "group", "method")
        tables += _estimates(found["estimates"], where)
        tables += [
            _short_term(found["short_term"], where, random_baseline(study)),
            _long_term(found["long_term"], where),
        ]
    return introduced(f"These results, in the layout of: {bibliography()['ahn2008']}", tables)


def _of_suitable_tasks(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    unsuitable = [
        task for part in study.battery.parts if not part.paradigm.has_paper_tables for task in part.tasks
    ]
    return table[~table.filter(["task", "source", "target"]).isin(unsuitable).any(axis=1)]


def _estimates(estimates: pd.DataFrame, where: str) -> list[TextTable]:
    note = (
        "Mean (SD) over participants. A positive BIC against baseline favours the model over the Bernoulli "
        "baseline; it is found at each person's best-fitting values, whatever the method. One name can mean "
        "different things in different rules. Estimates that the data do not determine are left out."
    )
    headings = {"bic_vs_baseline": CRITERIA["bic_vs_baseline"].words}
    tables = []
    for task in estimates.index.unique("task"):
        rows = estimates.loc[task]
        columns = {"Model": rows.index.to_series()}
        for name in rows.columns.unique(0):
            columns[headings.get(name, name)] = cells(with_error, rows[name], "mean", "sd", decimals=2)
        title = f"Fit and estimates, as in Tables 3 and 4: {task}, {where}"
        tables.append(TextTable(title, pd.DataFrame(columns), note=note, file="paper_estimates", folded=True))
    return tables


def _short_term(summary: pd.DataFrame, where: str, baseline: str) -> TextTable:
    rows = summary.reset_index()
    columns = labels(rows, "source", "target", "model") | {
        "10th percentile": fixed(rows["p10"], 2),
        "Mean": fixed(rows["mean"], 2),
        "Median": fixed(rows["median"], 2),
        "90th percentile": fixed(rows["p90"], 2),
        "% above 0": fixed(rows["percent_positive"], 0),
    }
    title = f"Short-term predictions, as in Table 5: {where}"
    note = f"G² against {baseline}; higher is better. {SAME_TASK}"
    return TextTable(title, pd.DataFrame(columns), labels=3, note=note, file="paper_short_term", folded=True)


def _long_term(msd: pd.DataFrame, where: str) -> TextTable:
    columns = {"Model": msd.index.to_series()}
    for source, target in msd.columns:
        columns[f"{source} → {target}"] = fixed(msd[source, target], 1)
    title = f"Long-term predictions, as in Table 6: {where}"
    note = f"MSD in squared percentage points; lower is better. {SAME_TASK}"
    return TextTable(title, pd.DataFrame(columns), note=note, file="paper_long_term", folded=True)
