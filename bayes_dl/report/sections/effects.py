"""The section on effects: each group, condition and trend, and the differences, slopes and correlations."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, TextTable
from bayes_dl.display.numbers import bayes_factor, cells, interval, probability
from bayes_dl.display.rows import failed, is_within, split, titled
from bayes_dl.evaluation.estimates.distributions import (
    GROUP_ESTIMATE,
    GROUP_MEDIAN,
    PARTICIPANT,
    TREND,
    TREND_PARTICIPANT,
)
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.columns import DAGGER_NOTE, daggers
from bayes_dl.report.study import Study

LATENT = ("mean", "lower", "upper")
NATURAL = ("natural_mean", "natural_lower", "natural_upper")
MEDIANS_NOTE = (
    "Each median on the parameter's own scale: the posterior mean, with its 95% interval. Any other "
    "covariate is held at its centre."
)


def effects_section(study: Study) -> list[Block]:
    return [
        *_group_charts(study),
        *_condition_charts(study),
        *_trend_charts(study),
        *_medians(study),
        *_effect_charts(study),
        *_effect_tables(study),
    ]


def _group_charts(study: Study) -> list[Chart]:
    caption = (
        "Each group under the model that ranks first. The shape is the posterior of the group's median, with "
        "its mean and 95% interval. Each dot is one person's estimate. Those are pulled towards their group, "
        "so judge differences by the effects and not by the dots."
    )
    return _posterior_charts(study, "group_posteriors", caption, within=False)


def _condition_charts(study: Study) -> list[Chart]:
    caption = (
        "Each condition under the model that ranks first. The shape is the posterior of the population's "
        "median in it, with its mean and 95% interval. A line joins one person's estimates. The same people "
        "are in every condition, so the intervals can overlap although their difference is clear."
    )
    return _posterior_charts(study, "condition_posteriors", caption, within=True)


def _posterior_charts(study: Study, name: str, caption: str, *, within: bool) -> list[Chart]:
    parts = []
    for rows in study.of_best(study["distributions"]):
        wanted = rows["kind"].isin([GROUP_MEDIAN, GROUP_ESTIMATE, PARTICIPANT]) & rows["within"].eq(within)
        parts += split(rows[wanted], "covariate", "parameter")
    return charts_by_group(
        name,
        caption,
        plots.group_posteriors,
        parts,
        lambda rows: 2.2 * rows["subgroup"].nunique(),
    )


def _trend_charts(study: Study) -> list[Chart]:
    caption = (
        "The population's median along each numeric covariate, with its 95% interval, under the model that "
        "ranks first. Other covariates are at their centre. The line's shape is assumed by the formula. Any "
        "dots are people's estimates, which are pulled towards the line."
    )
    parts = []
    for rows in study.of_best(study["distributions"]):
        parts += split(rows[rows["kind"].isin([TREND, TREND_PARTICIPANT])], "covariate", "parameter")
    return charts_by_group("trends", caption, plots.trend, parts)


def _parameter_names(study: Study, rows: pd.DataFrame) -> list[str]:
    return [study.named(row.model, row.parameter) for row in rows.itertuples()]


def _medians(study: Study) -> list[TextTable]:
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
        by = "condition" if is_within(levels).all() else "group and condition"
        if not is_within(levels).any():
            by = "group"
        if _is_hierarchical(rows):
            title = titled(f"Medians by {by}", rows, "group", "task", "model")
            note = MEDIANS_NOTE
        else:
            title = titled(f"Means by {by}", rows, "group", "task", "method", "model")
            note = "The mean of people's estimates on the parameter's own scale, with its 95% t interval."
        tables.append(TextTable(title, wide.reset_index(names="Parameter"), note=note, file="group_medians"))
    return tables


def _is_hierarchical(effects: pd.DataFrame) -> bool:
    return bool(effects["method"].iloc[0] == "hierarchical")


def _without_levels(effects: pd.DataFrame) -> pd.DataFrame:
    return effects[effects["kind"] != "level"]


def _effect_charts(study: Study) -> list[Chart]:
    caption = "Effects under the model that ranks first. A slope is per standard deviation of its covariate."
    parts = []
    for rows in study.of_best(study.valued("effects", "mean")):
        parameters = study.models[rows["model"].iloc[0]].parameters
        meanings = rows["parameter"].map({name: parameter.meaning for name, parameter in parameters.items()})
        parts += split(_without_levels(rows.assign(meaning=meanings)), "kind")
    return charts_by_group("effects", caption, plots.effects, parts, lambda rows: 1.2 * len(rows))


def _effect_tables(study: Study) -> list[TextTable]:
    """Show the effects of the model that ranks first, with every model's folded below them."""
    tables = []
    for effects in _most_complete_first(study["effects"]):
        rows = _without_levels(effects)
        keys = ("group", "task") if _is_hierarchical(rows) else ("group", "task", "method")
        best = study.of_best(rows)
        for own in best:
            frame = _effect_cells(study, own).drop(columns="Model")
            frame["Effect"] += daggers(own)
            title = titled("Effects", own, *keys, "model")
            tables.append(TextTable(title, frame, labels=2, note=_note(own), file="effects"))
        if rows["model"].nunique() > len(best):
            every_model = TextTable(
                titled("Effects under all models", rows, *keys),
                _effect_cells(study, rows),
                labels=3,
                note=_note(rows),
                file="effects_all_models",
                folded=bool(best) or not _is_hierarchical(rows),
                printed=False,
            )
            tables.append(every_model)
    return tables


def _most_complete_first(effects: pd.DataFrame) -> list[pd.DataFrame]:
    return [rows for task in split(effects, "group", "task") for rows in reversed(split(task, "method"))]


def _effect_cells(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "Model": rows["model"] + daggers(rows),
        "Parameter": _parameter_names(study, rows),
        "Effect": rows["term"].fillna("").mask(failed(rows), "failed"),
        "Own scale": cells(interval, rows, *NATURAL, decimals=3),
        "Latent scale": cells(interval, rows, *LATENT),
    }
    if _is_hierarchical(rows):
        columns["P(> 0)"] = cells(probability, rows, "p_positive", decimals=3)
        columns["Bayes factor"] = cells(bayes_factor, rows, "bayes_factor")
    return pd.DataFrame(columns)


def _note(rows: pd.DataFrame) -> str:
    if not _is_hierarchical(rows):
        return (
            "Means of people's own estimates, with 95% t intervals. A slope is per SD of its covariate "
            f"within a run. {DAGGER_NOTE}"
        )
    note = (
        "Posterior means with 95% intervals. On the parameter's own scale, a difference is one of medians. A "
        "slope is per SD of its covariate. The Bayes factor is for the whole term against no effect, so the "
        "differences between its groups share it."
    )
    if is_within(rows).any():
        note += (
            " For a column that varies within runs, it tests the mean effect, and an SD is that within a run."
        )
    if (rows["kind"] == "spread").any():
        note += " Under Own scale, a difference in ln sigma is the ratio of the two sigmas."
    return f"{note} {DAGGER_NOTE}"
