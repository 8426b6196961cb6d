"""The section on parameters: people's estimates, the population, and agreement across tasks."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, Paragraph, TextTable, bullets, sentences
from bayes_dl.display.numbers import cells, fixed, interval, with_error
from bayes_dl.display.rows import failed, leading, split, titled
from bayes_dl.evaluation.estimates.distributions import POPULATION
from bayes_dl.evaluation.estimates.people import Flag, determined
from bayes_dl.evaluation.estimates.population import range_issues
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.columns import DAGGER_NOTE, daggers, labels
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.phrases import on_task

POPULATION_NOTE = (
    "The median and the quartiles of people are on the parameter's own scale. Where people pile at the ends "
    "of the range, the median describes few of them. Mu and sigma, the population's mean and SD, are on the "
    "latent scale, each with its posterior SD. * marks a mu about which the data say almost nothing. "
    f"{DAGGER_NOTE}"
)


def parameters_section(study: Study) -> list[Block]:
    blocks = [
        *bullets("At the ends of a range", range_findings(study)),
        *_estimate_charts(study),
        *_population_charts(study),
    ]
    for rows in split(study["population"], "group", "task"):
        blocks += _population_tables(study, rows)
    return [*blocks, *map(_agreement, leading(study["agreement"], "pearson", "group", "first", "second"))]


def range_findings(study: Study) -> list[Paragraph]:
    """Say where the first-ranked model's population piles at the ends of a range, or presses against one."""
    paragraphs = []
    for rows in study.of_best(study["population"]):
        first = rows.iloc[0]
        text = sentences(*(issue.text for issue in range_issues(rows)))
        if text:
            lead = f"{on_task(Scope.of(first))}, under {first['model']}."
            paragraphs.append(Paragraph(text, lead))
    return paragraphs


def _estimate_charts(study: Study) -> list[Chart]:
    parts = [
        rows for rows in study.of_best(study["parameters"]) if determined(rows)["estimate"].notna().any()
    ]
    caption = "The participants' estimates under the model that ranks first."
    if any("hierarchical" in set(rows["method"]) for rows in parts):
        caption += (
            " Hierarchical estimates are shrunk towards the population, so test effects with a formula and "
            "not on these values."
        )
    return charts_by_group(
        "parameters", caption, plots.parameters, parts, lambda rows: 2.6 * rows["parameter"].nunique()
    )


def _population_charts(study: Study) -> list[Chart]:
    caption = (
        "How people are spread on each parameter's own scale, under the model that ranks first. The line "
        "spans the middle half of them, and the dot is the median."
    )
    if study.formula:
        caption += " This is the spread that is left within groups, with every covariate at its centre."
    parts = []
    # A joint fit's rows go by labels that no ranking has, and its tasks are shown on their own.
    for rows in study.of_best(study["distributions"]):
        parts += split(rows[rows["kind"] == POPULATION], "parameter")
    return charts_by_group("population", caption, plots.population, parts, lambda rows: 5.5)


def _population_tables(study: Study, rows: pd.DataFrame) -> list[TextTable]:
    """Show the lines of the model that ranks first, with the whole table folded below them."""
    frame = _population_cells(study, rows)
    title = titled("Population parameters", rows, "group", "task")
    best = study.of_best(rows)
    if not best or sum(map(len, best)) == len(rows):
        return [TextTable(title, frame, labels=3, note=POPULATION_NOTE, file="population")]
    own = frame.loc[pd.concat(best).index]
    return [
        TextTable(f"{title}, the model that ranks first", own, labels=3, note=POPULATION_NOTE),
        TextTable(
            f"{title}, all models", frame, labels=3, note=POPULATION_NOTE, file="population", folded=True
        ),
    ]


def _population_cells(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    meanings = [study.models[row.model].parameters[row.parameter].meaning for row in rows.itertuples()]
    median = cells(interval, rows, "median", "median_lower", "median_upper", decimals=3)
    quartiles = fixed(rows["lower_quartile"], 3) + " to " + fixed(rows["upper_quartile"], 3)
    piled = rows["piled"].eq(True).map({True: ", piled", False: ""})
    uninformed = rows["flag"].eq(Flag.UNINFORMED).map({True: "*", False: ""})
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
    return pd.DataFrame(columns)


def _agreement(rows: pd.DataFrame) -> TextTable:
    columns = labels(rows, "model", "parameter") | {
        "n": rows["n_participants"].astype(str),
        "Pearson [95% interval]": cells(interval, rows, "pearson", "lower", "upper"),
        "Spearman": fixed(rows["spearman"], 2),
    }
    title = titled("Agreement across tasks", rows, "group", "first", "second", "method")
    note = (
        "Correlations of the participants' estimates on two tasks. Estimation error pulls them towards zero."
    )
    return TextTable(title, pd.DataFrame(columns), labels=2, note=note, file="agreement", folded=True)
