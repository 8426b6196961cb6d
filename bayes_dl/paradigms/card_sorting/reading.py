"""How files of card sorting are written."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import code_of
from bayes_dl.data.reading.conventions import CHOICE_NAMES, NO, YES, Conventions, Part
from bayes_dl.data.reading.naming import option
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError, count, listing
from bayes_dl.paradigms.card_sorting.cards import STANDARD_CARDS

_ATTRIBUTES = {"colour": "color", "form": "shape", "number": ""}


class Reading(Conventions):
    names = {**_ATTRIBUTES, "choice": f"{CHOICE_NAMES} pile", "correct": "outcome feedback accuracy acc"}
    optional = tuple(_ATTRIBUTES)
    codes = {"correct": (f"{NO} -1 incorrect", f"{YES} correct")}
    prefixes = "pile|card"
    takes_cards = True

    def complete(self, parts: Sequence[Part]) -> None:
        cards = np.tile(STANDARD_CARDS, (2, 1)) if self.cards is None else self._answers(self.cards)
        for part in parts:
            sheet, trial = part.sheet, part.values["trial"]
            absent = [role for role in _ATTRIBUTES if role not in part.roles]
            if not absent and self.cards is None:
                continue
            if not absent:
                raise InputError(f"{sheet.name} has the cards in its own columns. Leave cards (--cards) out.")
            if len(absent) < len(_ATTRIBUTES):
                raise self.no_column(sheet, absent[0], f"pile that the card matches in {absent[0]}")
            if trial.max() > len(cards):
                raise InputError(
                    f"{sheet.place(int(trial.argmax()))} is trial {trial.max()}, but there are {len(cards)} "
                    f"cards. Give all of them with {option('cards', 'FILE')}, or in the columns colour, form "
                    "and number."
                )
            part.values |= dict(zip(_ATTRIBUTES, cards[trial - 1].T.astype(float), strict=True))
            order = "the standard order" if self.cards is None else self.cards.name
            sheet.notes.append(f"The cards are those of {order}, by the number of the trial.")

    def _answers(self, sheet: Sheet) -> Array:
        """An answer sheet has a row for each attribute, as hBayesDM's does, or a column."""
        table = np.vstack([np.array(sheet.header, dtype=object), sheet.cells])
        for lines in (table, table.T):
            piles = {self.naming.role_of(line[0]): list(map(code_of, line[1:])) for line in lines}
            if all(role in piles and set(piles[role]) <= {1, 2, 3, 4} for role in _ATTRIBUTES):
                return np.array([piles[role] for role in _ATTRIBUTES]).T - 1
        raise InputError(
            f"{sheet.name} is no answer sheet. It needs rows or columns named colour, form and number, with "
            "the pile (1 to 4) that each card matches."
        )

    def doubts(self, trials: Trials) -> Iterator[str]:
        played = trials._frame.dropna(subset="choice")
        matches = played[list(_ATTRIBUTES)].eq(played["choice"], axis=0)
        impossible = ~matches.any(axis=1).where(played["correct"] == "right", ~matches.all(axis=1)).astype(
            bool
        )
        if impossible.any():
            yield (
                f"On {count(int(impossible.sum()), 'trial')}, no rule gives the feedback for that card and "
                f"pile: see {listing(played['participant'][impossible].unique())}. Check the trial numbers "
                f"and the piles, and give another order of cards with {option('cards', 'FILE')}."
            )
