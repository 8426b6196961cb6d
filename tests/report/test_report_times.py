"""The report and the figures of response times, for simulated people who choose by a diffusion."""

import numpy as np
import pytest
from bs4 import BeautifulSoup

import bayes_dl as bdl
from bayes_dl import plots
from bayes_dl.report.verdicts.fit import fit_verdicts

pytestmark = pytest.mark.slow

DEADLINE = 1.5
MODELS = {"timed": "pst_Q+diffusion", "plain": "pst_Q"}


@pytest.fixture(scope="module")
def trials():
    task = bdl.get_task("selection", n_trials=90, deadline=DEADLINE)
    return bdl.simulate(MODELS["timed"], task, n_participants=6, seed=1)


@pytest.fixture(scope="module")
def found(trials, tmp_path_factory):
    options = {"models": MODELS, "methods": "mle", "seed": 1, "jobs": 1, "progress": False}
    return bdl.analyze(trials, out=tmp_path_factory.mktemp("times"), **options)


def test_each_set_of_responses_has_its_own_answer_and_only_times_are_checked_against_times(found):
    verdicts = {verdict.winner: verdict for verdict in fit_verdicts(found._study)}
    assert not any(verdict.ranking.is_contested for verdict in verdicts.values())
    assert verdicts["timed"].scope.scoring == "models of (choice, rt)"
    assert verdicts["timed"].time_misses.points == 2 * 5
    assert verdicts["plain"].time_misses is None
    assert {"time_distributions", "quantile_probability"} <= {
        path.stem for path in found.folder.glob("figures/*")
    }


def test_the_methods_state_the_conventions_and_count_the_omissions(found, trials):
    page = BeautifulSoup((found.folder / "report.html").read_bytes(), "html.parser")
    methods = page.select_one("#methods").text
    missed = trials.to_frame()["choice"].isna()
    assert missed.sum() > 1
    assert f"{(~missed).sum()} timed responses, in seconds, and to {missed.sum()} omissions" in methods
    assert "Under timed, each choice and its time came from a Wiener diffusion" in methods
    assert "With probability 0.02" in methods
    assert "had no bound from the data" in methods
    assert "which the models skipped" not in methods
    assert "every choice was scored" not in methods.lower()


def test_the_distributions_are_drawn_as_observed_and_as_predicted(found):
    table = found.tables["time_bins"].query("mode == 'simulated'")
    ax = plots.time_distributions(found.tables["time_bins"])
    by_series = [rows for _, rows in table.groupby("series", sort=False)]
    assert len(by_series) == 2
    for rows, shape, line in zip(by_series, ax.patches, ax.lines, strict=True):
        assert shape.get_data().values.tolist() == rows["observed"].tolist()
        assert shape.get_data().edges[:-1].tolist() == rows["start"].tolist()
        assert line.get_ydata().tolist() == rows["predicted"].tolist()


def test_quantiles_are_drawn_at_their_share_of_the_responses(found):
    table = found.tables["times"].query("mode == 'one step ahead'")
    *observed, predicted = plots.quantile_probability(found.tables["times"], mode="one step ahead").lines
    drawn = np.concatenate([line.get_xydata() for line in observed])
    np.testing.assert_array_equal(drawn, table[["share", "observed"]])
    np.testing.assert_array_equal(predicted.get_xydata(), table[["predicted_share", "predicted"]])


def test_a_prediction_draws_times_only_if_its_model_has_them(found):
    fits = found.fits(task="selection", method="mle")
    timed, plain = (fits[label].predict(runs=20) for label in MODELS)
    assert timed.plot(show="times").get_ylabel() == "Density"
    assert timed.plot(show="quantiles").get_xlabel().startswith("Share of responses")
    with pytest.raises(bdl.InputError, match="no response times"):
        plain.plot(show="times")
    with pytest.raises(bdl.InputError, match="Did you mean 'times'"):
        timed.plot(show="time")
