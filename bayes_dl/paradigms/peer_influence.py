"""Peer influence (Chung et al. 2015): a safe or a risky gamble, alone or after seeing two others choose.

The picture is the share of risky choices by the chance of the high payoff, and by what the peers did.
"""

import itertools
from collections.abc import Iterator

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    YES,
    Agent,
    Expression,
    Issue,
    ListedOffers,
    Observed,
    Paradigm,
    Parameter,
    Picture,
    Task,
    Trial,
    Unscaled,
    Values,
    check_amounts,
    check_reversed,
    power,
    task_of_offers,
)

PEERS = ("alone", "safe", "split", "risky")
CHANCES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# As (safe high, safe low, risky high, risky low). The risky gamble pays more from a chance of 0.5 or 0.6.
MENUS = [(20, 18, 39, 1), (26, 24, 50, 2), (33, 25, 55, 2)]
OFFERS = [
    (peers, chance, *menu) for peers, chance, menu in itertools.product(range(len(PEERS)), CHANCES, MENUS)
]


class PeerFiles(ListedOffers, Unscaled):
    """How files of gambles under peer influence are written."""

    names = {
        "peers": "condition",
        "chance": "pgamble prob probability",
        "safe_high": "safehpayoff",
        "safe_low": "safelpayoff",
        "risky_high": "riskyhpayoff",
        "risky_low": "riskylpayoff",
        "choice": CHOICE_NAMES,
    }
    codes = {"peers": ("0 solo", "1", "2 mix mixed", "3"), "choice": (NO, YES)}
    usual_amount = 20


class PeerInfluence(Paradigm):
    conventions = PeerFiles
    model_folder = "peer_influence"

    def check(self, trials: Observed) -> Iterator[Issue]:
        yield from check_amounts(trials, PeerFiles.usual_amount)
        rows = trials.to_frame()
        if_high = rows["risky_high"] - rows["safe_high"]
        if_low = rows["risky_low"] - rows["safe_low"]
        lead = rows["chance"] * if_high + (1 - rows["chance"]) * if_low
        yield from check_reversed(trials, lead, "risky gamble", within=rows["peers"])

    def tasks(self) -> list[Task]:
        description = "three pairs of gambles at six chances, alone and after each choice of the peers"
        return [task_of_offers(PARADIGM, description, OFFERS)]


PARADIGM = PeerInfluence(
    "peer_influence",
    {
        "peers": Paradigm.shown(PEERS),
        "chance": Paradigm.shown(low=0, high=1),
        "safe_high": Paradigm.shown(amount=True, low=0),
        "safe_low": Paradigm.shown(amount=True, low=0),
        "risky_high": Paradigm.shown(amount=True, low=0),
        "risky_low": Paradigm.shown(amount=True, low=0),
        "choice": Paradigm.choice(["safe", "risky"], given="peers"),
    },
    picture=Picture(
        "Share of risky choices",
        "Chance of the high payoff",
        option="risky",
        by="chance",
        lines="peers",
        names=["alone", "both peers safe", "peers split", "both peers risky"],
    ),
)


class ConferredUtility(Agent):
    """P(risky) = logistic(tau (U_risky - U_safe + ocu s)), with U = p high^rho + (1 - p) low^rho.

    s is 1 if both peers took the risky gamble, -1 if both took the safe one, and else 0 (Chung et al. 2015).
    """

    title = "other-conferred utility"
    parameters = {
        "rho": Parameter("shape of utility", (0, 2), mu=(-0.4, 0.5), hbayesdm={"mu": (0, 1)}),
        "tau": Parameter("inverse temperature", link="log", mu=(0, 1.5), hbayesdm={"mu": (0, 1)}),
        "ocu": Parameter("utility of choosing as the peers did"),
    }

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        def worth(gamble: str) -> Expression:
            chance = trial.observe("chance")
            high = power(trial.observe(f"{gamble}_high"), p["rho"])
            low = power(trial.observe(f"{gamble}_low"), p["rho"])
            return chance * high + (1 - chance) * low

        safe = worth("safe")
        risky = worth("risky")
        peers = trial.observe("peers")
        pull = 1.0 * (peers == PEERS.index("risky")) - 1.0 * (peers == PEERS.index("safe"))
        trial.choose("choice", logits=[0, p["tau"] * (risky - safe + p["ocu"] * pull)])
        return {"value_safe": safe, "value_risky": risky, "pull": pull}
