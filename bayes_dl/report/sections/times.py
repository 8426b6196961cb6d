"""The section on response times: as observed, and against the predictions of the model that ranks first."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart
from bayes_dl.display.rows import by_condition_if_any, split
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.study import Study

DISTRIBUTIONS = "The area under each distribution is that kind's share of the responses."
QUANTILES = (
    "Each column of points is one kind of response in one condition: its share of the responses, and the "
    "quantiles of its times, as means over people."
)
STRAY_RESPONSES = (
    "With no deadline given, a model's stray responses can be far slower than any real one, which stretches "
    "its slowest errors. To prevent that, read the file with its deadline, or fix the parameter longest."
)
PLAYS = {"simulated": "plays the task freely", "one step ahead": "predicts each trial from those before it"}


def times_section(study: Study) -> list[Block]:
    """Show the predictions, which have the observed times beside them, or else the observed times alone."""
    bins = _of_best(study, "time_bins")
    quantiles = _of_best(study, "times")
    if not bins:
        return [*_observed(study)]
    # Where a model does not learn, the two modes are the same check. Playing freely is the harder one.
    mode = next(mode for mode in PLAYS if all(mode in set(rows["mode"]) for rows in bins))
    start = f"Observed times, and those of the model that ranks first when it {PLAYS[mode]}."
    lines = "Upright lines hold 95% of its runs."
    return [
        *charts_by_group(
            "time_distributions",
            f"{start} {DISTRIBUTIONS} {lines}",
            partial(plots.time_distributions, mode=mode),
            _each_condition(bins),
        ),
        *charts_by_group(
            "quantile_probability",
            f"{start} {QUANTILES} {lines} They may run off the top. {_on_stray_responses(study)}".strip(),
            partial(plots.quantile_probability, mode=mode),
            _each_covariate(quantiles),
        ),
    ]


def _on_stray_responses(study: Study) -> str:
    columns = [column for part in study.battery.parts for column in part.paradigm.columns.values()]
    if any(column.deadline is not None for column in columns):
        return ""
    return STRAY_RESPONSES


def _of_best(study: Study, table: str) -> list[pd.DataFrame]:
    return [part for rows in study.of_best(study.valued(table, "series")) for part in split(rows, "played")]


def _observed(study: Study) -> list[Chart]:
    bins = _each_condition(split(study["behaviour_time_bins"], "task"))
    quantiles = _each_covariate(split(study["behaviour_times"], "task"))
    return [
        *charts_by_group(
            "time_distributions", f"Observed times. {DISTRIBUTIONS}", plots.time_distributions, bins
        ),
        *charts_by_group(
            "quantile_probability", f"Observed times. {QUANTILES}", plots.quantile_probability, quantiles
        ),
    ]


def _each_condition(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    return [part for rows in tables for part in split(rows, "covariate", "subgroup")]


def _each_covariate(tables: Sequence[pd.DataFrame]) -> list[pd.DataFrame]:
    return [part for rows in tables for part in split(by_condition_if_any(rows), "covariate")]
