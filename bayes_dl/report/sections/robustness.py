"""The section on whether the effects hold under rival models and under other priors."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, TextTable
from bayes_dl.display.numbers import bayes_factor, cells, interval, probability
from bayes_dl.display.rows import split, titled
from bayes_dl.errors import joined
from bayes_dl.evaluation.estimates.robustness import AVERAGE, MODEL, PRIOR
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.columns import DAGGER_NOTE, daggers
from bayes_dl.report.sections.effects import LATENT, NATURAL
from bayes_dl.report.study import Study


def robustness_section(study: Study) -> list[Block]:
    by_model = _under_rivals(study)
    by_prior = [rows for rows in study.of_best(study["robustness"]) if PRIOR in set(rows["variant"])]
    return [
        *_rival_charts(by_model),
        *map(_rival_table, by_model),
        *_prior_charts(by_prior),
        *map(_prior_table, by_prior),
    ]


def _under_rivals(study: Study) -> list[pd.DataFrame]:
    """For each ranking, find every model's rows on the effects that its winner has."""
    table = study["robustness"]
    keys = [key for key in ("group", "task", "parameter", "term", "averaged_with") if key in table]
    found = []
    for best in study.of_best(table):
        rows = table.merge(best[keys].drop_duplicates())
        if AVERAGE in set(rows["variant"]):
            found.append(rows[rows["variant"] != PRIOR])
    return found


def _n_rows(part: pd.DataFrame) -> float:
    return 0.6 * len(part) + 1


def _rival_charts(by_model: Sequence[pd.DataFrame]) -> list[Chart]:
    caption = (
        "Each effect, with its 95% interval, under every model in which the parameter means the same, and "
        "averaged over those models by their evidence."
    )
    parts = [part for rows in by_model for part in split(rows, "parameter", "averaged_with")]
    shared = [part for part in parts if AVERAGE in set(part["variant"])]
    return charts_by_group(
        "effects_by_model", caption, partial(plots.robustness, across=MODEL), shared, _n_rows
    )


def _prior_charts(by_prior: Sequence[pd.DataFrame]) -> list[Chart]:
    caption = "Each effect, with its 95% interval, when all priors are half and twice as wide."
    parts = [part for rows in by_prior for part in split(rows, "parameter")]
    return charts_by_group(
        "effects_by_prior", caption, partial(plots.robustness, across=PRIOR), parts, _n_rows
    )


def _rival_table(rows: pd.DataFrame) -> TextTable:
    is_model = rows["variant"] == MODEL
    # The average is no model, so it gets a heading that no model's label is likely to be.
    average = "Averaged over models"
    headings = rows["model"].where(is_model, average)
    texts = cells(interval, rows, *LATENT) + daggers(rows)
    frame = _side_by_side(rows, texts, headings, [*rows["model"][is_model].unique(), average])
    note = (
        "Each effect on the latent scale, with its 95% interval. A model is shown only where it has a "
        "parameter of the same meaning and range. The average weights those models by their evidence: "
        f"{_weights(rows[is_model])}. {DAGGER_NOTE}"
    )
    title = titled("Effects under rival models", rows, "group", "task")
    return TextTable(title, frame, labels=2, note=note, file="effects_by_model")


def _weights(models: pd.DataFrame) -> str:
    texts = []
    for rows in split(models.dropna(subset="weight"), "averaged_with"):
        each = rows.drop_duplicates("model")
        if len(each) > 1:
            texts.append(joined(each["model"] + " " + each["weight"].map(probability)))
    return "; ".join(texts) or "none is available here"


def _prior_table(rows: pd.DataFrame) -> TextTable:
    has_own_scale = rows["natural_mean"].notna()
    sizes = cells(interval, rows, *NATURAL, decimals=3).where(has_own_scale, cells(interval, rows, *LATENT))
    factors = (", BF " + cells(bayes_factor, rows, "bayes_factor")).where(rows["bayes_factor"].notna(), "")
    headings = rows["prior_width"].map("Priors \N{MULTIPLICATION SIGN} {:g}".format)
    order = headings[rows["prior_width"].sort_values().index].unique()
    frame = _side_by_side(rows, sizes + factors + daggers(rows), headings, list(order))
    note = (
        "Each effect on the parameter's own scale, with its 95% interval and Bayes factor (BF), when the "
        f"width of every prior is multiplied as shown. An interaction is on the latent scale. {DAGGER_NOTE}"
    )
    title = titled("Effects under other priors", rows, "group", "task", "model")
    return TextTable(title, frame, labels=2, note=note, file="effects_by_prior")


def _side_by_side(
    rows: pd.DataFrame, texts: pd.Series, headings: pd.Series, order: list[str]
) -> pd.DataFrame:
    """Lay the texts out with a line for each effect, and a column for each heading."""
    keys = ["Parameter", "Effect"]
    long = rows.assign(
        Parameter=rows["meaning"] + " (" + rows["parameter"] + ")",
        Effect=rows["term"],
        text=texts,
        heading=headings,
    )
    wide = long.pivot(index=keys, columns="heading", values="text")
    lines = pd.MultiIndex.from_frame(long[keys].drop_duplicates())
    return wide.reindex(index=lines, columns=order).fillna("").reset_index(allow_duplicates=True)
