"""The section on the support for each utility, learning and choice rule."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.display.blocks import Block, introduced
from bayes_dl.display.rows import split
from bayes_dl.errors import joined
from bayes_dl.evaluation.criteria.families import DECIDED
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.rules import rule_verdicts

INTRODUCTION = (
    "Models that share a rule form a family. Individual fits ask which rule is the most common among people; "
    "hierarchical fits ask which rule is best if everyone follows the same one."
)
TITLES = {"individual": "If people differ in their rules", "hierarchical": "If all follow the same rules"}


def families_section(study: Study) -> list[Block]:
    parts = []
    left_out = []
    for rows in split(study["families"], "group", "task"):
        verdicts = rule_verdicts(rows).values()
        # Where the best model is in no family, bars would show the verdict that the answer withholds.
        if not any(verdict.outsider for verdict in verdicts):
            parts += split(rows, "method")
            left_out += [verdict.left_out for verdict in verdicts if verdict.left_out]
    caption = f"The support for each rule. Dark bars, from {DECIDED} up, count as decided."
    if left_out:
        caption += f" The families leave out {joined(dict.fromkeys(left_out), 'or')}."
    return introduced(INTRODUCTION, charts_by_group("families", caption, plots.families, parts, len, _title))


def _title(rows: pd.DataFrame) -> str:
    return TITLES[rows["method"].iloc[0]]
