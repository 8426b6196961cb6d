"""The rules that models of gambling, bandit and reversal data are made of, each written for one option."""

from bayes_dl.paradigms.gambling.rules.choice import LAPSE, TDC, TIC
from bayes_dl.paradigms.gambling.rules.habits import (
    EXPLORATION,
    FREQUENCY,
    HABIT,
    NOVELTY,
    OUTCOME,
    PERSEVERANCE,
    RECENCY,
    SEQUENCE,
    SHIFT,
    STICKINESS,
    WSLS,
)
from bayes_dl.paradigms.gambling.rules.learning import (
    ASYMMETRIC,
    AVERAGE,
    DECAY,
    DEL,
    DRI,
    FICTIVE,
    FORGETTING,
    KAL,
    ORL,
)
from bayes_dl.paradigms.gambling.rules.patterns import CHAIN, NEIGHBOURS, ROUNDS, RUNS, SURPRISE
from bayes_dl.paradigms.gambling.rules.utility import EU, LINEAR, POWER, PU, SIGN, SLU, SPU

# The parts that a search tries, in running order. The choice rule scales what comes before it, and the terms
# after it have weights of their own.
PARTS = (
    *(LINEAR, SIGN, POWER, EU, PU, SPU, SLU),
    *(AVERAGE, DEL, DRI, ASYMMETRIC, FICTIVE, KAL),
    *(FORGETTING, EXPLORATION, PERSEVERANCE),
    *(TIC, TDC),
    *(STICKINESS, RECENCY, OUTCOME, FREQUENCY, SHIFT, NOVELTY),
    *(HABIT, SURPRISE, SEQUENCE, CHAIN, RUNS, ROUNDS, NEIGHBOURS),
    LAPSE,
)
# Where a search starts: the plainest learner.
SIMPLEST = (LINEAR, DEL, TIC)

__all__ = [
    "ASYMMETRIC",
    "AVERAGE",
    "CHAIN",
    "DECAY",
    "DEL",
    "DRI",
    "EU",
    "EXPLORATION",
    "FICTIVE",
    "FORGETTING",
    "FREQUENCY",
    "HABIT",
    "KAL",
    "LAPSE",
    "LINEAR",
    "NEIGHBOURS",
    "NOVELTY",
    "ORL",
    "OUTCOME",
    "PARTS",
    "PERSEVERANCE",
    "POWER",
    "PU",
    "RECENCY",
    "ROUNDS",
    "RUNS",
    "SEQUENCE",
    "SHIFT",
    "SIGN",
    "SIMPLEST",
    "SLU",
    "SPU",
    "STICKINESS",
    "SURPRISE",
    "TDC",
    "TIC",
    "WSLS",
]
