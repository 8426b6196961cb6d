"""How files of gambling tasks are written."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_dl.data.reading.cells import code_of, each
from bayes_dl.data.reading.conventions import CHOICE_NAMES, Part
from bayes_dl.data.reading.naming import key, option
from bayes_dl.data.trials import Trials
from bayes_dl.errors import InputError
from bayes_dl.paradigms.payoff_reading import AMOUNT_NAMES, GainsAndLosses, InDollars, surely_net

_OFFERS = {"offered", "offereddeck", "deckoffered", "played", "play", "playpass", "playorpass"}


class Reading(InDollars, GainsAndLosses):
    names = {
        "deck": f"""{CHOICE_NAMES} deckchoice deckchosen chosendeck deckselected selecteddeck deckselection
            deckpicked decknumber decknum deckname deckid card cardchoice chosencard cardselected""",
        **AMOUNT_NAMES,
    }
    prefixes = "deck|card|pile"
    count_option = "decks"

    def check_roles(self, part: Part, named: set[str]) -> None:
        if "deck" not in named and (offers := [name for name in part.sheet.header if key(name) in _OFFERS]):
            raise InputError(
                f"{part.sheet.name} has a column {offers[0]!r}, as in the play-or-pass task: give "
                f"{option('paradigm', 'play_or_pass')}. If participants did choose the deck, name its column."
            )
        super().check_roles(part, named)
        self._doubt_passes(part)

    def _doubt_passes(self, part: Part) -> None:
        """A column of two values, one of which goes with every card that paid nothing, says play or pass."""
        chosen = each(code_of, part.cells("deck"), object)
        dealt = each(lambda code: code not in {"", *self.missing} and str(code)[0] != "-", chosen, bool)
        amounts = [part.cells(role)[dealt] for role in AMOUNT_NAMES if role in part.roles]
        paid = np.any([each(code_of, cells, bool) for cells in amounts], axis=0)
        for _, name, column in part.spare() if paid.any() else ():
            passes = ~each(set(column[dealt][paid]).__contains__, column[dealt], bool)
            few = len(set(column[dealt])) < 4 and not self.naming.role_of(name)
            if few and passes.sum() >= max(5, 0.7 * (~paid).sum()):
                doubt = (
                    f"In {part.sheet.name}, one value of {name!r} always goes with no payoff, like a pass. "
                    f"If decks were offered to play or pass, give {option('paradigm', 'play_or_pass')}."
                )
                part.sheet.doubt("play_or_pass", doubt)

    def complete(self, parts: Sequence[Part]) -> None:
        super().complete(parts)
        # A lone `reward` that is never negative is a gain whose loss was not found, and not a net payoff.
        alike: dict[tuple[str, ...], list[Part]] = {}
        for part in parts:
            header = part.sheet.header
            sure = "net" in part.roles and (self.naming.named("net", header) or surely_net(part.name("net")))
            if part.net_only and not sure:
                alike.setdefault(tuple(sorted(map(key, header))), []).append(part)
        for group in alike.values():
            if not any((part.values["loss"] > 0).any() for part in group):
                raise self.no_amount(group[0].sheet, "loss")

    def doubts(self, trials: Trials) -> Iterator[str]:
        for task, rows in trials._frame.dropna(subset="deck").groupby("task", sort=False):
            where = f" in {task}" if len(trials.tasks) > 1 else ""
            if not (rows["loss"] > 0).any():
                yield f"Nobody ever lost anything{where}. Check the column of losses."
            elif len(rows) >= 10 and (rows["loss"] > 0).all() and (rows["gain"] == 0).any():
                yield (
                    f"Every card loses something{where}, and only some win. Unless this is the inverted IGT, "
                    "the columns of gains and losses may be swapped."
                )
        yield from super().doubts(trials)
