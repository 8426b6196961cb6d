"""The IGT's decks, each offered equally often. A deck advances only when it is played."""

import numpy as np

from bayes_dl.modelling.task import Player, Task, shuffled
from bayes_dl.paradigms.gambling.tasks import IGT
from bayes_dl.paradigms.play_or_pass.paradigm import PARADIGM

# (deck, card)
NETS = IGT.to_frame().eval("gain - loss").to_numpy().reshape(IGT.decks, -1)


def _offers(player: Player, rng: np.random.Generator) -> None:
    everyone, drawn = np.arange(player.size), np.zeros((player.size, len(NETS)), dtype=int)
    for deck in shuffled(player, len(NETS), 20, rng):
        play = player.choose("play", deck=deck)
        player.finish(outcome=np.where(play, NETS[deck, drawn[everyone, deck] % NETS.shape[1]], 0))
        drawn[everyone, deck] += play


TASKS = (
    Task(
        "play_or_pass",
        PARADIGM,
        120,
        "the IGT's decks in fixed order, offered in shuffled sets of 20",
        _offers,
    ),
)
