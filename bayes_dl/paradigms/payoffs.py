"""What gambling, bandit and reversal share, so that the models of each run on all three."""

from dataclasses import replace

import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.modelling.paradigm import Column, Paradigm

PAYOFF = Column("outcome", amount=True, given=("choice",))


class Payoffs(Paradigm):
    """Pick one of several options, and get a gain and a loss. Models read choice, gain, loss and net."""

    def _inputs(self) -> dict[str, Column]:
        (choice,) = self._choices
        inputs = {"choice" if name == choice else name: column for name, column in self.columns.items()}
        inputs["choice"] = replace(inputs["choice"], aliases=("deck", "arm"))
        return inputs | {"net": replace(PAYOFF, aliases=("outcome", "reward"))}

    def _steps(self, rows: pd.DataFrame) -> pd.DataFrame:
        # Subtracted before scaling, so that a net of zero stays exactly zero.
        return rows.assign(choice=rows[self._choices[0]], net=rows["gain"] - rows["loss"])

    def _rows(self, steps: pd.DataFrame) -> pd.DataFrame:
        return steps.rename(columns={"choice": self._choices[0]})


def as_payoffs(net: Array) -> dict[str, Array]:
    """A signed amount as the three columns that a task gives."""
    return {"gain": net.clip(0), "loss": (-net).clip(0) + 0.0, "net": net}
