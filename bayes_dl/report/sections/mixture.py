"""The section on a mixture of models."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.data.trials import on_tasks
from bayes_dl.display.blocks import Block, Paragraph, TextTable, bullets, introduced, sentences
from bayes_dl.display.numbers import cells, fixed, interval, with_error
from bayes_dl.display.rows import like, split, titled
from bayes_dl.evaluation.estimates import mixture
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.columns import DAGGER_NOTE, daggers, labels
from bayes_dl.report.study import Study
from bayes_dl.report.wording.phrases import in_group

INTRODUCTION = (
    "Each participant follows one of these models, and each model has its own population. Covariates are not "
    "used here, so the single models' evidence may differ from that under All criteria."
)


def mixture_section(study: Study) -> list[Block]:
    caption = "Each participant's posterior probability of following each model."
    people = split(study["mixture_membership"], "group", "task")
    blocks = [
        *bullets("What the mixture finds", mixture_answer(study)),
        *charts_by_group("membership", caption, plots.membership, people),
        *map(_evidence, split(study["mixture_evidence"], "group", "task")),
        *map(_population, split(study["mixture_population"], "group", "task")),
    ]
    return introduced(INTRODUCTION, blocks)


def mixture_answer(study: Study) -> list[Paragraph]:
    """Say what each mixture finds."""
    paragraphs = []
    for shares in split(study["mixture_shares"], "group", "task"):
        first = shares.iloc[0]
        tables = {
            name: like(study[name], first, "task") for name in ("mixture_evidence", "mixture_population")
        }
        text = sentences(*mixture.sentences(tables | {"mixture_shares": shares}))
        lead = f"Mixture of models{on_tasks([first['task']])}{in_group(first.get('group'))}."
        paragraphs.append(Paragraph(text, lead))
    return paragraphs


def _evidence(rows: pd.DataFrame) -> TextTable:
    columns = {
        "Model": rows["model"] + daggers(rows),
        "Log evidence (Monte Carlo error)": cells(with_error, rows, "log_evidence", "mcse"),
        "Mixture's lead": fixed(rows["delta"], 1),
        "Lead on new participants (SE)": cells(with_error, rows, "elpd_delta", "elpd_delta_se"),
    }
    title = titled("The mixture beside each model alone", rows, "group", "task")
    note = f"A positive lead favours the mixture. {DAGGER_NOTE}"
    return TextTable(title, pd.DataFrame(columns), note=note, file="mixture_evidence")


def _population(rows: pd.DataFrame) -> TextTable:
    columns = labels(rows, "model", "parameter") | {
        "Median [95% interval]": cells(interval, rows, "median", "median_lower", "median_upper", decimals=3),
        "Sigma (SD)": cells(with_error, rows, "sigma", "sigma_sd", decimals=2),
    }
    title = titled("The population of each model's followers", rows, "group", "task")
    note = "The median is on the parameter's own scale, and sigma on the latent scale."
    return TextTable(title, pd.DataFrame(columns), labels=2, note=note, file="mixture_population")
