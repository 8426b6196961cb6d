"""The report on conditions and numeric covariates, for simulated people with a planted effect."""

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy import special
from typer.testing import CliRunner

import bayes_dl as bdl
from bayes_dl import plots
from bayes_dl.cli import app
from bayes_dl.report.verdicts.effects import effects_verdicts

PEOPLE = 12
TRIALS = 80


def simulated_frame():
    """Every deck always pays, and people repeat their choice rarely when calm and mostly under threat."""
    rng = np.random.default_rng(1)
    runs = []
    for person in range(PEOPLE):
        threat = np.arange(TRIALS) // 10 % 2
        stay = special.ndtr(rng.normal(0, 0.2) + np.where(threat, 0.8, -0.8))
        steps = np.where(rng.random(TRIALS) < stay, 0, rng.integers(1, 4, TRIALS))
        columns = {
            "participant": f"p{person}",
            "deck": np.array(list("ABCD"))[steps.cumsum() % 4],
            "gain": rng.uniform(0.5, 1, TRIALS).round(2),
            "loss": 0,
            "mood": np.where(threat, "threat", "calm"),
            "pupil": rng.normal(3, 1, TRIALS),
            "age": 20 + 3 * person,
            "onset": 4.0 * np.arange(TRIALS),
        }
        runs.append(pd.DataFrame(columns))
    frame = pd.concat(runs, ignore_index=True)
    frame.loc[[3, 100], "pupil"] = np.nan
    return frame


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conditions")
    simulated_frame().to_csv(folder / "data.csv", index=False)
    options = {"models": "wsls", "methods": ["mle", "hierarchical"], "seed": 1, "jobs": 1, "progress": False}
    formula = {"stay": "~ mood + pupil + age"}
    return bdl.analyze(folder / "data.csv", out=folder / "results", formula=formula, scale=1, **options)


@pytest.mark.slow
def test_the_answer_finds_the_planted_effect_of_the_condition(found):
    (verdict,) = effects_verdicts(found._study)
    effect = verdict.told[0]
    assert (effect.parameter, effect.within, effect.level, effect.reference) == (
        "stay",
        True,
        "threat",
        "calm",
    )
    assert effect.latent.is_clear and effect.medians[0] > effect.medians[1]
    assert "is higher when mood is threat than when it is calm" in " ".join(repr(found).split())


@pytest.mark.slow
def test_the_page_shows_conditions_and_trends_and_describes_them_truly(found):
    figures = {path.stem for path in found.folder.glob("figures/*.pdf")}
    assert {"condition_posteriors", "trends", "behaviour_by_condition"} <= figures
    assert {"predictive_simulated_by_condition", "predictive_one_step_ahead_by_condition"} <= figures
    assert not {"group_posteriors", "behaviour_by_group"} & figures
    methods = (
        BeautifulSoup((found.folder / "report.html").read_bytes(), "html.parser").select_one("#methods").text
    )
    assert "wsls (stay ~ mood + pupil)" in methods
    assert "covariates (stay ~ age)" in methods
    assert "On 2 trials, an empty cell took its run's mean" in methods
    assert "mixed ANOVA" not in methods


@pytest.mark.slow
def test_each_persons_estimates_are_joined_across_conditions(found):
    table = found.tables["distributions"].query("covariate == 'mood'")
    people = table.query("kind == 'participant'").pivot(
        index="participant", columns="subgroup", values="value"
    )
    ax = plots.group_posteriors(table)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["calm", "threat"]
    drawn = [path[:, 0].tolist() for path in ax.collections[-1].get_segments()]
    assert drawn == people[["calm", "threat"]].to_numpy().tolist()


@pytest.mark.slow
@pytest.mark.parametrize(("covariate", "n_dots"), [("age", PEOPLE), ("pupil", 0)])
def test_a_trend_draws_the_median_along_its_covariate(found, covariate, n_dots):
    table = found.tables["distributions"].query("covariate == @covariate")
    median = table.query("kind == 'trend' and probability == 0.5")
    line, dots = plots.trend(table).lines
    assert line.get_xydata().tolist() == median[["at", "value"]].to_numpy().tolist()
    assert len(dots.get_xdata()) == n_dots


def test_a_trend_that_a_factor_crosses_has_a_line_and_dots_for_each_level():
    keys = {"model": "m", "parameter": "A", "meaning": "rate", "covariate": "age", "within": False}
    lines = pd.MultiIndex.from_product([["old", "new"], [0.025, 0.5, 0.975], [0, 1]]).to_frame(
        False, ["subgroup", "probability", "at"]
    )
    lines["value"] = lines["probability"] + lines["at"] * (lines["subgroup"] == "new")
    people = pd.DataFrame(
        {"subgroup": ["new", "old"], "at": [0.2, 0.7], "value": [9, 8], "kind": "trend participant"}
    )
    ax = plots.trend(pd.concat([lines.assign(kind="trend"), people]).assign(**keys))
    assert [list(line.get_ydata()) for line in ax.lines[:4]] == [[0.5, 0.5], [8], [0.5, 1.5], [9]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["old", "new"]


def regressors(*arguments):
    return CliRunner().invoke(app, ["regressors", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Nobody ever lost anything")
def test_the_command_takes_onsets_from_the_results_folder_or_from_the_data(found, tmp_path):
    (fit,) = found.folder.glob("fits/*.mle.*")
    alone = tmp_path / "fit.nc"
    alone.write_bytes(fit.read_bytes())
    assert f"{PEOPLE} events files" in regressors(fit, "--out", tmp_path / "a", "--duration", 1.5).output
    regressors(alone, "--out", tmp_path / "b", "--data", found.folder.parent / "data.csv", "--duration", 1.5)
    first, second = (sorted((tmp_path / name).rglob("*_events.tsv"))[0] for name in "ab")
    events = pd.read_csv(first, sep="\t")
    assert events["onset"].tolist() == (4.0 * np.arange(TRIALS)).tolist()
    assert set(events["duration"]) == {1.5}
    assert first.read_bytes() == second.read_bytes()

    regressors(fit, "--out", tmp_path / "c", "--onset", "cue=onset,feedback=onset")
    events = pd.read_csv(next((tmp_path / "c").rglob("*_events.tsv")), sep="\t")
    assert events["trial_type"].value_counts().to_dict() == {"cue": TRIALS, "feedback": TRIALS}
    with pytest.raises(bdl.InputError, match="--data"):
        regressors(alone, "--out", tmp_path / "d")
    with pytest.raises(bdl.InputError, match="--scale says how to read files"):
        regressors(fit, "--out", tmp_path / "d", "--scale", 1)
