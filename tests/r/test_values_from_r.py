"""Whole numbers as floats, and factors, as R and other programs give them. These need no R."""

import pandas as pd
import pytest

import bayes_dl as bdl

pytestmark = pytest.mark.filterwarnings("ignore:.*Not converged")
PEOPLE = {"stay": (0.5, 0.6), "shift": (0, 0.6)}


def test_a_whole_float_counts_as_that_number():
    def run(whole):
        task = bdl.get_task("igt", n_trials=whole(30))
        rows = bdl.simulate(
            "wsls", task, population=PEOPLE, n_participants=whole(4), seed=whole(1)
        ).to_frame()
        trials = bdl.read(rows, decks=whole(4), options=whole(4))
        fit = bdl.fit(trials, "wsls", seed=whole(1), jobs=whole(1), draws=whole(20), tune=whole(20))
        design = bdl.design("wsls", population=PEOPLE, tasks=[task], simulated=whole(100), seed=whole(1))
        return [fit.to_frame(draws=whole(8)), fit.predict(runs=whole(4), block=whole(10)).table, design.table]

    for as_float, as_int in zip(run(float), run(int), strict=True):
        pd.testing.assert_frame_equal(as_float, as_int)


@pytest.mark.parametrize("option", ["seed", "jobs", "draws", "tune"])
@pytest.mark.parametrize("value", [100.5, float("nan"), float("inf")])
def test_any_other_float_is_refused(igt, option, value):
    with pytest.raises(bdl.InputError, match="whole number"):
        bdl.fit(igt, "wsls", **{option: value})


def contrasts(trials, **options):
    effects = bdl.fit(trials, "wsls", draws=20, tune=20, seed=1, jobs=1, **options).effects
    return list(effects.query("kind == 'contrast' and parameter == 'stay'")["term"])


def test_a_factor_keeps_its_order_and_is_never_a_number(igt, tmp_path):
    rows = igt.to_frame()
    rows["group"] = pd.Categorical(rows["group"], ["odd", "unused", "even"])
    rows["half"] = pd.Categorical((rows["trial"] > 20).map({False: 10, True: 2}), [10, 2])
    trials = bdl.read(rows, scale=1)
    assert set(contrasts(trials, formula={"stay": "~ group + half"})) == {"group[even - odd]", "half[2 - 10]"}
    assert contrasts(trials, formula="~ group", reference={"group": "even"}) == ["group[odd - even]"]
    assert list(bdl.behaviour(trials, by="group").groups["subgroup"].unique()) == ["odd", "even"]

    bdl.fit(trials, "wsls", method="mle", jobs=1).save(tmp_path / "fit.nc")
    assert contrasts(bdl.load(tmp_path / "fit.nc").trials, formula="~ group") == ["group[even - odd]"]


def test_sessions_that_are_a_factor_are_compared_in_its_order(cohort):
    rows = cohort.to_frame()
    sessions = rows.pop("task").map({"igt": "post", "sgt": "pre"})
    trials = bdl.read(rows.assign(session=pd.Categorical(sessions, ["pre", "post", "later"])), scale=1)
    assert contrasts(trials, formula="~ session") == ["task[task:post - task:pre]"]
