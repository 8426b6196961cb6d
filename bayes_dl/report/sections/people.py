"""The section on which model describes each participant best."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Paragraph, TextTable
from bayes_dl.display.numbers import cells, probability, with_error
from bayes_dl.display.rows import split, titled
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.plots.assignment import basis, model_weights
from bayes_dl.report.charts import charts_by_group, n_models
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.people import assigned_by, people_verdicts
from bayes_dl.report.wording.fit import people_sentences

CAPTION = (
    "How many participants each model describes best. The pale part of a bar counts those for whom another "
    "model is almost as good."
)


def people_section(study: Study) -> list[Block]:
    parts = assigned_by(study)
    return [
        *(Paragraph(people_sentences(verdict)) for verdict in people_verdicts(study)),
        *charts_by_group("best_models", CAPTION, plots.best_models, parts, n_models),
        *map(_selection, split(study["selection"], "group", "task")),
        *map(_assignments, parts),
    ]


def _selection(selection: pd.DataFrame) -> TextTable:
    rows = selection.sort_values("frequency", ascending=False, kind="stable")
    columns = {
        "Model": rows["model"],
        "Frequency (SD)": cells(with_error, rows, "frequency", "frequency_sd", decimals=2),
        "Exceedance": cells(probability, rows, "exceedance", decimals=3),
        "Protected exceedance": cells(probability, rows, "protected_exceedance", decimals=3),
    }
    note = (
        f"From individual evidences, with a prior count of {rows['prior_count'].iloc[0]:g} per model. "
        f"The chance that all are equally frequent is {probability(rows['omnibus_risk'].iloc[0], 3)}."
    )
    title = titled("Random-effects selection", rows, "group", "task")
    return TextTable(title, pd.DataFrame(columns), note=note, file="selection")


def _assignments(rows: pd.DataFrame) -> TextTable:
    weights = model_weights(rows)
    columns = {
        "Participant": weights.index,
        "Best model": weights.idxmax(axis=1),
        "Its probability": weights.max(axis=1).map(probability),
    }
    note = f"By {CRITERIA[basis(rows)].words}, with all models equally likely beforehand."
    title = titled("Each participant's best model", rows, "group", "task", "method")
    return TextTable(title, pd.DataFrame(columns), labels=2, note=note, folded=True, printed=False)
