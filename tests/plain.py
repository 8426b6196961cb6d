"""A second, plain implementation of every model, written from the papers' equations and sharing no code."""

import numpy as np
import pandas as pd
from scipy.special import log_softmax


def _power(amount, alpha):
    return amount**alpha if amount > 0 else 0.0


def _prospect(p, x):
    return _power(x, p["alpha"]) - p["lambda"] * _power(-x, p["alpha"])


def _composed(name, p, trials, decks):
    utility, learning, choice = name.split("-")
    expectancy, variance = np.zeros(decks), np.full(decks, p.get("v0", 0.0))
    for t, (deck, gain, loss) in enumerate(trials, 1):
        u = (1 - p["W"]) * gain - p["W"] * loss if utility == "EU" else _prospect(p, gain - loss)
        if learning == "DEL":
            expectancy[deck] += p["A"] * (u - expectancy[deck])
        elif learning == "DRI":
            expectancy *= p["A"]
            expectancy[deck] += u
        else:
            k = variance[deck] / (variance[deck] + 1)
            expectancy[deck] += k * (u - expectancy[deck])
            variance[deck] *= 1 - k
            variance += p["q"]
        yield ((t / 10) ** p["c"] if choice == "TDC" else 3 ** p["c"] - 1) * expectancy


def _vpp(p, trials, decks):
    expectancy, perseverance = np.zeros(decks), np.zeros(decks)
    for deck, gain, loss in trials:
        expectancy[deck] += p["A"] * (_prospect(p, gain - loss) - expectancy[deck])
        perseverance *= p["K"]
        perseverance[deck] += p["epP"] if gain >= loss else p["epN"]
        yield (3 ** p["c"] - 1) * (p["w"] * expectancy + (1 - p["w"]) * perseverance)


def _orl(p, trials, decks):
    expectancy, frequency, perseverance = np.zeros((3, decks))
    for deck, gain, loss in trials:
        x = gain - loss
        a, b = (p["Arew"], p["Apun"]) if x >= 0 else (p["Apun"], p["Arew"])
        own = frequency[deck] + a * (np.sign(x) - frequency[deck])
        frequency += b * (-np.sign(x) / (decks - 1) - frequency)
        frequency[deck] = own
        expectancy[deck] += a * (x - expectancy[deck])
        perseverance[deck] = 1
        perseverance /= 3 ** p["K"]
        yield expectancy + p["betaF"] * frequency + p["betaP"] * perseverance


def _vse(p, trials, decks):
    value, bonus = np.zeros(decks), np.full(decks, float(p["phi"]))
    for deck, gain, loss in trials:
        value *= p["decay"]
        value[deck] += _power(gain, p["alpha"]) - _power(loss, p["alpha"])
        bonus += p["rate"] * (p["phi"] - bonus)
        bonus[deck] = 0
        yield (3 ** p["c"] - 1) * (value + bonus)


def _vph(p, trials, decks):
    deck_numbers = np.arange(decks)
    utilities = [[] for _ in range(decks)]
    bonus = np.full(decks, float(p["phi"]))
    clean_win = np.zeros(decks)
    habit = np.zeros(decks)
    chains = np.zeros((decks, decks))
    strengths = np.zeros(6)
    history = []
    run = 0
    logits = np.zeros(decks)
    # Rows: staying after 1, 2 and more choices of a deck; going back; going round; going next door.
    patterns = np.zeros((6, decks))
    patterns[4] = 1
    for deck, gain, loss in trials:
        d = deck_numbers == deck
        step = p["Ahabit"] * (d - np.exp(log_softmax(logits)))
        habit = (1 - p["fade"]) * habit + step
        strengths = (1 - p["fade"]) * strengths + 2 * patterns @ step
        if history:
            chains[history[-1]] = (1 - p["fade"]) * chains[history[-1]] + step
        run = run + 1 if history[-1:] == [deck] else 1
        history.append(deck)
        patterns = np.zeros((6, decks))
        patterns[min(run, 3) - 1] = d
        patterns[3] = np.isin(deck_numbers, history[-2:]) & ~d
        patterns[4] = ~np.isin(deck_numbers, history[-3:])
        patterns[5] = abs(deck_numbers - deck) == 1
        utilities[deck].append(_prospect(p, gain - loss))
        bonus = np.where(d, 0, bonus + p["rate"] * (p["phi"] - bonus))
        clean_win[deck] = 1 if gain and not loss else -1
        logits = (
            np.array([np.mean(own) if own else 0.0 for own in utilities]) + bonus + p["betaG"] * clean_win
        )
        logits += d * (p["stick"] + (p["betaS"] if gain > loss else -p["betaS"]))
        logits += habit + chains[deck] + strengths @ patterns
        yield logits


def _wsls(p, trials, decks):
    for deck, gain, loss in trials:
        repeat = p["stay"] if gain >= loss else 1 - p["shift"]
        yield np.log(np.where(np.arange(decks) == deck, repeat, (1 - repeat) / (decks - 1)))


def log_probabilities(name, p, trials, decks=4):
    """(trial, deck): after each (deck, gain, loss), the log-probabilities of the next choice."""
    whole = {"vpp": _vpp, "orl": _orl, "vse": _vse, "vph": _vph, "wsls": _wsls}
    logits = whole[name](p, trials, decks) if name in whole else _composed(name, p, trials, decks)
    return np.array([log_softmax(row) for row in logits]).reshape(-1, decks)


def pointwise(name, p, trials, decks=4):
    rows = log_probabilities(name, p, trials, decks)
    return np.array([row[deck] for row, (deck, _, _) in zip(rows, trials[1:], strict=False)])


def loglik(name, p, trials, decks=4):
    return pointwise(name, p, trials, decks).sum()


def run_of(trials, participant):
    """One participant's (deck, gain, loss) in model units, without the missed trials."""
    rows = trials.to_frame().query("participant == @participant").dropna(subset="deck")
    return [(ord(r.deck) - ord("A"), r.gain / trials.scale, r.loss / trials.scale) for r in rows.itertuples()]


def frame_of(runs):
    """A tidy table of runs of (deck, gain, loss). A deck of None is a missed trial."""
    return pd.DataFrame(
        [
            (f"p{person}", t, None if deck is None else chr(ord("A") + deck), gain, loss)
            for person, run in enumerate(runs)
            for t, (deck, gain, loss) in enumerate(run, 1)
        ],
        columns=["participant", "trial", "deck", "gain", "loss"],
    )
