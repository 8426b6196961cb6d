"""Users' own rules: what they get, and how their mistakes are reported."""

import json

import numpy as np
import plain
import pytensor.tensor as pt
import pytest
from scipy import special

import bayes_dl as bdl
from bayes_dl.data.trials import runs_of
from bayes_dl.engine.interface import bind
from bayes_dl.engine.program import Program

VALUES = {"alpha": 0.5, "lambda": 1.5, "A": 0.3, "c": 1.0}
RULE_FILE = """
import pytensor.tensor as pt
import bayes_dl as bdl

class Asymmetric(bdl.Rule):
    parameters = {"up": bdl.Parameter("rate for good news", (0, 1)), "down": bdl.Parameter("for bad", (0, 1))}

    def start(self, p):
        return {"expectancy": 0.0}

    def update(self, p, state, trial):
        error = state["utility"] - state["expectancy"]
        rate = pt.switch(error > 0, p["up"], p["down"])
        return {"expectancy": state["expectancy"] + trial.chosen * rate * error}

    def logit(self, p, state, trial):
        return state["expectancy"]
"""


@pytest.fixture(scope="module")
def trials():
    return bdl.simulate(
        "pvl_delta", bdl.get_task("igt", n_trials=40), parameters=VALUES, n_participants=3, seed=0
    )


def rule(parameters=None, **methods):
    declared = {name: bdl.Parameter(name, limits) for name, limits in (parameters or {}).items()}
    return type("Mine", (bdl.Rule,), {"parameters": declared, **methods})


def with_extra(extra):
    return bdl.get_model({"utility": "PU", "learning": "DEL", "choice": "TIC", "extra": extra})


def test_a_rule_in_a_file_runs_in_workers_and_loads_without_its_source(tmp_path, trials):
    (tmp_path / "mine.py").write_text(RULE_FILE)
    card = tmp_path / "asymmetric.toml"
    card.write_text(
        '[rules]\nutility = "pu"\nlearning = "mine.py:Asymmetric"\nchoice = "TIC"\n[parameters]\nalpha = 0.5'
    )
    values = {"lambda": 1.5, "up": 0.3, "down": 0.3, "c": 1.0}
    nested = bdl.get_model("pvl_delta").loglik(trials, VALUES)
    fits = bdl.fit_models(trials, [card, "wsls"], method="mle", jobs=2)
    fits["asymmetric"].save(tmp_path / "fit.nc")
    (tmp_path / "mine.py").unlink()
    loaded = bdl.load(tmp_path / "fit.nc")
    np.testing.assert_allclose(loaded.model.loglik(trials, values), nested)
    assert (loaded.participants["max_loglik"].to_numpy() >= nested.to_numpy()).all()


@pytest.mark.usefixtures("either_backend")
def test_softmax_can_be_replaced_by_a_lapse(trials):
    lapse = rule(
        {"lapse": (0, 1)}, respond=lambda self, p, q, trial: (1 - p["lapse"]) * q + p["lapse"] / trial.n_decks
    )
    model, theta = with_extra(lapse), np.array([*VALUES.values(), 0.2])[:, None].repeat(3, axis=1)
    expected = [
        np.log(0.8 * np.exp(plain.pointwise("PU-DEL-TIC", VALUES, plain.run_of(trials, who))) + 0.05).sum()
        for who in trials.participants
    ]
    fused, scan = (
        bind(model._definition.program, runs_of(trials), engine).gradient(theta)
        for engine in ("fused", "scan")
    )
    np.testing.assert_allclose(fused[0], expected)
    np.testing.assert_allclose(fused[1], scan[1])


EXPRESSIONS = {
    "tanh": (lambda x: pt.tanh(40 * x), lambda x: np.tanh(40 * x)),
    "sigmoid": (
        lambda x: pt.sigmoid(900 * x) + pt.sigmoid(x),
        lambda x: special.expit(900 * x) + special.expit(x),
    ),
    "softplus": (pt.softplus, lambda x: np.logaddexp(0, x)),
    "clip": (
        lambda x: pt.clip(x, -0.2, 0.3) + pt.maximum(x, 0.1) * pt.minimum(x, 0.4),
        lambda x: x.clip(-0.2, 0.3) + np.maximum(x, 0.1) * np.minimum(x, 0.4),
    ),
    "powers": (
        lambda x: x**3 + (x + 9) ** -2 + pt.sqr(x) + pt.sqrt(x + 9),
        lambda x: x**3 + (x + 9) ** -2 + x**2 + np.sqrt(x + 9),
    ),
    "logs": (lambda x: pt.log1p(abs(x)) + pt.expm1(-x), lambda x: np.log1p(abs(x)) + np.expm1(-x)),
    "erf and gamma": (
        lambda x: pt.erf(x) + pt.erfc(2 * x) + pt.gammaln(x + 9) + pt.psi(x + 9) + pt.gammainc(x + 9, 8 - x),
        lambda x: (
            special.erf(x)
            + special.erfc(2 * x)
            + special.gammaln(x + 9)
            + special.psi(x + 9)
            + special.gammainc(x + 9, 8 - x)
        ),
    ),
    "angles": (
        lambda x: (
            pt.sin(x) + pt.cos(2 * x) + pt.arctan(x) + pt.arcsinh(x) + pt.cosh(x) + pt.arctan2(x, x - 0.2)
        ),
        lambda x: (
            np.sin(x) + np.cos(2 * x) + np.arctan(x) + np.arcsinh(x) + np.cosh(x) + np.arctan2(x, x - 0.2)
        ),
    ),
    "rounding": (
        lambda x: (
            x + pt.ceil(3 * x) + pt.round(5 * x) + (7 * x).astype("int64") + (4 * x) % 1 + pt.log2(x + 9)
        ),
        lambda x: x + np.ceil(3 * x) + np.round(5 * x) + np.trunc(7 * x) + (4 * x) % 1 + np.log2(x + 9),
    ),
    "arrays within one option": (
        lambda x: pt.max([x, -2 * x, 0.1]) + pt.logaddexp(x, 0.3) + pt.stack([x, x * x]).mean(),
        lambda x: np.maximum(np.maximum(x, -2 * x), 0.1) + np.logaddexp(x, 0.3) + (x + x * x) / 2,
    ),
    "logic": (
        lambda x: x * ((x > 0.1) & ~(x >= 0.3) | (x <= -0.1)) + pt.floor(x * 7),
        lambda x: x * ((x > 0.1) & ~(x >= 0.3) | (x <= -0.1)) + np.floor(x * 7),
    ),
}


def transformed_loglik(trials, function, shift=0.013):
    """The plain log-likelihood when each expectancy goes through a function."""
    totals = []
    for who in trials.participants:
        run = plain.run_of(trials, who)
        logits = np.array(
            [function(row / 2 + shift) for row in plain._composed("PU-DEL-TIC", VALUES, run, 4)]
        )
        totals.append(
            sum(special.log_softmax(row)[deck] for row, (deck, _, _) in zip(logits, run[1:], strict=False))
        )
    return np.array(totals)


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_pytensor_functions_keep_their_meaning_in_the_kernel(trials, name):
    symbolic, numeric = EXPRESSIONS[name]
    model = with_extra(
        rule(
            {"shift": (-1, 1)}, logit=lambda self, p, state, trial: symbolic(state["logit"] / 2 + p["shift"])
        )
    )
    value, slope = bind(model._definition.program, runs_of(trials)).gradient(
        np.array([*VALUES.values(), 0.013])[:, None].repeat(3, 1)
    )
    np.testing.assert_allclose(value, transformed_loglik(trials, numeric), rtol=1e-10)
    change = transformed_loglik(trials, numeric, 0.013 + 1e-7) - transformed_loglik(
        trials, numeric, 0.013 - 1e-7
    )
    np.testing.assert_allclose(slope[-1], change / 2e-7, rtol=1e-4, atol=1e-5)


@pytest.mark.usefixtures("either_backend")
def test_a_special_function_runs_on_both_engines_and_is_saved(trials, tmp_path):
    model = with_extra(rule(logit=lambda self, p, state, trial: pt.erf(state["logit"] / 2 + 0.013)))
    bdl.fit(trials, model, method="mle", jobs=1).save(tmp_path / "fit.nc")
    for engine in ("fused", "scan"):
        found = bdl.load(tmp_path / "fit.nc").model.loglik(trials, VALUES, engine=engine)
        np.testing.assert_allclose(found, transformed_loglik(trials, special.erf))


@pytest.mark.parametrize(
    "across",
    [
        lambda x: x / (1 + pt.sum(abs(x))),
        lambda x: x - pt.max(x),
        lambda x: x - x.mean(),
        lambda x: x - x.min(),
        pt.special.softmax,
        lambda x: x - pt.logsumexp(x),
        lambda x: x * pt.argmax(x),
        lambda x: x / (1 + pt.linalg.norm(x)),
    ],
)
def test_a_rule_that_reaches_across_options_is_sent_to_agent(across):
    with pytest.raises(bdl.InputError, match=r"Mine.logit: .*Agent"):
        with_extra(rule(logit=lambda s, p, state, t: across(state["logit"])))


def test_hbayesdm_priors_leave_an_own_alpha_alone():
    own = rule({"alpha": (0, 1)}, logit=lambda s, p, state, t: p["alpha"] * state["logit"])
    mine = bdl.get_model({"utility": "EU", "learning": "DEL", "own": own}, priors="hbayesdm")
    assert mine.parameters["alpha"].range == (0, 1)
    assert bdl.get_model("pvl_delta", priors="hbayesdm").parameters["alpha"].range == (0, 2)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (rule({"spare": (0, 1)}), "'spare' has no effect on choices"),
        (rule({"b": (0, 1)}, update=lambda s, p, state, t: {"bonus": p["b"]}), "'b' has no effect"),
        (
            rule(logit=lambda s, p, state, t: state["expectency"]),
            "Mine.logit: Unknown state 'expectency'. Did you mean 'expectancy'",
        ),
        (rule(logit=lambda s, p, state, t: p["lamda"]), "Unknown parameter 'lamda'"),
        (
            rule(start=lambda s, p: {"habit": 0}, update=lambda s, p, state, t: {"habbit": 1}),
            "'habit', but no update.*habbit",
        ),
        (rule(logit=lambda s, p, state, t: state["logit"] + t.gain), "trial.gain, which is not known before"),
        (
            rule(update=lambda s, p, state, t: {"x": 1 if t.net > 0 else 0}),
            r"(?s)Mine.update raised.*pt.switch",
        ),
        (rule(update=lambda s, p, state, t: {"x": 1 if t.gain else 0}), r"(?s)Mine.update raised.*pt.switch"),
        (rule(logit=lambda s, p, state, t: 1.0 if t.deck == 0 else 0.0), r"(?s)Mine.logit raised.*pt.switch"),
        (rule(logit=lambda s, p, state, t: 1.0 * (t.deck in (0, 1))), r"(?s)Mine.logit raised.*pt.switch"),
        (rule(logit=lambda s, p, state, t: 1.0 * (t.deck == "A")), "sees labels as 0, 1"),
        (rule(update=lambda s, p, state, t: None), "must return a dict"),
        (rule({"A": (0, 1)}), "'A', as an earlier rule does"),
        (rule({"sigma": (0, 1)}), "cannot call a parameter 'sigma'"),
    ],
)
def test_mistakes_are_named_when_the_model_is_made(extra, message):
    with pytest.raises(bdl.InputError, match=message):
        with_extra(extra)


def is_first(deck):
    return deck == 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "bonus",
    [
        lambda self, t: 2.0 * is_first(t.deck),
        lambda self, t: 2.0 * (1 == t.deck + 1),  # noqa: SIM300
        lambda self, t: 2.0 - 2.0 * (t.deck != 0),
        lambda self, t: 2.0 * pt.eq(t.deck, 0) if self.kind == "a" else 0.0,
        lambda self, t: pt.as_tensor([2.0, 0, 0, 0])[t.deck],
    ],
)
def test_equality_compares_values_wherever_it_is_written(trials, bonus):
    model = with_extra(rule(kind="a", logit=lambda s, p, state, t: state["logit"] / 2 + bonus(s, t)))
    expected = transformed_loglik(trials, lambda row: row + np.array([2.0, 0, 0, 0]), shift=0)
    np.testing.assert_allclose(model.loglik(trials, VALUES), expected)
    # Outside a model, PyTensor's == is its own again.
    assert (pt.scalar() == 0) is False


def test_a_nan_is_named_before_sampling(trials):
    broken = rule(
        start=lambda s, p: {"memory": 0.0},
        update=lambda s, p, state, t: {"log_net": pt.log(t.net), "memory": t.chosen * pt.log(t.net)},
        logit=lambda s, p, state, t: state["logit"] + state["memory"],
    )
    first = 1 + next(t for t, (_, gain, loss) in enumerate(plain.run_of(trials, "sim001")) if gain <= loss)
    with pytest.raises(
        bdl.InputError, match=f"'log_net' is NaN or infinite for participant sim001 on trial {first} "
    ):
        bdl.fit(trials, with_extra(broken))


@pytest.mark.parametrize(
    "node", [["system", 0], ["constant", "import os"], ["add", 0, 999], ["parameter", "x"], ["exp", "0"]]
)
def test_a_stored_program_may_hold_only_listed_operations_and_numbers(node):
    program = bdl.get_model("orl")._definition.traced
    stored = json.loads(json.dumps(program.to_json()))
    assert Program.from_json(stored) == program
    stored["nodes"][-1] = node
    with pytest.raises(ValueError):
        Program.from_json(stored)
