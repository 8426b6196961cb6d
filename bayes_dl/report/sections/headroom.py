"""The section on how much the models leave unpredicted."""

from bayes_dl import plots
from bayes_dl.display.blocks import Block, introduced
from bayes_dl.display.rows import split
from bayes_dl.report.charts import charts_by_group, n_models
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.headroom import headroom_table
from bayes_dl.report.wording.phrases import on_task

INTRODUCTION = (
    "The best of some models may still be a poor one. Here each stands beside a small neural network, which "
    "learns from the other participants and has no theory. Headroom is the network's lead in predicting a "
    "new person. It is a lower bound, since a network that learnt from more people would predict better."
)
CAPTION = "Each model's gain over chance as a share of the network's, with two standard errors."


def headroom_section(study: Study) -> list[Block]:
    parts = split(study["headroom"], "group", "task")
    with_shares = [rows for rows in parts if rows["share"].notna().any()]
    charts = charts_by_group("headroom", CAPTION, plots.headroom, with_shares, n_models)
    tables = [headroom_table(rows, on_task(Scope.of(rows.iloc[0]))) for rows in parts]
    return introduced(INTRODUCTION, [*charts, *tables])
