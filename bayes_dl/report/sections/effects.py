"""The section on effects: each group's median, and the differences, slopes and correlations."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, TextTable
from bayes_dl.display.numbers import bayes_factor, cells, interval, probability
from bayes_dl.display.rows import failed, split, titled
from bayes_dl.evaluation.estimates.distributions import POPULATION
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.columns import DAGGER_NOTE, daggers
from bayes_dl.report.study import Study

LATENT = ("mean", "lower", "upper")
NATURAL = ("natural_mean", "natural_lower", "natural_upper")


def effects_section(study: Study) -> list[Block]:
    return [*_group_charts(study), *_medians(study), *_effect_charts(study), *_effect_tables(study)]


def _group_charts(study: Study) -> list[Chart]:
    caption = (
        "Each group under the model that ranks first. The shape is the posterior of the group's median, with "
        "its mean and 95% interval. Each dot is one person's estimate. Those are pulled towards their group, "
        "so judge differences by the effects and not by the dots."
    )
    parts = []
    for rows in study.of_best(study["distributions"]):
        parts += split(rows[rows["kind"] != POPULATION], "covariate", "parameter")
    return charts_by_group(
        "group_posteriors",
        caption,
        plots.group_posteriors,
        parts,
        lambda rows: 2.2 * rows["subgroup"].nunique(),
    )


def _parameter_names(study: Study, rows: pd.DataFrame) -> list[str]:
    return [study.named(row.model, row.parameter) for row in rows.itertuples()]


def _medians(study: Study) -> list[TextTable]:
    note = (
        "Each group's median on the parameter's own scale: the posterior mean, with its 95% interval. "
        "Any other covariate is held at its centre."
    )
    tables = []
    for rows in study.of_best(study.valued("effects", "mean")):
        levels = rows[rows["kind"] == "level"]
        if levels.empty:
            continue
        long = levels.assign(
            name=_parameter_names(study, levels), text=cells(interval, levels, *NATURAL, decimals=3)
        )
        wide = long.pivot(index="name", columns="term", values="text")
        wide = wide.reindex(index=long["name"].unique(), columns=long["term"].unique()).fillna("")
        title = titled("Medians by group", rows, "group", "task", "model")
        tables.append(TextTable(title, wide.reset_index(names="Parameter"), note=note, file="group_medians"))
    return tables


def _without_levels(effects: pd.DataFrame) -> pd.DataFrame:
    return effects[effects["kind"] != "level"]


def _effect_charts(study: Study) -> list[Chart]:
    caption = "Effects under the model that ranks first. A slope is per standard deviation of its covariate."
    parts = []
    for rows in study.of_best(study.valued("effects", "mean")):
        parts += split(_without_levels(rows), "kind")
    return charts_by_group("effects", caption, plots.effects, parts, lambda rows: 1.8 * len(rows))


def _effect_tables(study: Study) -> list[TextTable]:
    """Show the effects of the model that ranks first, with every model's folded below them."""
    tables = []
    for effects in split(study["effects"], "group", "task"):
        rows = _without_levels(effects)
        best = study.of_best(rows)
        if best:
            own = best[0]
            frame = _effect_cells(study, own).drop(columns="Model")
            frame["Effect"] += daggers(own)
            title = titled("Effects", own, "group", "task", "model")
            tables.append(TextTable(title, frame, labels=2, note=_note(own), file="effects"))
        if not best or rows["model"].nunique() > 1:
            every_model = TextTable(
                titled("Effects under all models", rows, "group", "task"),
                _effect_cells(study, rows),
                labels=3,
                note=_note(rows),
                file="effects_all_models",
                folded=bool(best),
                printed=False,
            )
            tables.append(every_model)
    return tables


def _effect_cells(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "Model": rows["model"] + daggers(rows),
        "Parameter": _parameter_names(study, rows),
        "Effect": rows["term"].fillna("").mask(failed(rows), "failed"),
        "Own scale": cells(interval, rows, *NATURAL, decimals=3),
        "Latent scale": cells(interval, rows, *LATENT),
        "P(> 0)": cells(probability, rows, "p_positive", decimals=3),
        "Bayes factor": cells(bayes_factor, rows, "bayes_factor"),
    }
    return pd.DataFrame(columns)


def _note(rows: pd.DataFrame) -> str:
    note = (
        "Posterior means with 95% intervals. On the parameter's own scale, a difference is one of medians. A "
        "slope is per SD of its covariate. The Bayes factor is for the whole term against no effect, so the "
        f"differences between its groups share it. {DAGGER_NOTE}"
    )
    if (rows["kind"] == "spread").any():
        note += " Under Own scale, a difference in ln sigma is the ratio of the two sigmas."
    return note
