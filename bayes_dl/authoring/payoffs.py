"""Paradigms in which a choice pays a gain and a loss. The models of each run on all of them."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.naming import if_missed
from bayes_dl.errors import Issue, Severity
from bayes_dl.modelling.column import Column
from bayes_dl.modelling.paradigm import Observed, Paradigm

PAYOFF = Column("outcome", amount=True, given=("choice",))


class Payoffs(Paradigm):
    """Pick one of several options, and get a gain and a loss. Models read choice, gain, loss and net.

    The columns are one choice, under any name, and then `"gain": PAYOFF` and `"loss": PAYOFF`.
    """

    any_number_of_options = True

    def step_columns(self) -> dict[str, Column]:
        (choice,) = self.choice_columns
        steps = {"choice" if name == choice else name: column for name, column in self.columns.items()}
        steps["choice"] = replace(steps["choice"], aliases=("deck", "arm"))
        steps["net"] = replace(PAYOFF, aliases=("outcome", "reward"), difference_of=("gain", "loss"))
        return steps

    def to_steps(self, rows: pd.DataFrame) -> pd.DataFrame:
        # Subtracted before scaling, so that a net of zero stays exactly zero.
        return rows.assign(choice=rows[self.choice_columns[0]], net=rows["gain"] - rows["loss"])

    def to_rows(self, steps: pd.DataFrame) -> pd.DataFrame:
        return steps.rename(columns={"choice": self.choice_columns[0]})

    def check(self, trials: Observed) -> Iterator[Issue]:
        """A code for a missed trial passes for one more option, which pays nothing too often for chance."""
        (choice,) = self.choice_columns
        played = trials.to_frame().dropna(subset=choice)
        unpaid = (played["gain"] + played["loss"] == 0).groupby(played[choice])
        shares = unpaid.mean()
        if len(shares) <= 2:
            return
        for label in shares.index[shares == 1]:
            if shares.drop(label).mean() ** unpaid.size()[label] < 1e-6:
                text = f"The code for {self.option_word} {label} never pays or costs anything."
                yield Issue("option_never_pays", Severity.WARNING, f"{text} {if_missed('CODE')}")


def net_only_tasks(trials: Observed) -> list[str]:
    """Return the tasks whose files gave only a net payoff, so that gain and loss are its two signs."""
    return sorted(trials._net_only & set(trials.tasks))


def as_payoffs(net: Array) -> dict[str, Array]:
    """Return a signed amount as the three columns that a task gives."""
    return {"gain": net.clip(0), "loss": (-net).clip(0) + 0.0, "net": net}
