"""What the report says of richer populations: the mixture's section, and their sentences in the methods."""

from collections.abc import Iterator

import pandas as pd

from bayes_dl import plots
from bayes_dl.data.trials import on_tasks
from bayes_dl.evaluation.estimates.mixture import sentences
from bayes_dl.plots.canvas import place, split
from bayes_dl.report.blocks import Block, Bullets, Paragraph, TextTable
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.phrases import (
    DAGGER_NOTE,
    cells,
    daggers,
    fixed,
    in_group,
    interval,
    labels,
    with_error,
)
from bayes_dl.report.study import Study, like

INTRODUCTION = (
    "Each participant follows one of these models, and each model has its own population. Covariates are not "
    "used here, so the single models' evidence may differ from that under All criteria."
)


def mixture_answer(study: Study) -> list[str]:
    found = []
    for shares in split(study["mixture_shares"], "group", "task"):
        first = shares.iloc[0]
        own = {n: like(study[n], first, "task") for n in ("mixture_evidence", "mixture_population")}
        text = " ".join(sentences(own | {"mixture_shares": shares}))
        found.append(f"Mixture of models{on_tasks([first['task']])}{in_group(first)}. {text}")
    return found


def mixture_section(study: Study) -> list[Block]:
    if not (answer := mixture_answer(study)):
        return []
    caption = "Each participant's posterior probability of following each model."
    people = split(study["mixture_membership"], "group", "task")
    return [
        Paragraph(INTRODUCTION),
        Bullets("What the mixture finds", answer),
        *charts_by_group("membership", caption, plots.membership, people),
        *map(_evidence, split(study["mixture_evidence"], "group", "task")),
        *map(_population, split(study["mixture_population"], "group", "task")),
    ]


def _evidence(rows: pd.DataFrame) -> TextTable:
    columns = {
        "Model": rows["model"] + daggers(rows),
        "Log evidence (error)": cells(with_error, rows, "log_evidence", "mcse"),
        "Mixture's lead": fixed(rows["delta"], 1),
        "Lead on new participants (SE)": cells(with_error, rows, "elpd_delta", "elpd_delta_se"),
    }
    title = f"The mixture beside each model alone: {place(rows, 'group', 'task')}"
    note = f"A positive lead favours the mixture. {DAGGER_NOTE}"
    return TextTable(title, pd.DataFrame(columns), 1, note, "mixture_evidence")


def _population(rows: pd.DataFrame) -> TextTable:
    columns = labels(rows, "model", "parameter") | {
        "Median [95% interval]": cells(interval, rows, "median", "median_lower", "median_upper", decimals=3),
        "Sigma (SD)": cells(with_error, rows, "sigma", "sigma_sd", decimals=2),
    }
    title = f"The population of each model's followers: {place(rows, 'group', 'task')}"
    note = "The median is on the parameter's own scale, and sigma on the latent scale."
    return TextTable(title, pd.DataFrame(columns), 2, note, "mixture_population")


def population_methods(study: Study) -> Iterator[str]:
    if study.run.get("population") == "correlated":
        yield (
            "All of a participant's latent variables were correlated, with an LKJ(2) prior on their "
            "correlation matrix (Lewandowski, Kurowicka & Joe 2009)."
        )
    if spread := study.run.get("spread"):
        terms = spread if isinstance(spread, str) else "; ".join(f"{n} {text}" for n, text in spread.items())
        yield f"The logarithm of sigma depended on covariates ({terms}), with Normal(0, 0.5) priors."
    if len(study["mixture_shares"]):
        yield (
            "In the mixture (Piray et al. 2019), each participant followed one of "
            f"{', '.join(study['mixture_shares']['model'].unique())}, with a uniform Dirichlet prior on the "
            "shares and a separate population for each model."
        )
