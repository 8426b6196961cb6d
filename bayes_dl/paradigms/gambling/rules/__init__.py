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
    DECAY,
    DEL,
    DRI,
    FICTIVE,
    FORGETTING,
    KAL,
    ORL,
)
from bayes_dl.paradigms.gambling.rules.utility import EU, LINEAR, POWER, PU, SIGN, SLU, SPU

# The parts that a search tries, in running order. The choice rule scales what comes before it, and the terms
# after it have weights of their own.
PARTS = (
    *(LINEAR, SIGN, POWER, EU, PU, SPU, SLU),
    *(DEL, DRI, ASYMMETRIC, FICTIVE, KAL),
    *(FORGETTING, EXPLORATION, PERSEVERANCE),
    *(TIC, TDC),
    *(STICKINESS, RECENCY, HABIT, SEQUENCE, OUTCOME, FREQUENCY, SHIFT, NOVELTY, LAPSE),
)
# Where a search starts: the plainest learner.
SIMPLEST = (LINEAR, DEL, TIC)

__all__ = [
    "ASYMMETRIC",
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
    "NOVELTY",
    "ORL",
    "OUTCOME",
    "PARTS",
    "PERSEVERANCE",
    "POWER",
    "PU",
    "RECENCY",
    "SEQUENCE",
    "SHIFT",
    "SIGN",
    "SIMPLEST",
    "SLU",
    "SPU",
    "STICKINESS",
    "TDC",
    "TIC",
    "WSLS",
]
