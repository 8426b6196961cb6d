"""Files that contradict their paradigm, or whose unit is open: refused with the cause, and then mended."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_dl as bdl
from bayes_dl.api.reading import describe
from bayes_dl.data.reading.conventions import paradigm_issues
from bayes_dl.modelling.checks import association, verdict_on_z

EVENTS = ["participant", "trial"]


def frame_of(source, paradigm, **options):
    frame = describe(source, paradigm=paradigm, **options).trials.to_frame()
    return frame[[*EVENTS, *bdl.get_task(paradigm).paradigm.columns]]


def codes_of(trials):
    return [issue.code for issue in trials.issues if issue.severity != "note"]


def simulated(model, task, people=10, **parameters):
    return bdl.simulate(model, task, parameters=parameters, n_participants=people, seed=0).to_frame()


@pytest.mark.parametrize("paradigm", ["balloons", "bandit", "discounting", "go_no_go", "risk", "two_step"])
def test_clean_studies_raise_nothing(real, paradigm):
    assert not bdl.read(real / f"files/slips/{paradigm}.clean.csv", paradigm=paradigm).warnings


@pytest.mark.parametrize(
    ("name", "code", "advice", "remedy"),
    [
        ("bandit.one_row_late", "payoffs_late", "up by one row", None),
        ("balloons.reversed", "bursts_reversed", "explosion=1,0", {"options": {"explosion": [1, 0]}}),
        ("balloons.missed_99", "missed_code", "missing=99", None),
        ("discounting.months", "delay_unit", "delay_unit='months'", {"delay_unit": "months"}),
        (
            "discounting.half_reversed",
            "choice_reversed",
            "for sim006, sim007, sim008, sim009, sim010. ",
            None,
        ),
        (
            "go_no_go.better_or_worse",
            "outcome_coding",
            "outcome - 1 if cue > 2 else outcome",
            {"derive": {"outcome": "outcome - 1 if cue > 2 else outcome"}},
        ),
        ("two_step.states_swapped", "states_swapped", "state=LABEL", {"options": {"state": [2, 1]}}),
        ("risk.cents", "amount_unit", "scale=1", None),
        ("risk.probability", "uneven_chances", "probability == 0.5", None),
    ],
)
def test_a_slip_is_refused_with_its_cause(real, name, code, advice, remedy):
    path = real / f"files/slips/{name}.csv"
    paradigm = name.split(".")[0]
    with pytest.raises(bdl.InputError) as refusal:
        bdl.read(path, paradigm=paradigm)
    assert advice in str(refusal.value) and f"accept=['{code}']" in str(refusal.value)
    assert code in codes_of(describe(path, paradigm=paradigm, accept=[code]).trials)
    if remedy:
        clean = frame_of(real / f"files/slips/{paradigm}.clean.csv", paradigm)
        # The months are written with three decimals.
        pd.testing.assert_frame_equal(frame_of(path, paradigm, **remedy), clean, atol=30 * 0.0005)


def test_99_pumps_become_missed_trials(real):
    found = frame_of(real / "files/slips/balloons.missed_99.csv", "balloons", missing=99).dropna()
    clean = frame_of(real / "files/slips/balloons.clean.csv", "balloons")
    pd.testing.assert_frame_equal(found, clean.loc[found.index])
    assert len(found) < len(clean)


@pytest.mark.parametrize(("name", "scale"), [("points", 100), ("pennies", 0.05)])
def test_a_bandits_unit_is_asked_for_by_the_models_that_it_matters_to(real, name, scale):
    def maxima(model, file, **options):
        trials = bdl.read(real / f"files/slips/bandit.{file}.csv", paradigm="bandit", **options)
        return bdl.fit(trials, model, method="mle", seed=1, jobs=1).participants["max_loglik"]

    for model in ("banditNarm_delta", "pvl_delta"):
        with pytest.raises(bdl.InputError, match=f"{model}|PU-DEL-TIC.*") as refusal:
            maxima(model, name)
        assert f"scale={scale:g} " in str(refusal.value)
    np.testing.assert_allclose(
        maxima("banditNarm_delta", name, scale=scale), maxima("banditNarm_delta", "clean")
    )
    np.testing.assert_allclose(maxima("wsls", name), maxima("wsls", "clean"))
    with pytest.warns(bdl.ResultWarning, match="expect about 1"):
        maxima("banditNarm_delta", name, scale=1)


def test_a_gain_that_the_running_total_contradicts_on_a_few_rows(real):
    path = real / "files/slips/gambling.gain_sometimes_wrong.csv"
    raw = pd.read_csv(path)
    lines = raw.index[raw["gain"] - raw["loss"] != raw["Reward"]] + 2
    with pytest.raises(
        bdl.InputError, match=f"'Bank' looks like a running total.*line {lines[0]}, {lines[1]}"
    ):
        bdl.read(path, columns={"gain": "gain"})


@pytest.mark.parametrize("kind", ["plain", "before", "floor", "loan", "restart", "rounded", "missed"])
def test_a_running_total_with_rules_of_its_own_is_no_contradiction(kind):
    rows = simulated("wsls", "igt", 3, stay=0.5, shift=0.5)
    totals = []
    for trial, net in zip(rows["trial"], rows["gain"] - rows["loss"], strict=True):
        total = 5 if trial == 1 or (kind == "restart" and trial == 61) else totals[-1]
        total += net - 0.1 * (kind == "missed" and trial == 30)
        totals.append({"floor": max(total, 0), "loan": total + 20 * (total <= 0)}.get(kind, total))
    rows["bank"] = {"before": totals - rows["gain"] + rows["loss"], "rounded": np.round(totals)}.get(
        kind, totals
    )
    if kind == "missed":
        rows.loc[rows["trial"] == 30, "deck"] = None
    assert not bdl.read(rows).warnings


@pytest.mark.parametrize(
    ("name", "paradigm", "refusal", "remedy"),
    [
        ("delay_in_months", "discounting", "do not look like days", {"delay_unit": "months"}),
        ("delay_in_months", "discounting", "delay_unit", {"derive": {"delay_later": "wait * 30"}}),
        ("cue_order", "go_no_go", r"\[1, 3, 2, 4\]", {"options": {"cue": [1, 3, 2, 4]}}),
        ("second_choice_labels", "two_step", "choice2", {"options": {"choice2": [2, 3, 4, 5]}}),
        ("press_from_rt", "go_no_go", "press=rt > 0", {"derive": {"press": "rt > 0"}}),
        ("burst_from_earnings", "balloons", "COLUMN == 0", {"derive": {"explosion": "banked == 0"}}),
        (
            "new_cues_each_block",
            "go_no_go",
            r"\[\[1, 5\]",
            {"options": {"cue": [[1, 5], [2, 6], [3, 7], [4, 8]]}, "columns": {"afresh": "block"}},
        ),
        ("questionnaire", "discounting", "offers=FILE", {"offers": "questionnaire.offers.csv"}),
    ],
)
def test_the_advice_on_a_labs_file_leads_to_its_twin(real, monkeypatch, name, paradigm, refusal, remedy):
    monkeypatch.chdir(real / "files/paradigms")
    named = {
        "delay_in_months": "delay_later=wait",
        "press_from_rt": "press=rt",
        "burst_from_earnings": "explosion=banked",
    }
    first = {"columns": dict([named[name].split("=")])} if name in named else {}
    with pytest.raises(bdl.InputError, match=refusal):
        bdl.read(f"{name}.csv", paradigm=paradigm, **first)
    mended = frame_of(f"{name}.csv", paradigm, **(remedy if "derive" in remedy else first | remedy))
    assert not bdl.read(f"{name}.twin.csv", paradigm=paradigm).warnings
    pd.testing.assert_frame_equal(mended, frame_of(f"{name}.twin.csv", paradigm))


@pytest.mark.parametrize(
    ("name", "paradigm", "options"),
    [
        ("symbol_chosen", "selection", {}),
        ("row_per_pump", "balloons", {}),
        ("row_per_stage", "two_step", {}),
        ("row_per_stage", "two_step", {"columns": {"choice1": "choice", "choice2": "choice"}}),
    ],
)
def test_other_shapes_read_as_their_twins(real, name, paradigm, options):
    folder = real / "files/paradigms"
    found = frame_of(folder / f"{name}.csv", paradigm, **options)
    pd.testing.assert_frame_equal(found, frame_of(folder / f"{name}.twin.csv", paradigm))


def test_a_side_for_an_option(real):
    path = real / "files/paradigms/side_for_option.csv"
    with pytest.warns(bdl.ResultWarning, match="state if common == 1 else 3 - state"):
        bdl.read(path, paradigm="two_step")
    mended = frame_of(path, "two_step", derive={"choice1": "state if common == 1 else 3 - state"})
    pd.testing.assert_frame_equal(mended, frame_of(path.with_suffix(".twin.csv"), "two_step"))
    # A study of usual size proves it.
    rows = simulated("ts_par4", "two_step", a=0.5, beta=3, pi=0.2, w=0.5)
    rows["choice1"] = np.random.default_rng(0).integers(1, 3, len(rows))
    with pytest.raises(bdl.InputError, match="sides_for_options"):
        bdl.read(rows, paradigm="two_step")


def test_ignored_cards_a_test_phase_and_a_third_option_are_named(real):
    folder = real / "files/paradigms"
    with pytest.raises(bdl.InputError, match="'card_color', 'card_shape', 'card_number'"):
        bdl.read(folder / "cards_in_words.csv", paradigm="card_sorting")
    with pytest.raises(bdl.InputError, match=r"test phase.*--rows"):
        bdl.read(folder / "test_phase.csv", paradigm="selection", columns={"session": "phase"})
    with pytest.raises(bdl.InputError, match="paradigm=bandit") as refusal:
        bdl.read(folder / "three_option_reversal.csv", paradigm="reversal")
    assert "missing=" not in str(refusal.value)


REAL = {
    "two_armed_bandit": ("bandit", {"columns": {"afresh": "block"}}),
    "restless_bandit": ("bandit", {"columns": {"participant": "id2"}}),
    "two_step/trials.csv": ("two_step", {"missing": 0}),
    "play_or_pass/session1.csv": ("play_or_pass", {}),
    "play_or_pass/session2.csv": ("play_or_pass", {}),
    "igt_sgt": ("gambling", {}),
    "steingroever2015": ("gambling", {}),
    "ahn2014": ("gambling", {}),
}


@pytest.mark.parametrize("name", REAL)
def test_no_check_of_a_paradigm_objects_to_real_data(real, name):
    paradigm, options = REAL[name]
    assert paradigm_issues(describe(real / "data" / name, paradigm=paradigm, **options).trials) == []


@pytest.mark.parametrize(("model", "task"), [("prl_fictitious_woa", "reversal"), ("ts_par4", "two_step")])
def test_a_large_study_of_a_changing_schedule_is_not_taken_for_late_payoffs(model, task):
    assert paradigm_issues(bdl.simulate(model, task, n_participants=600, seed=91)) == []


def test_columns_that_describe_the_standard_cards_or_the_sort_are_no_other_cards():
    rows = simulated("wcs_floored", "card_sorting", 3, r=0.7, p=0.5, d=1.5)
    for name in ("colour", "form", "number"):
        card = rows.pop(name)
        rows[f"chosen_{name}"] = "is " + rows["choice"]
        rows[f"{name}_matched"] = card == rows["choice"]
        if name != "form":
            rows[f"card_{name}"] = "is " + card
    assert not bdl.read(rows, paradigm="card_sorting").warnings


def test_several_stimuli_for_each_cue_are_not_pooled_silently():
    rows = simulated("gng_m1", "go_no_go", 3, xi=0.1, ep=0.2, rho=3)
    assert not bdl.read(rows.assign(robot="robot " + rows["cue"]), paradigm="go_no_go").warnings
    rows["robot"] = rows["cue"] + np.random.default_rng(0).choice(list("abc"), len(rows))
    with pytest.warns(bdl.ResultWarning, match="'robot' .* several stimuli of each kind"):
        bdl.read(rows, paradigm="go_no_go")


def test_a_row_for_each_event_of_a_balloon_is_read_as_the_refusal_says():
    source = pd.DataFrame({"id": "a", "EVENT": [1, 1, 2, 1, 3, 1, 1, 1, 2]})
    action = "'pump' if EVENT == 1 else 'cash' if EVENT == 2 else 'burst'"
    with pytest.raises(bdl.InputError, match=action):
        bdl.read(source, paradigm="balloons")
    found = frame_of(source, "balloons", derive={"action": action})
    assert found[["pumps", "explosion"]].to_numpy().tolist() == [[2, "0"], [1, "1"], [3, "0"]]


def test_a_staircase_is_not_taken_for_reversed_keys():
    """The sooner amount homes in on indifference, at a rate per day that differs widely between delays."""
    rng = np.random.default_rng(0)
    rows = []
    for person in range(40):
        rate = rng.lognormal(-4, 1)
        for days in (1, 7, 30, 90, 365):
            sooner = 10.0
            for step in 5 / 2 ** np.arange(6):
                later = 20 * np.exp(-rate * days) + rng.logistic(0, 0.5) > sooner
                rows.append((person, sooner, 0, 20, days, int(later)))
                sooner += step if later else -step
    columns = ["participant", "amount_sooner", "delay_sooner", "amount_later", "delay_later", "choice"]
    assert paradigm_issues(describe(pd.DataFrame(rows, columns=columns), paradigm="discounting").trials) == []


def test_one_odd_person_is_named_and_refuses_nobody():
    rows = simulated("ts_par4", "two_step", a=0.5, beta=3, pi=0.2, w=0.5)
    odd = rows["participant"] == "sim003"
    rows.loc[odd, "state"] = rows["state"].map({"A": "B", "B": "A"})
    with pytest.warns(bdl.ResultWarning, match="state A for sim003"):
        trials = bdl.read(rows, paradigm="two_step")
    assert not trials.select(participant=["sim001", "sim002"]).warnings


def test_a_sort_that_no_rule_explains_is_named_and_teaches_nothing():
    values = {"r": 0.7, "p": 0.5, "d": 1.5}
    rows = simulated("wcs_floored", "card_sorting", 3, **values)
    last = rows.index[rows["participant"] == "sim001"][-1]
    for row in (10, last):
        unmatched = set("1234") - set(rows.loc[row, ["colour", "form", "number"]])
        rows.loc[row, ["choice", "correct"]] = min(unmatched), "right"
    with pytest.warns(bdl.ResultWarning, match="row 10: no rule.*'sim001' on trial 11 is right"):
        trials = bdl.read(rows, paradigm="card_sorting")
    model = bdl.get_model("wcs_floored")
    without = describe(rows.drop([10, last]), paradigm="card_sorting").trials
    # Each of the two rows costs the floor of the chances, and the others are as they were.
    lost = np.asarray(model.loglik(without, values) - model.loglik(trials, values))
    assert 2 * np.log(1e3) < lost[0] < 2 * np.log(1e4) + 0.1 and not lost[1:].any()


OFFERS = {"id": "a", "amount_sooner": 10, "amount_later": [12, 20, 40], "choice": [0, 1, 1]}


@pytest.mark.parametrize(
    ("columns", "options", "days"),
    [
        ({"delay_months": [1, 6, 12]}, {}, [30, 180, 360]),
        ({"Delay (in weeks)": [1, 2, 4]}, {}, [7, 14, 28]),
        ({"delay": ["1 day", "2 weeks", "1.5 years"]}, {}, [1, 14, 547.5]),
        ({"delay": ["1 day", "2 days", "3 days"]}, {}, [1, 2, 3]),
        ({"delay": [1, 2, 6], "unit": ["day", "weeks", "months"]}, {}, [1, 14, 180]),
        ({"delay": [1, 14, 180], "unit": ["day", "weeks", "months"]}, {}, [1, 14, 180]),
        ({"delay": [1, 2, 6]}, {"delay_unit": "days"}, [1, 2, 6]),
        ({"delay": [1, 2, 6]}, {"delay_unit": "Year"}, [365, 730, 2190]),
    ],
)
def test_delays_become_days(columns, options, days):
    source = pd.DataFrame({**OFFERS, "delay_sooner": 0, **columns})
    assert frame_of(source, "discounting", **options)["delay_later"].tolist() == days


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"delay": [1, 12, 60]}, {}, "do not look like days"),
        ({"delay_weeks": [1, 2, 4]}, {"delay_unit": "months"}, "says weeks"),
        ({"delay": [1, 2, 4]}, {"delay_unit": "moths"}, "Did you mean 'months'"),
    ],
)
def test_an_open_or_disputed_unit_of_delays_is_refused(columns, options, message):
    with pytest.raises(bdl.InputError, match=message):
        describe(pd.DataFrame({**OFFERS, "delay_sooner": 0, **columns}), paradigm="discounting", **options)


def test_offers_are_joined_to_shuffled_items():
    offers = pd.DataFrame({"item": [1, 2, 3], "gain": [4, 8, 12], "loss": [5, 6, 7], "cert": 0})
    answers = pd.DataFrame({"id": "a", "trial": [1, 2, 3], "item": ["Q3", "Q1", "Q2"], "choice": [1, 0, 1]})
    assert frame_of(answers, "risk", offers=offers)["gain"].tolist() == [12, 4, 8]
    with pytest.raises(bdl.InputError, match="no item 'Q3'"):
        describe(answers, paradigm="risk", offers=offers[:2])


def test_a_running_count_of_pumps_gives_each_balloons_last():
    source = pd.DataFrame(
        {"id": "a", "trial": [1, 1, 1, 2, 2], "pumps": [1, 2, 3, 1, 2], "popped": [0, 0, 0, 0, 1]}
    )
    assert frame_of(source, "balloons")[["pumps", "explosion"]].to_numpy().tolist() == [[3, "0"], [2, "1"]]


def test_people_in_another_unit_are_refused():
    rows = simulated("ra_prospect", "risk", rho=0.9, tau=1, **{"lambda": 1.5})
    rows.loc[rows["participant"] > "sim007", ["gain", "loss", "cert"]] *= 100
    with pytest.raises(bdl.InputError, match=r"for sim008, sim009, sim010\. Convert"):
        bdl.read(rows, paradigm="risk")


def test_the_association_is_the_rank_sum_test():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"participant": "a", "task": "t", "value": rng.integers(9, size=60)})
    event = rows["value"] + rng.normal(0, 6, 60) > 4
    (z,) = association(rows, event, rows["value"])
    expected = stats.mannwhitneyu(rows["value"][event], rows["value"][~event], use_continuity=False).pvalue
    assert 2 * stats.norm.sf(z) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("z", "expected"),
    [
        ([0, 1, -2], None),
        ([-2.5] * 3, ("error", ())),
        ([-30, *[1] * 9], ("warning", ("0",))),
        ([-5, -5, 5, 5], ("error", ("0", "1"))),
        ([-5, -5, *[2] * 20], ("warning", ("0", "1"))),
    ],
)
def test_a_study_is_refused_only_for_many(z, expected):
    assert verdict_on_z(pd.Series(z).rename(str)) == expected
