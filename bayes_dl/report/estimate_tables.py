"""The tables of parameters, and those in the layout of Ahn et al. (2008)."""

from dataclasses import replace

import pandas as pd

from bayes_dl.evaluation.across_tasks.paper import paper_tables
from bayes_dl.paradigms import is_default
from bayes_dl.plots.canvas import place, split
from bayes_dl.plots.wording import criterion_name
from bayes_dl.report.blocks import TextTable
from bayes_dl.report.phrases import DAGGER_NOTE, cells, daggers, fixed, interval, labels, with_error
from bayes_dl.report.study import Study, failed, leading, like


def population(study: Study) -> list[TextTable]:
    note = (
        "The median and the quartiles of people are on the parameter's own scale. Where people pile at the "
        "ends of the range, the median describes few of them. Mu and sigma, the population's mean and SD, "
        "are on the latent scale, each with its posterior SD. * marks a mu about which the data say almost "
        f"nothing. {DAGGER_NOTE}"
    )
    tables = []
    for rows in split(study["population"], "group", "task"):
        meanings = [study.models[row.model].parameters[row.parameter].meaning for row in rows.itertuples()]
        uninformed = rows["flag"].fillna("").map(lambda flag: "*" if flag else "")
        median = cells(interval, rows, "median", "median_lower", "median_upper", decimals=3)
        quartiles = fixed(rows["lower_quartile"], 3) + " to " + fixed(rows["upper_quartile"], 3)
        piled = rows["piled"].eq(True).map({True: ", piled", False: ""})
        columns = {
            "Model": rows["model"] + daggers(rows),
            "Parameter": rows["parameter"],
            "Meaning": meanings,
            "Median [95% interval]": median.mask(failed(rows), "failed"),
            "Quartiles": (quartiles + piled).mask(failed(rows), ""),
            "Mu (SD)": cells(with_error, rows, "mu", "mu_sd", decimals=2) + uninformed,
            "Sigma (SD)": cells(with_error, rows, "sigma", "sigma_sd", decimals=2),
            "R-hat": fixed(rows["rhat"], 3),
            "ESS": fixed(rows["ess"], 0),
        }
        title = f"Population parameters: {place(rows, 'group', 'task')}"
        tables += _best_first(study, rows, TextTable(title, pd.DataFrame(columns), 3, note, "population"))
    return tables


def _best_first(study: Study, rows: pd.DataFrame, table: TextTable) -> list[TextTable]:
    """The lines of the model that ranks first, with the whole table folded below them."""
    best = study.of_best(rows)
    if not best or len(best[0]) == len(rows):
        return [table]
    own = table.cells.loc[best[0].index]
    return [
        replace(table, title=f"{table.title}, the model that ranks first", cells=own, file=""),
        replace(table, title=f"{table.title}, all models", folded=True),
    ]


def agreement(study: Study) -> list[TextTable]:
    note = (
        "Correlations of the participants' estimates on two tasks. Estimation error pulls them towards zero."
    )
    tables = []
    for rows in leading(study["agreement"], "pearson", "group", "first", "second"):
        columns = labels(rows, "model", "parameter") | {
            "n": rows["n_participants"].astype(str),
            "Pearson [95% interval]": cells(interval, rows, "pearson", "lower", "upper"),
            "Spearman": fixed(rows["spearman"], 2),
        }
        title = f"Agreement across tasks: {place(rows, 'group', 'first', 'second', 'method')}"
        tables.append(TextTable(title, pd.DataFrame(columns), 2, note, "agreement", folded=True))
    return tables


def paper(study: Study) -> list[TextTable]:
    """Tables 3 to 6, for each method. They are of gambling tasks only."""
    names = ("participants", "parameters", "generalization_summary", "simulation")
    others = [task for part in study.battery.parts if not is_default(part.paradigm) for task in part.tasks]
    given = {
        name: study[name][~study[name].filter(["task", "source", "target"]).isin(others).any(axis=1)]
        for name in names
    }
    if any(table.empty for table in given.values()):
        return []
    tables = []
    for rows in split(given["generalization_summary"].dropna(subset="median"), "group", "method"):
        own = {
            name: like(table, rows.iloc[0]).drop(columns="group", errors="ignore")
            for name, table in given.items()
        }
        found, where = paper_tables(own, rows["method"].iloc[0]), place(rows, "group", "method")
        tables += [
            *_estimates(found["estimates"], where),
            _short_term(found["short_term"], where),
            _long_term(found["long_term"], where),
        ]
    return tables


def _estimates(estimates: pd.DataFrame, where: str) -> list[TextTable]:
    note = (
        "Mean (SD) over participants. A positive BIC against baseline favours the model over the Bernoulli "
        "baseline. One name can mean different things in different rules. Estimates that the data do not "
        "determine are left out."
    )
    tables = []
    for task in estimates.index.unique("task"):
        rows = estimates.loc[task]
        columns = {"Model": rows.index.to_series()} | {
            criterion_name(name) if name == "bic_vs_baseline" else name: cells(
                with_error, rows[name], "mean", "sd", decimals=2
            )
            for name in rows.columns.unique(0)
        }
        title = f"Fit and estimates, as in Tables 3 and 4: {task}, {where}"
        tables.append(TextTable(title, pd.DataFrame(columns), 1, note, "paper_estimates", folded=True))
    return tables


def _short_term(summary: pd.DataFrame, where: str) -> TextTable:
    rows = summary.reset_index()
    headings = {"p10": "10th percentile", "mean": "Mean", "median": "Median", "p90": "90th percentile"}
    columns = labels(rows, "source", "target", "model")
    columns |= {heading: fixed(rows[name], 2) for name, heading in headings.items()}
    columns["% above 0"] = fixed(rows["percent_positive"], 0)
    title, note = (
        f"Short-term predictions, as in Table 5: {where}",
        "G² against random choice; higher is better.",
    )
    return TextTable(title, pd.DataFrame(columns), 3, note, "paper_short_term", folded=True)


def _long_term(msd: pd.DataFrame, where: str) -> TextTable:
    columns = {"Model": msd.index.to_series()} | {
        " → ".join(pair): fixed(msd[pair], 1) for pair in msd.columns
    }
    title, note = (
        f"Long-term predictions, as in Table 6: {where}",
        "MSD in squared percentage points; lower is better.",
    )
    return TextTable(title, pd.DataFrame(columns), 1, note, "paper_long_term", folded=True)
