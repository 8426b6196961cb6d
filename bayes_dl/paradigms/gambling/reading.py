"""How files of gambling tasks are written."""

from collections.abc import Sequence

import numpy as np

from bayes_dl.authoring import (
    AMOUNT_NAMES,
    CHOICE_NAMES,
    GainsAndLosses,
    InDollars,
    InputError,
    Part,
    code_of,
    each,
    key,
    option,
    surely_net,
)

_OFFERS = {"offered", "offereddeck", "deckoffered", "played", "play", "playpass", "playorpass"}


class GamblingFiles(InDollars, GainsAndLosses):
    names = {
        "deck": f"""{CHOICE_NAMES} deckchoice deckchosen chosendeck deckselected selecteddeck deckselection
            deckpicked decknumber decknum deckname deckid card cardchoice chosencard cardselected""",
        **AMOUNT_NAMES,
    }
    prefixes = "deck|card|pile"
    count_option = "decks"

    def check_roles(self, part: Part, named: set[str]) -> None:
        offers = [name for name in part.sheet.header if key(name) in _OFFERS]
        if offers and "deck" not in named:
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
        if not paid.any():
            return
        for _, name, column in part.spare():
            passes = ~each(set(column[dealt][paid]).__contains__, column[dealt], bool)
            few = len(set(column[dealt])) < 4 and not self.naming.role_of(name)
            if few and passes.sum() >= max(5, 0.7 * (~paid).sum()):
                doubt = (
                    f"In {part.sheet.name}, one value of {name!r} always goes with no payoff, like a pass. "
                    f"If decks were offered to play or pass, give {option('paradigm', 'play_or_pass')}."
                )
                part.sheet.warn("play_or_pass", doubt)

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
