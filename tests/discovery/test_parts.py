"""Every part of the library, against a plain transcription of its formula."""

from collections import defaultdict
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import bayes_dl as bdl
from bayes_dl.paradigms.gambling.rules import PARTS, SEQUENCE

# Between them, these models have every part that the published models of tests/plain.py lack.
MODELS = [
    "LINEAR-DEL-FORGETTING-TIC-STICKINESS-HABIT-LAPSE",
    "SIGN-ASYMMETRIC-TIC-FREQUENCY-SHIFT",
    "POWER-FICTIVE-TIC-NOVELTY",
    "SLU-DEL-TIC-SEQUENCE-OUTCOME",
    "LINEAR-AVERAGE-TIC-SURPRISE-CHAIN-RUNS-ROUNDS-NEIGHBOURS",
    "LINEAR-DEL-TIC-SURPRISE-LAPSE",
]
PUBLISHED = {"EU", "PU", "SPU", "DRI", "KAL", "TDC", "EXPLORATION", "PERSEVERANCE", "RECENCY"}


def utility(parts, p, gain, loss):
    x = gain - loss
    if "SLU" in parts:
        return (gain ** p["alpha"] if gain else 0) - p["lambda"] * (loss ** p["alpha"] if loss else 0)
    if "POWER" in parts:
        return np.sign(x) * abs(x) ** p["alpha"]
    return np.sign(x) if "SIGN" in parts else x


def patterns(parts, history, options):
    """Return, by pattern, which options would continue it after these choices."""
    option = np.arange(options)
    found = {}
    if "SURPRISE" in parts:
        found |= {("option", j): option == j for j in option}
    if "CHAIN" in parts and history:
        found |= {("after", history[-1], j): option == j for j in option}
    if "RUNS" in parts and history:
        length = len(list(next(groupby(reversed(history)))[1]))
        found["stay", min(length, 3)] = option == history[-1]
    if "ROUNDS" in parts:
        found["round",] = ~np.isin(option, history[-3:])
        if len(history) > 1 and history[-2] != history[-1]:
            found["back",] = option == history[-2]
    if "NEIGHBOURS" in parts and history:
        found["next door",] = abs(option - history[-1]) == 1
    return found


def plain_log_probabilities(parts, p, run, options):
    """Return ln p of each choice. A part that the model lacks has a weight or a rate of 0."""
    value, last, habit, losses, result, times, outcome = np.zeros((7, options))
    sequence = np.zeros((options, options))
    previous = None
    scores = []
    history = []
    utilities = defaultdict(list)
    strength = defaultdict(float)
    for choice, gain, loss in run:
        logit = (3 ** p["c"] - 1) * value
        logit += p.get("stick", 0) * last + p.get("betaH", 0) * habit - p.get("betaL", 0) * losses
        logit += p.get("betaS", 0) * result + p.get("betaN", 0) / np.sqrt(1 + times)
        logit += p.get("betaG", 0) * outcome
        if previous is not None:
            logit += p.get("betaT", 0) * sequence[previous]
        continued = patterns(parts, history, options)
        logit += sum(strength[name] * x for name, x in continued.items())
        probability = (1 - p.get("xi", 0)) * softmax(logit) + p.get("xi", 0) / options
        scores.append(np.log(probability[choice]))

        d = np.eye(options)[choice]
        u = utility(parts, p, gain, loss)
        if "FICTIVE" in parts:
            value += p["A"] * (np.where(d, u, -u / (options - 1)) - value)
        elif "ASYMMETRIC" in parts:
            value[choice] += p["Apos" if u > value[choice] else "Aneg"] * (u - value[choice])
        elif "AVERAGE" in parts:
            utilities[choice].append(u)
            value[choice] = np.mean(utilities[choice])
        else:
            value[choice] += p["A"] * (u - value[choice])
        value[d == 0] *= 1 - p.get("forget", 0)
        last = d
        habit += p.get("Ahabit", 0) * (d - habit)
        losses[choice] += p.get("Aloss", 0) * ((loss > gain) - losses[choice])
        result = d if gain > loss else -d
        times += d
        outcome[choice] = 1 if gain and not loss else -1
        if previous is not None:
            sequence[previous] += p.get("Aseq", 0) * (d - sequence[previous])
        for name in strength:
            # A chain fades only when its first option comes up.
            if name[0] != "after" or name in continued:
                strength[name] *= 1 - p["fade"]
        for name, x in continued.items():
            strength[name] += (
                (1 if name[0] in ("option", "after") else 2) * p["Ahabit"] * x @ (d - probability)
            )
        previous = choice
        history.append(choice)
    return np.array(scores)


def model_of(name):
    return bdl.get_model({part.lower(): part for part in name.split("-")})


def random_trials(paradigm, options, rng):
    run = [(rng.integers(options), rng.choice([0, 0.5, 1.5]), rng.choice([0, 0.5, 2])) for _ in range(60)]
    frame = pd.DataFrame(run, columns=["choice", "gain", "loss"]).assign(participant="a", trial=range(1, 61))
    return run, bdl.read(frame.assign(choice=frame["choice"] + 1), paradigm=paradigm, scale=1)


def random_values(model, rng):
    return {name: rng.uniform(0.1, 0.9) for name in model.parameters}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("paradigm", "options", "unscored"), [("gambling", 4, 1), ("bandit", 3, 0), ("reversal", 2, 0)]
)
def test_parts_follow_their_formulas(name, paradigm, options, unscored):
    rng = np.random.default_rng(1)
    run, trials = random_trials(paradigm, options, rng)
    model = model_of(name)
    p = random_values(model, rng)
    expected = plain_log_probabilities(name.split("-"), p, run, options)[unscored:].sum()
    assert model.loglik(trials, p).item() == pytest.approx(expected, abs=1e-9)


def test_every_part_is_transcribed_and_has_a_role_and_a_source():
    transcribed = {part for name in MODELS for part in name.split("-")}
    assert {part.__name__ for part in PARTS} == transcribed | PUBLISHED
    assert all(part.role and part.title and part.references for part in PARTS)


def test_states_of_every_shape_agree_on_both_engines(interpreted):
    rng = np.random.default_rng(2)
    _, trials = random_trials("bandit", 3, rng)
    model = model_of("LINEAR-DEL-TIC-SURPRISE-CHAIN-RUNS")
    p = random_values(model, rng)
    assert model.loglik(trials, p, engine="scan").item() == pytest.approx(model.loglik(trials, p).item())


def test_after_choice_must_name_a_state():
    class Misspelt(SEQUENCE):
        after_choice = ("sequense",)

    with pytest.raises(bdl.InputError, match="Did you mean 'sequence'"):
        bdl.get_model({"habit": Misspelt})


def test_a_choice_cannot_depend_on_itself():
    class Peeking(bdl.Rule):
        parameters = {"w": bdl.Parameter("weight")}

        def logit(self, p, state, trial):
            return p["w"] * (trial.deck == trial.choice)

    with pytest.raises(bdl.InputError, match=r"trial\.choice, which is not known before the choice"):
        bdl.get_model({"habit": Peeking})
