"""The rules that the gambling models are made of, each written for one deck."""

from bayes_dl.paradigms.gambling.rules.choice import TDC, TIC
from bayes_dl.paradigms.gambling.rules.habits import EXPLORATION, PERSEVERANCE, RECENCY, WSLS
from bayes_dl.paradigms.gambling.rules.learning import DECAY, DEL, DRI, KAL, ORL
from bayes_dl.paradigms.gambling.rules.utility import EU, PU, SPU

__all__ = [
    "DECAY",
    "DEL",
    "DRI",
    "EU",
    "EXPLORATION",
    "KAL",
    "ORL",
    "PERSEVERANCE",
    "PU",
    "RECENCY",
    "SPU",
    "TDC",
    "TIC",
    "WSLS",
]
