"""The tables on groups: who is in them, how they differ, and whether that depends on priors or models."""

from dataclasses import replace

import pandas as pd

from bayes_dl.data.design import level_labels
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS
from bayes_dl.evaluation.estimates.robustness import AVERAGE, MODEL, PRIOR
from bayes_dl.plots.canvas import place, split
from bayes_dl.plots.wording import probability
from bayes_dl.report.blocks import TextTable
from bayes_dl.report.phrases import DAGGER_NOTE, cells, daggers, factor, interval, joined, with_error
from bayes_dl.report.study import Study, failed

LATENT, NATURAL = ("mean", "lower", "upper"), ("natural_mean", "natural_lower", "natural_upper")


def participants(study: Study) -> list[TextTable]:
    """A paper's first table: the size of each group, and its other covariates."""
    tables, covariates = [], study.battery.covariates
    for rows in split(study["behaviour_groups"], "covariate"):
        name = rows["covariate"].iloc[0]
        groups, others = level_labels(covariates[name]), covariates.drop(columns=name)
        columns = {level: _described(others[groups == level], others) for level in rows["subgroup"].unique()}
        frame = pd.DataFrame(columns).reset_index(names="", allow_duplicates=True)
        title, note = f"Participants by {name}", "Means with their SD, and counts."
        tables.append(TextTable(title, frame, 1, note if len(frame) > 1 else "", "participants"))
    return tables


def _described(people: pd.DataFrame, everyone: pd.DataFrame) -> dict[str, str]:
    lines = {"Participants": str(len(people))}
    for name, values in everyone.items():
        own = people[name].dropna()
        if values.dtype.kind in "iuf" and values.nunique() > 2:
            lacking = f", n = {len(own)}" if len(own) < len(people) else ""
            lines[str(name)] = with_error(own.mean(), own.std(), 2) + lacking
        elif values.nunique() <= MOST_GROUPS:
            for level in sorted(set(level_labels(values.dropna()))):
                lines[f"{name}: {level}"] = str((level_labels(own) == level).sum())
    return lines


def _parameters(study: Study, rows: pd.DataFrame) -> list[str]:
    return [study.named(row.model, row.parameter) for row in rows.itertuples()]


def medians(study: Study) -> list[TextTable]:
    note = (
        "Each group's median on the parameter's own scale: the posterior mean, with its 95% interval. "
        "Any other covariate is held at its centre."
    )
    tables = []
    for rows in study.of_best(study.valued("effects", "mean")):
        if len(levels := rows[rows["kind"] == "level"]):
            texts = levels.assign(
                name=_parameters(study, levels), text=cells(interval, levels, *NATURAL, decimals=3)
            )
            wide = texts.pivot(index="name", columns="term", values="text")
            wide = wide.reindex(index=texts["name"].unique(), columns=texts["term"].unique()).fillna("")
            title = f"Medians by group: {place(rows, 'group', 'task', 'model')}"
            tables.append(TextTable(title, wide.reset_index(names="Parameter"), 1, note, "group_medians"))
    return tables


def effects(study: Study) -> list[TextTable]:
    """Those of the model that ranks first, with every model's folded below them."""
    tables = []
    for rows in split(study["effects"], "group", "task"):
        title = f"Effects: {place(rows, 'group', 'task')}"
        if best := study.of_best(rows):
            own = _effects(study, best[0][best[0]["kind"] != "level"])
            where = place(best[0], "group", "task", "model")
            marked = own.cells.drop(columns="Model").assign(Effect=own.cells["Effect"] + daggers(best[0]))
            tables.append(replace(own, title=f"Effects: {where}", cells=marked, labels=2))
        if not best or rows["model"].nunique() > 1:
            every = _effects(study, rows[rows["kind"] != "level"])
            title, folded = f"{title}, all models", bool(best)
            tables.append(
                replace(every, title=title, folded=folded, printed=False, file="effects_all_models")
            )
    return tables


def _effects(study: Study, rows: pd.DataFrame) -> TextTable:
    note = (
        "Posterior means with 95% intervals. On the parameter's own scale, a difference is one of medians. A "
        "slope is per SD of its covariate. The Bayes factor is for the whole term against no effect, so the "
        f"differences between its groups share it. {DAGGER_NOTE}"
    )
    if (rows["kind"] == "spread").any():
        note += " Under Own scale, a difference in ln sigma is the ratio of the two sigmas."
    columns = {
        "Model": rows["model"] + daggers(rows),
        "Parameter": _parameters(study, rows),
        "Effect": rows["term"].fillna("").mask(failed(rows), "failed"),
        "Own scale": cells(interval, rows, *NATURAL, decimals=3),
        "Latent scale": cells(interval, rows, *LATENT),
        "P(> 0)": cells(probability, rows, "p_positive", decimals=3),
        "Bayes factor": cells(factor, rows, "bayes_factor"),
    }
    return TextTable("", pd.DataFrame(columns), 3, note, "effects")


def of_best_effects(study: Study) -> list[pd.DataFrame]:
    """For each ranking, the rows of `robustness` on the questions that its best model asks."""
    table = study["robustness"]
    keys = [key for key in ("group", "task", "parameter", "term", "averaged_with") if key in table]
    return [table.merge(best[keys].drop_duplicates()) for best in study.of_best(table)]


def by_prior(study: Study) -> list[pd.DataFrame]:
    return [rows for rows in study.of_best(study["robustness"]) if PRIOR in set(rows["variant"])]


def priors(study: Study) -> list[TextTable]:
    note = (
        "Each effect on the parameter's own scale, with its 95% interval and Bayes factor (BF), when the "
        f"width of every prior is multiplied as shown. An interaction is on the latent scale. {DAGGER_NOTE}"
    )
    tables = []
    for rows in by_prior(study):
        sizes, factors = cells(interval, rows, *NATURAL, decimals=3), cells(factor, rows, "bayes_factor")
        texts = sizes.where(sizes != "", cells(interval, rows, *LATENT))
        texts += (", BF " + factors).where(factors != "", "") + daggers(rows)
        wide = _side_by_side(rows, texts, rows["prior_width"], sorted(set(rows["prior_width"])))
        wide.columns = [
            *wide.columns[:2],
            *map("Priors \N{MULTIPLICATION SIGN} {:g}".format, wide.columns[2:]),
        ]
        title = f"Effects under other priors: {place(rows, 'group', 'task', 'model')}"
        tables.append(TextTable(title, wide, 2, note, "effects_by_prior"))
    return tables


def rivals(study: Study) -> list[TextTable]:
    tables = []
    for rows in of_best_effects(study):
        rows = rows[rows["variant"] != PRIOR]
        if AVERAGE not in set(rows["variant"]):
            continue
        # The average is no model, so it gets a heading that no model's label is likely to be.
        under = rows["model"].where(rows["variant"] == MODEL, "Averaged over models")
        order = under.loc[rows.sort_values("variant", ascending=False, kind="stable").index].unique()
        texts = cells(interval, rows, *LATENT) + daggers(rows)
        note = (
            "Each effect on the latent scale, with its 95% interval. A model is shown only where it has a "
            "parameter of the same meaning and range. The average weights those models by their evidence: "
            f"{_weights(rows)}. {DAGGER_NOTE}"
        )
        title = f"Effects under rival models: {place(rows, 'group', 'task')}"
        tables.append(
            TextTable(title, _side_by_side(rows, texts, under, list(order)), 2, note, "effects_by_model")
        )
    return tables


def _weights(rows: pd.DataFrame) -> str:
    weighted = rows[rows["variant"] == MODEL].dropna(subset="weight")
    sets = (own.drop_duplicates("model") for own in split(weighted, "averaged_with"))
    texts = [joined(own["model"] + " " + own["weight"].map(probability)) for own in sets if len(own) > 1]
    return "; ".join(texts) or "none is available here"


def _side_by_side(
    rows: pd.DataFrame, texts: pd.Series, under: pd.Series, order: list[object]
) -> pd.DataFrame:
    """A line for each effect, and a column for each value of `under`."""
    lines = rows.assign(Parameter=rows["meaning"] + " (" + rows["parameter"] + ")", Effect=rows["term"])
    keys = ["Parameter", "Effect"]
    wide = lines.assign(text=texts, under=under).pivot(index=keys, columns="under", values="text")
    index = pd.MultiIndex.from_frame(lines[keys].drop_duplicates())
    return wide.reindex(index=index, columns=order).fillna("").reset_index(allow_duplicates=True)
