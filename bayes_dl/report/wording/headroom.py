"""What a table of headroom says, in words."""

from collections.abc import Iterator

import pandas as pd

from bayes_dl.display.blocks import TextTable
from bayes_dl.display.numbers import cells, number, with_error
from bayes_dl.display.rows import split
from bayes_dl.errors import count
from bayes_dl.evaluation.headroom.folds import FOLDS, NETWORKS
from bayes_dl.evaluation.headroom.measure import Finding
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.scope import Scope
from bayes_dl.report.wording.phrases import Sentence, cite


def headroom_clause(row: pd.Series) -> str:
    """Say what one row of the table shows, in a sentence that lacks its capital and its full stop."""
    model = row["model"]
    if row["finding"] == Finding.TOO_FEW:
        people = count(int(row["n_participants"]), "participant")
        return f"with {people}, a neural network cannot learn enough to show how much {model} misses"
    if row["finding"] not in (Finding.HEADROOM, Finding.NONE):
        return f"there is no score of {model} for new people to set beside a neural network's"
    reaches = (
        f"in predicting new people, {model} reaches {row['share']:.0%} (SE {row['share_se']:.1%}) of a "
        "neural network's gain over chance"
    )
    if row["finding"] == Finding.HEADROOM:
        return f"{reaches}, so it misses something that can be predicted"
    return f"{reaches}, so the network finds nothing that it clearly misses"


def headroom_clauses(study: Study) -> Iterator[tuple[Scope, str]]:
    """Give the clause of the model that predicts best, for each group and task."""
    for rows in split(study["headroom"], "group", "task"):
        yield Scope.of(rows.iloc[0]), headroom_clause(rows.iloc[0])


def headroom_methods(study: Study) -> Iterator[Sentence]:
    if len(study.valued("headroom", "network_elpd")):
        yield (
            "Each model's prediction of new participants was set beside that of a small recurrent network",
            cite("jian2025"),
            f" with the same inputs, under {FOLDS}-fold cross-validation over participants. Each fold was "
            f"predicted by the mean of {NETWORKS} networks, whose training was stopped on participants from "
            "other folds. A model's share was its gain in log score over chance, divided by the network's.",
        )


def headroom_table(rows: pd.DataFrame, title: str) -> TextTable:
    """Lay out the rows of one task."""
    percentages = rows.assign(share=100 * rows["share"], share_se=100 * rows["share_se"])
    shown = {
        "Model": rows["model"],
        "Finding": rows["finding"],
        "Log score": cells(number, rows, "elpd", decimals=1),
        "Network's": cells(number, rows, "network_elpd", decimals=1),
        "Headroom (SE)": cells(with_error, rows, "headroom", "se"),
        "Share, % (SE)": cells(with_error, percentages, "share", "share_se"),
    }
    return TextTable(title, pd.DataFrame(shown), labels=2, file="headroom")
