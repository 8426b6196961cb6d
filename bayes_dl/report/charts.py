"""Which figures the report has, of which rows, and what their captions say."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from bayes_dl import plots
from bayes_dl.data.text import file_name
from bayes_dl.evaluation.across_tasks.generalization import SMOOTHING, with_own_parameters
from bayes_dl.evaluation.criteria.families import DECIDED, named_in
from bayes_dl.evaluation.estimates.distributions import POPULATION
from bayes_dl.evaluation.estimates.summaries import determined
from bayes_dl.modelling.behaviour import BLOCK
from bayes_dl.plots.canvas import split
from bayes_dl.report.blocks import Chart
from bayes_dl.report.study import PAIR, Study, leading, like, ranked

# In inches: what titles and axis labels take, one row of bars, and a panel of lines.
MARGINS, ROW, PANEL = 0.95, 0.17, 2.4


def charts_by_group(
    name: str,
    caption: str,
    draw: Callable[..., Any],
    parts: Sequence[pd.DataFrame],
    rows: Callable[[pd.DataFrame], float] | None = None,
) -> list[Chart]:
    """A chart per group, and none without parts. `rows` counts the rows that a part's panel needs."""
    by_file: dict[str, list[pd.DataFrame]] = {}
    for part in parts:
        group = f".{file_name(part['group'].iloc[0])}" if "group" in part else ""
        by_file.setdefault(name + group, []).append(part)
    return [
        Chart(file, caption, draw, own, MARGINS + ROW * max(3, *map(rows, own)) if rows else PANEL)
        for file, own in by_file.items()
    ]


def _models(rows: pd.DataFrame) -> int:
    return int(rows["model"].nunique())


def comparison(study: Study) -> list[Chart]:
    caption = (
        "How far each model is behind the best; shorter is better. Lines show the standard error over "
        "participants or, for a hierarchical log evidence, the Monte Carlo error."
    )
    parts = [rows for rows in study.comparisons if len(ranked(rows)) > 1]
    return charts_by_group("comparison", caption, plots.comparison, parts, _models)


def behaviour(study: Study) -> list[Chart]:
    by_block = f"by block of {BLOCK} trials, with the standard error of the mean."
    good, each = (split(study[name], "task") for name in ("behaviour_blocks", "behaviour_decks"))
    pictures = split(study["behaviour"], "group", "task")
    caption = "What people did: means over participants, with their standard errors."
    return [
        *charts_by_group("behaviour", caption, plots.behaviour, pictures),
        *charts_by_group("good_decks", f"The share of good decks {by_block}", plots.behaviour, good),
        *charts_by_group(
            "decks", f"Each deck's share {by_block} The dotted line is chance.", plots.decks, each
        ),
    ]


def families(study: Study) -> list[Chart]:
    caption = f"The support for each rule. Dark bars, from {DECIDED} up, count as decided."
    if left_out := named_in(study["families"], "left_out"):
        caption += f" The families leave out {left_out}."
    # Where the best model is in no family, bars would show the verdict that the answer withholds.
    tasks = [
        rows for rows in split(study["families"], "group", "task") if not named_in(rows, "best_left_out")
    ]
    parts = split(pd.concat(tasks), "group", "method", "task") if tasks else []
    return charts_by_group("families", caption, plots.families, parts, len)


def best_models(parts: Sequence[pd.DataFrame]) -> list[Chart]:
    caption = (
        "How many participants each model describes best. The pale part of a bar counts those for whom "
        "another model is almost as good."
    )
    return charts_by_group("best_models", caption, plots.best_models, parts, _models)


def parameters(study: Study) -> list[Chart]:
    caption = (
        "The participants' estimates under the model that ranks first. Hierarchical estimates are shrunk "
        "towards the population, so test effects with a formula and not on these values."
    )
    parts = [
        rows for rows in study.of_best(study["parameters"]) if determined(rows)["estimate"].notna().any()
    ]
    return charts_by_group(
        "parameters", caption, plots.parameters, parts, lambda rows: 2.6 * rows["parameter"].nunique()
    )


def population(study: Study) -> list[Chart]:
    caption = (
        "How people are spread on each parameter's own scale, under the model that ranks first. The line "
        "spans the middle half of them, and the dot is the median."
    )
    if study.run["formula"]:
        caption += " This is the spread that is left within groups, with every covariate at its centre."
    # A joint fit's rows go by labels that no ranking has, and its tasks are shown on their own.
    best = [rows[rows["kind"] == POPULATION] for rows in study.of_best(study["distributions"])]
    parts = [part for rows in best for part in split(rows, "parameter")]
    return charts_by_group("population", caption, plots.population, parts, lambda rows: 4)


def generalization(study: Study) -> list[Chart]:
    short_term = (
        "One step ahead: G² over participants, as the median, the quartiles (thick) and the 10th to 90th "
        "percentile (thin). Right of the dotted line is better than chance. Where source and target are the "
        "same task, this is fit and not prediction."
    )
    long_term = (
        f"Long term: observed choice shares (a running mean of {SMOOTHING} trials) against those simulated "
        "without any choice from the target, for the model with the lowest MSD in each panel."
    )
    personal = (
        "Is the prediction personal? Each person's G² from their own parameters, less that from other "
        "people's, as the median, the quartiles (thick) and the 10th to 90th percentile (thin). Right of the "
        "dotted line, knowing the person helps."
    )
    people = leading(study["generalization"], "g2", *PAIR)
    closest = (rows.loc[rows["msd"].idxmin()] for rows in leading(study["simulation"], "msd", *PAIR))
    curves = [like(study["curves"], row, *PAIR, "method", "model") for row in closest]
    return [
        *charts_by_group("generalization", short_term, plots.generalization, people, _models),
        *charts_by_group("personal", personal, plots.personal, _with_others(people), _models),
        *charts_by_group("curves", long_term, plots.curves, curves),
    ]


def carry_over(study: Study) -> list[Chart]:
    caption = (
        "What a person's choices on the source add to the G² of their target, when a joint fit has learnt "
        "from the other people how the tasks relate. Right of the dotted line, knowing the person helps."
    )
    return charts_by_group("carry_over", caption, plots.personal, split(study["carry_over"], *PAIR), _models)


def _with_others(parts: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    return [
        rows for rows in parts if "g2_others" in rows and with_own_parameters(rows)["g2_others"].notna().any()
    ]


def predictive(study: Study) -> list[Chart]:
    captions = {
        "simulated": "The model that ranks first plays the task freely.",
        "one step ahead": "The model that ranks first predicts each choice from the trials before it.",
    }
    bars = "Bars hold 95% of its runs, around their mean."
    parts = {
        suffix: [
            part
            for rows in study.of_best(study[name])
            for part in split(rows, "played", "covariate", "subgroup")
        ]
        for name, suffix in {"predictive": "", "predictive_groups": "_by_group"}.items()
    }
    return [
        chart
        for suffix, own in parts.items()
        for mode, caption in captions.items()
        for chart in charts_by_group(
            f"predictive_{mode.replace(' ', '_')}{suffix}",
            f"{caption} {bars}",
            partial(plots.prediction, mode=mode),
            [rows for rows in own if mode in set(rows["mode"])],
        )
    ]
