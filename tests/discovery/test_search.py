"""`search` as a user calls it, on small simulated studies."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import bayes_dl as bdl
from bayes_dl.discovery import climbing
from bayes_dl.engine.latent import latent_of, natural
from bayes_dl.paradigms.gambling.rules import STICKINESS

LEARNER = {"A": (-0.5, 0.5), "c": (-0.6, 0.3)}
STICKY = {"utility": "LINEAR", "learning": "DEL", "choice": "TIC", "habit": "STICKINESS"}
FEW_PARTS = ["DRI", "STICKINESS", "SHIFT", "LAPSE"]
QUIET = {"seed": 1, "jobs": 1, "progress": False}
SCREEN = {"parts": FEW_PARTS, "leaders": 0, **QUIET}
OWN_RULE = """
import bayes_dl as bdl

class Repeat(bdl.Rule):
    parameters = {"again": bdl.Parameter("pull to repeat")}

    def start(self, p):
        return {"was_chosen": 0.0}

    def update(self, p, state, trial):
        return {"was_chosen": 1.0 * trial.chosen}

    def logit(self, p, state, trial):
        return state["logit"] + p["again"] * state["was_chosen"]
"""


def sticky_people(task, seed, people=30):
    population = LEARNER | {"stick": (1.5, 0.3)}
    schedule = bdl.get_task(task, n_trials=80)
    return bdl.simulate(STICKY, schedule, population=population, n_participants=people, seed=seed)


@pytest.fixture(scope="module")
def sticky():
    return sticky_people("gain_and_loss", 0)


@pytest.fixture(scope="module")
def found(sticky):
    return bdl.search(sticky, confirm=sticky_people("igt", 1, 15), **SCREEN | {"leaders": 2})


def test_it_finds_a_planted_part_and_confirms_it(found):
    assert found.model.name == "LINEAR-DEL-TIC-STICKINESS"
    part = found.parts.set_index("part").loc["STICKINESS"]
    for sample in ("", "set_aside_", "other_task_"):
        assert part[f"{sample}gain"] > 2 * part[f"{sample}se"] > 0
    assert found.parts.set_index("part").loc["DEL", "instead_of"] == "DRI"
    assert "On the 10 people set aside it does better than LINEAR-DEL-TIC" in " ".join(str(found).split())
    # LINEAR has no rival here, and so no row.
    assert len(found.plot(ax=Figure().add_subplot()).get_yticklabels()) == 3


def test_it_adds_nothing_to_a_true_simple_model():
    simple = {role: STICKY[role] for role in ("utility", "learning", "choice")}
    trials = bdl.simulate(simple, "reversal", population=LEARNER, n_participants=30, seed=0)
    assert bdl.search(trials, leaders=0, **QUIET).model.name == "LINEAR-DEL-TIC"


def test_the_screened_evidence_is_near_that_of_a_full_fit(found):
    leaders = found.table.dropna(subset="full_log_evidence")
    assert len(leaders) == 2
    errors = leaders["log_evidence"] - leaders["full_log_evidence"]
    assert errors.abs().max() < climbing.STRONG_EVIDENCE
    # The screening runs a little low for every model. Only the difference can mislead the search.
    assert np.ptp(errors) < climbing.STRONG_EVIDENCE / 2


def test_those_set_aside_are_scored_under_the_population_of_the_others(found, sticky):
    assert not set(found.set_aside) & set(found.fit.parameters["participant"])
    aside = sticky.select(participant=list(found.set_aside))
    definition = found.model._definition
    runs = definition.runs(aside)
    recovery = found.recovery
    parameters = list(definition.parameters.values())
    mu = latent_of(parameters, recovery["median"].to_numpy()[:, None, None])
    noise = np.random.default_rng(0).standard_normal((3, 20_000, len(runs)))
    theta = natural(parameters, mu + recovery["sigma"].to_numpy()[:, None, None] * noise)
    by_brute_force = np.log(np.exp(definition.scorer(runs).loglik(theta)).mean(axis=0)).mean()
    scores = found.confirmation.query("sample == 'set_aside'")["score"]
    assert scores.iloc[0] == pytest.approx(by_brute_force, abs=0.05)


@pytest.mark.slow
def test_those_set_aside_have_no_say_in_the_search(sticky):
    aside = list(sticky.participants[:8])
    frame = sticky.to_frame().drop(columns=list(sticky.covariates))
    # These people now go round the arms in turn, which is the opposite of sticking.
    in_turn = (frame["trial"] % 4 + 1).astype(str)
    changed = frame.assign(choice=frame["choice"].mask(frame["participant"].isin(aside), in_turn))
    first = bdl.search(bdl.read(frame, paradigm="bandit"), set_aside=aside, **SCREEN)
    with pytest.warns(bdl.ResultWarning, match="not clearly better"):
        second = bdl.search(bdl.read(changed, paradigm="bandit"), set_aside=aside, **SCREEN)
    pd.testing.assert_frame_equal(first.table, second.table)
    assert [issue.code for issue in second.issues if issue.is_serious] == ["winner_not_confirmed"]


def test_recovery_tells_a_parameter_that_varies_from_one_that_does_not():
    population = {"A": (-0.5, 0.0), "c": (-0.9, 0.0), "stick": (0.5, 1.0)}
    trials = bdl.simulate(STICKY, "reversal", population=population, n_participants=45, seed=0)
    recovery = bdl.search(trials, start=STICKY, **SCREEN | {"parts": []}).recovery.set_index("parameter")
    assert recovery.loc["stick", "recovery"] == "good"
    assert recovery.loc["A", "recovery"] == "poor"


def test_at_the_limit_a_better_part_takes_the_place_of_another(sticky):
    start = ["LINEAR", "DEL", "TIC", "SHIFT"]
    limited = bdl.search(sticky, start=start, max_parameters=3, **SCREEN)
    assert limited.model.name == "LINEAR-DEL-TIC-STICKINESS"
    assert not limited.table.query("parameters > 3")["within_limit"].any()


def test_the_card_gives_the_same_model_with_its_priors_and_a_rule_of_ones_own(sticky, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_RULE)
    priors = {"A": {"range": (0, 0.9), "sigma": "HalfStudentT(3)"}, "c": 0.9}
    start = bdl.get_model({"utility": "LINEAR", "learning": "DEL", "choice": "TIC"}, priors=priors)
    rule = f"{tmp_path / 'mine.py'}:Repeat"
    model = bdl.search(sticky, start=start, rules=rule, **SCREEN | {"parts": []}).model
    (tmp_path / "cards").mkdir()
    model.save(tmp_path / "cards" / "found.toml", name="mine")
    assert '"../mine.py:Repeat"' in (tmp_path / "cards" / "found.toml").read_text()
    again = bdl.get_model(tmp_path / "cards" / "found.toml")
    assert again.name == "mine"
    assert again.parameters == model.parameters
    assert list(again.parameters) == ["A", "again"]
    values = {"A": 0.3, "again": 0.7}
    expected = bdl.get_model(STICKY).loglik(sticky, {"A": 0.3, "c": 0.9, "stick": 0.7})
    np.testing.assert_allclose(again.loglik(sticky, values), expected)


def test_a_rule_without_a_file_is_named_when_the_card_is_saved(sticky, tmp_path):
    class Mine(STICKINESS):
        pass

    model = bdl.search(sticky, rules=[Mine], **SCREEN | {"parts": []}).model
    with pytest.warns(bdl.ResultWarning, match="looks for Mine in my_rules.py"):
        model.save(tmp_path / "found.toml")


@pytest.mark.slow
def test_a_published_model_is_a_start_as_it_stands():
    trials = sticky_people("igt", 0, 15)
    result = bdl.search(trials, start="vse", **SCREEN | {"parts": ["DRI", "STICKINESS"]})
    tried = list(result.table["model"])
    assert "SPU-DECAY-EXPLORATION-TIC" in tried
    assert not any("DRI" in name for name in tried)


def test_it_carries_on_from_its_folder(sticky, tmp_path, monkeypatch):
    options = SCREEN | {"leaders": 1}
    whole = bdl.search(sticky, **options)
    screened = []
    screen = climbing.screen

    def stopping(job):
        if len(screened) == 5:
            raise KeyboardInterrupt
        screened.append(job.fingerprint)
        return screen(job)

    monkeypatch.setattr(climbing, "screen", stopping)
    with pytest.raises(KeyboardInterrupt):
        bdl.search(sticky, out=tmp_path, **options)
    later = []
    monkeypatch.setattr(climbing, "screen", lambda job: later.append(job.fingerprint) or screen(job))
    resumed = bdl.search(sticky, out=tmp_path, **options | {"seed": None})
    assert later
    assert not set(later) & set(screened)
    pd.testing.assert_frame_equal(resumed.table, whole.table)
    assert bdl.get_model(tmp_path / "search_winner.toml").name == whole.model.name

    monkeypatch.setattr(climbing, "screen", None)
    monkeypatch.setattr("bayes_dl.discovery.findings.attempt", None)
    pd.testing.assert_frame_equal(bdl.search(sticky, out=tmp_path, **options).table, whole.table)
    with pytest.raises(bdl.InputError, match="holds a search of other trials"):
        bdl.search(sticky_people("gain_and_loss", 5), out=tmp_path, **options)
    with pytest.raises(bdl.InputError, match="holds a search with seed 1"):
        bdl.search(sticky, out=tmp_path, **options | {"seed": 2})


class Stubborn(STICKINESS):
    """It never takes an unlikely option, so it holds these people's choices impossible."""

    def respond(self, p, probability, trial):
        return probability * (probability > 0.2)


def test_a_model_that_cannot_be_scored_is_left_out(sticky):
    with pytest.warns(bdl.ResultWarning, match="Stubborn: The search left it out.*probability 0"):
        result = bdl.search(sticky, rules=[Stubborn], **SCREEN | {"parts": ["STICKINESS"]})
    assert result.model.name == "LINEAR-DEL-TIC-STICKINESS"


def test_parts_that_the_trials_make_the_same_are_tried_once(sticky):
    """Every net payoff here is 1, 0 or -1."""
    tried = bdl.search(sticky, **SCREEN | {"parts": ["SIGN", "STICKINESS"]}).table["model"]
    assert not tried.str.contains("SIGN").any()


class Learning(bdl.Rule):
    """It has no role, so it would be added beside the delta rule."""

    parameters = {"rate": bdl.Parameter("rate", (0, 1))}

    def start(self, p):
        return {"expectancy": 0.0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parts": ["HABBIT"]}, "Did you mean 'HABIT'"),
        ({"rules": [Learning]}, 'give it that role, as in role = "learning"'),
        ({"start": "prl_rp"}, "made of rules"),
        ({"start": "vse", "max_parameters": 4}, "has 5 parameters"),
        ({"start": ["PU", "DEL", "STICKINESS", "RECENCY"]}, "two parts in the role"),
        ({"set_aside": 1.5}, "a share from 0"),
        ({"set_aside": 0.9}, "at least 10 people"),
        ({"set_aside": 0.05}, "Only 2 participants"),
        ({"set_aside": ["nobody"]}, "Unknown participant"),
        ({"confirm": "sgt"}, "Unknown task"),
        ({"leaders": -1}, "leaders must be"),
    ],
)
def test_bad_input_is_refused(sticky, options, message):
    with pytest.raises(bdl.InputError, match=message):
        bdl.search(sticky, **QUIET | options)


def test_it_refuses_trials_that_cannot_test_or_be_searched(sticky, cohort):
    with pytest.raises(bdl.InputError, match="confirm needs another task"):
        bdl.search(sticky, confirm=sticky, **QUIET)
    with pytest.raises(bdl.InputError, match="confirm='sgt'"):
        bdl.search(cohort, **QUIET)
    with pytest.raises(bdl.InputError, match="needs a choice and its payoff"):
        bdl.search(bdl.simulate("dd_exp", "discounting", n_participants=2, seed=0), **QUIET)
    frame = sticky.to_frame()[["participant", "trial", "choice", "gain", "loss"]]
    in_points = bdl.read(frame.assign(gain=100 * frame["gain"], loss=100 * frame["loss"]), paradigm="bandit")
    with pytest.raises(bdl.InputError, match="scale=100"):
        bdl.search(in_points, **QUIET)


@pytest.mark.slow
def test_the_workers_do_not_change_the_result(sticky, tmp_path):
    from distributed import Client

    (tmp_path / "mine.py").write_text(OWN_RULE)
    options = SCREEN | {"leaders": 2, "parts": ["SHIFT"], "rules": f"{tmp_path / 'mine.py'}:Repeat"}
    here = bdl.search(sticky, **options)
    pd.testing.assert_frame_equal(bdl.search(sticky, **options | {"jobs": 2}).table, here.table)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        pd.testing.assert_frame_equal(bdl.search(sticky, scheduler=client, **options).table, here.table)


@pytest.mark.slow
def test_the_command(tmp_path):
    tasks = [bdl.get_task(name, n_trials=60) for name in ("igt", "sgt")]
    trials = bdl.simulate(STICKY, tasks, population=LEARNER | {"stick": (1.5, 0.3)}, seed=0)
    trials.to_frame().to_csv(tmp_path / "study.csv", index=False)
    flags = "--confirm sgt --parts STICKINESS,LAPSE --leaders 0 --seed 1 --jobs 1 --out found"
    command = [sys.executable, "-m", "bayes_dl", "search", "study.csv", *flags.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "On the other task it does better" in " ".join(done.stdout.split())
    assert bdl.get_model(tmp_path / "found" / "search_winner.toml").name == "LINEAR-DEL-TIC-STICKINESS"
    assert (tmp_path / "found" / "search.pdf").read_bytes().startswith(b"%PDF")
