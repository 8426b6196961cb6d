"""A user's paradigm reaches all that a built-in one has, by the same names."""

import ast
import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import bayes_dl as bdl
from bayes_dl import authoring, paradigms
from bayes_dl.authoring import UnknownSchedule, shuffled
from bayes_dl.paradigms import go_no_go, paradigm_from_json, paradigm_names


def sources_of(name):
    place = Path(paradigms.__file__).parent / name
    return list(place.rglob("*.py")) if place.is_dir() else [place.with_suffix(".py")]


@pytest.mark.parametrize("name", paradigm_names())
def test_a_built_in_paradigm_uses_only_what_a_user_can(name):
    public_paradigms = tuple(f"bayes_dl.paradigms.{other}" for other in paradigm_names())
    for path in sources_of(name):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            where = f"{path.name}, line {getattr(node, 'lineno', 0)}"
            if isinstance(node, ast.Import):
                assert not any(alias.name.startswith("bayes_dl") for alias in node.names), where
            elif isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith("bayes_dl")):
                names = {alias.name for alias in node.names}
                if node.module == "bayes_dl.authoring":
                    assert names <= set(authoring.__all__), where
                else:
                    assert str(node.module).startswith(public_paradigms), where
                    assert not any(imported.startswith("_") for imported in names), where
            elif isinstance(node, ast.Attribute) and node.attr.startswith("_") and node.attr[1] != "_":
                assert ast.unparse(node.value) == "self" or node.attr == "_asdict", where


def test_the_reference_page_names_all_that_authors_can_use():
    page = (Path(__file__).parents[2] / "docs/reference/paradigms/authoring.md").read_text("utf-8")
    assert [name for name in authoring.__all__ if f"`{name}`" not in page] == []


def test_reading_needs_no_pytensor():
    code = (
        "import sys, pandas, bayes_dl\n"
        "bayes_dl.read(pandas.DataFrame({'id': 'a', 'choice': [1, 2], 'net': [1, -1]}), paradigm='bandit')\n"
        "sys.exit('pytensor' in sys.modules)"
    )
    subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


class MyGoNoGo(bdl.Paradigm):
    def check(self, trials):
        rows = trials.to_frame()
        if (rows.loc[rows["cue"].isin(["1", "2"]), "outcome"] < 0).any():
            yield bdl.Issue("cue_order", "error", "Cues 1 and 2 are to win, but they lose.")

    def tasks(self):
        def play(player, rng):
            for cue in shuffled(player, 4, player.n_trials, rng):
                right = player.choose("press", cue=cue) == 1 - cue % 2
                better = rng.random(player.size) < np.where(right, 0.8, 1 - 0.8)
                player.finish(outcome=better - cue // 2)

        return [self.task(play, n_trials=240)]

    def usual_models(self):
        return [MyPavlovian]


class MyPavlovian(go_no_go.Pavlovian):
    title = "the built-in agent, subclassed"


CUES = ["go to win", "no-go to win", "go to avoid loss", "no-go to avoid loss"]
REBUILT = MyGoNoGo(
    "go_no_go",
    {
        "cue": bdl.Paradigm.shown(4),
        "press": bdl.Paradigm.choice(["no-go", "go"], given="cue"),
        "outcome": bdl.Paradigm.outcome(given=["cue", "press"]),
    },
    picture=bdl.Picture("Share of go responses", block=40, option="go", lines="cue", names=CUES),
)
GO = {"xi": 0.1, "ep": 0.2, "b": 0.3, "pi": 0.4, "rhoRew": 3, "rhoPun": 2}


def test_go_no_go_is_rebuilt_from_public_names():
    def everything(model, paradigm):
        simulated = bdl.simulate(model, paradigm, parameters=GO, n_participants=4, seed=1)
        trials = bdl.read(simulated.to_frame(), paradigm=paradigm)
        fit = bdl.fit(trials, model, method="mle", seed=1, jobs=1)
        people = fit.participants.drop(columns="model", errors="ignore")
        assert people.filter(like="bernoulli").size
        return [trials.to_frame(), bdl.behaviour(trials).table, people, fit.predict(runs=10).table]

    ours = everything("gng_m4", "go_no_go")
    for mine, built_in in zip(everything(MyPavlovian, REBUILT), ours, strict=True):
        pd.testing.assert_frame_equal(mine, built_in)
    assert set(ours[-1]["mode"]) == {"simulated", "one step ahead"}


def test_an_own_check_refuses_unless_it_is_accepted():
    frame = bdl.simulate(MyPavlovian, REBUILT, parameters=GO, n_participants=2, seed=1).to_frame()
    swapped = {"paradigm": REBUILT, "options": {"cue": [3, 4, 1, 2]}}
    with pytest.raises(bdl.InputError, match=r"but they lose.*cue_order"):
        bdl.read(frame, **swapped)
    accepted = bdl.read(frame, **swapped, accept=["cue_order"])
    assert "Cues 1 and 2 are to win, but they lose." in accepted.warnings


class Responder(bdl.Agent):
    parameters = {"fair": bdl.Parameter("the lowest fair offer", (0, 10))}

    def step(self, p, state, trial):
        trial.choose("accept", logits=[0, trial.observe("offer") - p["fair"]])
        return {}


def ultimatum(**picture):
    columns = {
        "partner": bdl.Paradigm.shown(["human", "computer"]),
        "offer": bdl.Paradigm.shown(),
        "accept": bdl.Paradigm.choice(["no", "yes"], given="partner"),
    }
    return bdl.Paradigm("ultimatum", columns, picture=bdl.Picture("Accepted", option="yes", **picture))


def responses(paradigm, offers):
    def play(player, rng):
        for _ in range(player.n_trials):
            player.choose("accept", partner=rng.integers(2, size=player.size), offer=offers(rng, player.size))
            player.finish()

    return bdl.simulate(Responder, paradigm.task(play, n_trials=80), n_participants=5, seed=0)


def test_accepted_by_offer_is_one_line():
    trials = responses(ultimatum(by="offer", lines="partner"), lambda rng, size: rng.integers(1, 6, size))
    rows = trials.to_frame().assign(yes=lambda rows: rows["accept"] == "yes")
    expected = rows.groupby(["partner", "offer", "participant"])["yes"].mean().groupby(level=[0, 1]).mean()
    table = bdl.behaviour(trials).table
    assert table.set_index(["series", "level"])["mean"].to_dict() == pytest.approx(expected.to_dict())
    assert set(table["axis"]) == {"offer"}


def test_many_offers_are_drawn_at_the_same_levels_in_data_and_prediction():
    trials = responses(ultimatum(by="offer"), lambda rng, size: rng.uniform(0, 10, size))
    seen = bdl.behaviour(trials).table
    rows = trials.to_frame()
    nearest = np.abs(rows["offer"].to_numpy()[:, None] - seen["level"].to_numpy()).argmin(axis=1)
    shares = (rows["accept"] == "yes").groupby([nearest, rows["participant"]]).mean()
    np.testing.assert_allclose(seen["mean"], shares.groupby(level=0).mean())
    for _, predicted in bdl.get_model(Responder).predict(trials, runs=5, seed=1).table.groupby("mode"):
        assert predicted["level"].tolist() == seen["level"].tolist()
        np.testing.assert_allclose(predicted["observed"], seen["mean"])
    assert len(seen) == 8


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ultimatum(by="ofer"), "Did you mean 'offer'"),
        (lambda: ultimatum(lines="offer"), "column of labels"),
        (lambda: bdl.Paradigm("x", {"a": bdl.Paradigm.choice(2, given="b")}), "earlier columns of labels"),
        (
            lambda: bdl.Paradigm("x", {"a": bdl.Paradigm.choice(2)}, picture=bdl.Picture(option="yes")),
            "Unknown option of a",
        ),
    ],
)
def test_a_mistaken_declaration_is_refused(make, message):
    with pytest.raises(bdl.InputError, match=message):
        make()


def test_only_an_unknown_schedule_is_called_that():
    columns = {"cue": bdl.Paradigm.shown(4), "press": bdl.Paradigm.choice(["no-go", "go"])}
    bare = bdl.Paradigm("bare", {**columns, "outcome": bdl.Paradigm.outcome()})
    simulated = bdl.simulate("gng_m4", "go_no_go", parameters=GO, n_participants=2, seed=1)
    trials = bdl.read(simulated.to_frame(), paradigm=bare)
    with pytest.raises(UnknownSchedule, match="given="):
        bdl.get_task(trials)
    with pytest.raises(bdl.InputError, match="Unknown task 'igtt'") as caught:
        bdl.get_task("igtt")
    assert not isinstance(caught.value, UnknownSchedule)


@pytest.mark.parametrize(
    "paradigm", [*paradigm_names(), REBUILT, ultimatum(by="offer", levels=[1, 2])], ids=str
)
def test_a_paradigm_survives_its_file(paradigm):
    paradigm = paradigms.find_paradigm(paradigm).showing({"mood": bdl.Paradigm.shown(["low", "high"])})
    assert paradigm_from_json(paradigm.to_json()) == paradigm


def test_a_class_that_is_gone_is_stood_in_for_only_if_the_same_choices_are_scored():
    def stored(**members):
        gone = type("Gone", (bdl.Paradigm,), members)
        return gone("mine", REBUILT.columns, picture=bdl.Picture("My own measure")).to_json()

    own_picture = stored(behaviour=lambda self, runs, chosen, block: {})
    own_scoring = stored(scores_first_trial=False)
    gc.collect()
    with pytest.warns(bdl.ResultWarning, match="Define or import the class Gone"):
        assert paradigm_from_json(own_picture) == bdl.Paradigm("mine", REBUILT.columns)
    with pytest.raises(bdl.InputError, match="scores its trials in a way of its own"):
        paradigm_from_json(own_scoring)


def test_an_own_paradigm_reaches_workers_and_comes_back_from_a_saved_fit(tmp_path):
    class Local(MyGoNoGo):
        def behaviour(self, runs, chosen, block):
            return {("going", "all"): authoring.mean_where(chosen["press"], runs.played)}

    class Keen(bdl.Agent):
        parameters = {"bias": bdl.Parameter("bias to go")}

        def step(self, p, state, trial):
            trial.choose("press", logits=pt.stack([0, p["bias"]]))
            return {}

    local = Local("local", REBUILT.columns)
    trials = bdl.simulate(Keen, local, parameters={"bias": 0.5}, n_participants=4, seed=1)
    bdl.analyze(trials, models=[Keen], methods=["mle"], out=tmp_path, seed=1, jobs=2, progress=False)
    assert set(pd.read_csv(next(tmp_path.rglob("predictive.csv")))["series"]) == {"going"}
    loaded = bdl.load(next((tmp_path / "fits").rglob("*.nc")))
    assert loaded.trials.paradigm == local
    assert set(loaded.predict(runs=5).table["series"]) == {"going"}
