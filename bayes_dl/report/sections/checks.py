"""The section that sets observed behaviour against the predictions of the model that ranks first."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, Chart, bullets
from bayes_dl.display.rows import is_within, place, split
from bayes_dl.errors import joined
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.fit import misses_of

# The issues that say why a check is missing, in whole or in part.
MISSING_CHECK_CODES = ("not_predicted", "schedule_unknown")
MODES = {
    "simulated": "The model that ranks first plays the task freely.",
    "one step ahead": "The model that ranks first predicts each response from the trials before it.",
}


def checks_section(study: Study) -> list[Block]:
    overall = _checks(study, "predictive")
    by_group = _checks(study, "predictive_groups")
    issues = [*study.warnings(about_data=False), *study.notes(about_data=False)]
    missing = [str(issue) for issue in issues if issue.code in MISSING_CHECK_CODES]
    counts = [_misses(rows) for rows in (*overall, *by_group)]
    return [
        *bullets("What could not be checked", missing),
        *bullets("How often the model that ranks first misses, where chance allows about 1 in 20", counts),
        *_charts(overall, ""),
        *_charts([rows for rows in by_group if not is_within(rows).all()], "_by_group"),
        *_charts([rows for rows in by_group if is_within(rows).all()], "_by_condition"),
    ]


def _checks(study: Study, table: str) -> list[pd.DataFrame]:
    fits = study.of_best(study.valued(table, "observed"))
    return [rows for fit in fits for rows in split(fit, "played", "covariate", "subgroup")]


def _misses(check: pd.DataFrame) -> str:
    counts = []
    for rows in split(check, "mode"):
        misses = misses_of(rows)
        counts.append(f"{misses.outside} of {misses.points} ({rows['mode'].iloc[0]})")
    where = place(check, "group", "task", "played", "model", "subgroup")
    return f"{where}: of the observed points, {joined(counts)} lie outside their 95% interval."


def _charts(checks: Sequence[pd.DataFrame], suffix: str) -> list[Chart]:
    charts = []
    for mode, caption in MODES.items():
        charts += charts_by_group(
            f"predictive_{mode.replace(' ', '_')}{suffix}",
            f"{caption} Bars hold 95% of its runs, around their mean.",
            partial(plots.prediction, mode=mode),
            [part for rows in checks for part in split(rows[rows["mode"] == mode], "measure")],
        )
    return charts
