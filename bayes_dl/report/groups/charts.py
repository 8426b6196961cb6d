"""The figures on groups and effects, and their captions."""

from functools import partial

from bayes_dl import plots
from bayes_dl.evaluation.estimates.distributions import POPULATION
from bayes_dl.evaluation.estimates.robustness import AVERAGE, MODEL, PRIOR
from bayes_dl.plots.canvas import split
from bayes_dl.report.blocks import Chart
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.groups.tables import by_prior, of_best_effects
from bayes_dl.report.study import Study


def behaviour(study: Study) -> list[Chart]:
    """What the groups are tested on, and apart from it any other series, such as each option's share."""
    table, tests = study["behaviour_groups"], study["behaviour_tests"]
    if table.empty:
        return []
    caption = "Each group's mean, with its standard error. The vertical axes need not start at 0."
    tested = table["series"].isin(tests.get("series", ()))
    parts = {"behaviour_by_group": table[tested], "options_by_group": table[~tested]}
    return [
        chart
        for name, rows in parts.items()
        for chart in charts_by_group(
            name, caption, plots.behaviour_groups, split(rows, "task", "covariate", "series")
        )
    ]


def posteriors(study: Study) -> list[Chart]:
    caption = (
        "Each group under the model that ranks first. The shape is the posterior of the group's median, with "
        "its mean and 95% interval. Each dot is one person's estimate. Those are pulled towards their group, "
        "so judge differences by the effects and not by the dots."
    )
    best = [rows[rows["kind"] != POPULATION] for rows in study.of_best(study["distributions"])]
    parts = [part for rows in best for part in split(rows, "covariate", "parameter")]
    return charts_by_group(
        "group_posteriors",
        caption,
        plots.group_posteriors,
        parts,
        lambda rows: 2.2 * rows["subgroup"].nunique(),
    )


def effects(study: Study) -> list[Chart]:
    caption = "Effects under the model that ranks first. A slope is per standard deviation of its covariate."
    best = study.of_best(study.valued("effects", "mean"))
    parts = [part for rows in best for part in split(rows[rows["kind"] != "level"], "kind")]
    return charts_by_group("effects", caption, plots.effects, parts, lambda rows: 1.8 * len(rows))


def priors(study: Study) -> list[Chart]:
    caption = "Each effect, with its 95% interval, when all priors are half and twice as wide."
    parts = [part for rows in by_prior(study) for part in split(rows, "parameter")]
    draw = partial(plots.robustness, across=PRIOR)
    return charts_by_group("effects_by_prior", caption, draw, parts, lambda rows: 0.6 * len(rows) + 3)


def rivals(study: Study) -> list[Chart]:
    caption = (
        "Each effect, with its 95% interval, under every model in which the parameter means the same, and "
        "averaged over those models by their evidence."
    )
    parts = [
        part[part["variant"] != PRIOR]
        for rows in of_best_effects(study)
        for part in split(rows, "parameter", "averaged_with")
        if AVERAGE in set(part["variant"])
    ]
    draw = partial(plots.robustness, across=MODEL)
    return charts_by_group("effects_by_model", caption, draw, parts, lambda rows: 0.6 * len(rows) + 3)
