"""What is given by group, and effects under other priors and models, against plain recomputation."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import quadrature
from matplotlib.figure import Figure
from scipy import optimize, stats

import bayes_dl as bdl
from bayes_dl import plots
from bayes_dl.api.fits import Fit
from bayes_dl.evaluation.estimates.effects import Effect, Kind
from bayes_dl.evaluation.estimates.population import range_issues
from bayes_dl.evaluation.estimates.robustness import Answer, Question, Summary, robustness_table
from bayes_dl.modelling.card import built_in_cards
from bayes_dl.paradigms.tasks import built_in_tasks

QUIET = {"seed": 1, "jobs": 1, "progress": False}
ONE_MODEL_EACH = {card.paradigm: card.name for card in built_in_cards()}
ONE_TASK_EACH = {task.paradigm.name: task for task in built_in_tasks().values()}


def axes():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def by_group(igt):
    return bdl.fit(
        igt, quadrature.one_parameter_model(), formula="~ group", reference={"group": "odd"}, **QUIET
    )


def residual(values, *factors):
    """The sum of squares that is left by a least-squares fit of these factors' indicators."""
    design = np.column_stack([np.ones(len(values)), *(pd.get_dummies(factor) for factor in factors)])
    return np.square(values - design @ np.linalg.lstsq(design, values)[0]).sum()


def test_curves_and_their_tests_equal_a_regression_with_unequal_groups(igt):
    frame = igt.to_frame()
    frame["group"] = frame["participant"].str[-1].map(dict(zip("12345678", "aabbbccc", strict=True)))
    found = bdl.behaviour(bdl.read(frame, scale=1), block=10, by="group", good=["C", "D"])
    frame = frame.assign(good=frame["deck"].isin(["C", "D"]), block=(frame["trial"] - 1) // 10 + 1)
    cells = frame.groupby(["group", "participant", "block"], as_index=False)["good"].mean()
    curves = found.groups.query("series == 'good decks (C, D)'")
    expected = cells.groupby(["group", "block"])["good"].agg(["mean", "sem", "count"])
    np.testing.assert_allclose(curves[["mean", "sem", "n"]], expected)
    drawn = [bars.lines[0].get_ydata() for bars in plots.behaviour_groups(curves, ax=axes()).containers]
    np.testing.assert_allclose(np.concatenate(drawn).astype(float), expected["mean"])

    good, person, tests = cells["good"].to_numpy(), cells["participant"], found.tests.set_index("test")
    full = residual(good, person, cells["group"] + cells["block"].astype(str))
    interaction = (residual(good, person, cells["block"]) - full) / 6 / (full / 15)
    assert tests.loc["block x group", ["statistic", "df1", "df2"]].tolist() == pytest.approx(
        [interaction, 6, 15]
    )
    between = residual(good, cells["group"])
    overall = (residual(good) - between) / 2 / ((between - residual(good, person)) / 5)
    assert tests.loc["group", ["statistic", "p"]].tolist() == pytest.approx(
        [overall, stats.f.sf(overall, 2, 5)]
    )


@pytest.mark.parametrize("paradigm", ONE_MODEL_EACH)
def test_every_paradigm_has_each_groups_own_picture(paradigm):
    trials = bdl.simulate(ONE_MODEL_EACH[paradigm], ONE_TASK_EACH[paradigm], n_participants=6, seed=1)
    first = list(trials.participants[:3])
    # People from the prior may be odd enough for the reader to object, which is not what is tested here.
    frame = trials._frame.assign(arm=lambda rows: np.where(rows["participant"].isin(first), "x", "y"))
    trials = replace(trials, _frame=frame)
    found, alone = bdl.behaviour(trials, by="arm"), bdl.behaviour(trials.select(participant=first))
    expected = alone.decks["mean"] if paradigm == "gambling" else alone.table["mean"]
    np.testing.assert_allclose(found.groups.query("subgroup == 'x'")["mean"][-len(expected) :], expected)
    assert "arm" in set(found.tests["test"])
    legends = [ax.get_legend() for ax in found.plot(ax=axes()).figure.axes if ax.get_legend()]
    assert [text.get_text() for text in legends[0].get_texts()] == ["x", "y"]


def test_the_reference_is_what_is_subtracted_and_is_saved(by_group, igt, tmp_path):
    usual = bdl.fit(igt, quadrature.one_parameter_model(), formula="~ group", **QUIET).effects.iloc[-1]
    by_group.save(tmp_path / "fit.nc")
    chosen = bdl.load(tmp_path / "fit.nc").effects.iloc[-1]
    assert (usual["term"], chosen["term"]) == ("group[odd - even]", "group[even - odd]")
    assert chosen["mean"] == pytest.approx(-usual["mean"], abs=4 * np.hypot(usual["mcse"], chosen["mcse"]))


@pytest.mark.parametrize(
    ("reference", "words"),
    [({"group": "odds"}, "odds"), ({"age": 21}, "age is none"), ("odd", "by covariate")],
)
def test_a_reference_that_is_no_group_is_refused(igt, reference, words):
    with pytest.raises(bdl.InputError, match=words):
        bdl.fit(igt, "ev", formula="~ group + age", reference=reference)


def test_a_groups_check_is_the_mean_of_its_members(by_group, igt):
    check = by_group.predict(by="group", runs=20)
    people = check.participants.join(igt.covariates["group"], on="participant")
    expected = people.groupby(["group", "mode", "level", "series"])[["observed", "predicted"]].mean()
    found = check.groups.set_index(["subgroup", "mode", "level", "series"])
    np.testing.assert_allclose(found.loc[expected.index, ["observed", "predicted"]], expected)
    assert [ax.get_title() for ax in check.plot(ax=axes()).figure.axes[1:]] == ["group: odd", "group: even"]


def test_estimates_carry_the_covariates_of_the_formula_and_no_others(by_group, igt):
    table = by_group.parameters.set_index("participant")
    assert table["covariate_group"].to_dict() == igt.covariates["group"].to_dict()
    assert not {"group", "covariate_age"} & set(table)


def test_each_group_is_drawn_with_its_interval_and_its_people(by_group):
    ax = plots.group_posteriors(by_group.distributions, ax=axes())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["odd\n(n = 4)", "even\n(n = 4)"]
    even = by_group.effects.set_index("term").loc["group[even]"]
    ends = ax.collections[-1].get_segments()[0][:, 0]
    np.testing.assert_allclose(ends, even[["natural_lower", "natural_upper"]].astype(float))
    people = by_group.parameters.query("covariate_group == 'even'")["estimate"]
    np.testing.assert_allclose(ax.lines[-1].get_xdata(), people)


@pytest.mark.parametrize(("sigma", "piled"), [(0.6, False), (1.4, False), (3.0, True), (30.0, True)])
def test_a_known_population_gets_its_quartiles_and_its_picture(fits, sigma, piled):
    record = fits["hierarchical"]._record
    phi = np.array([0.3, np.log(sigma)])[:, None, None] + 1e-9 * record.phi
    fit = Fit(replace(record, phi=phi))
    people = stats.norm.cdf(stats.norm.ppf((np.arange(10**5) + 0.5) / 10**5, 0.3, sigma))
    row, shares = fit.population.iloc[0], np.histogram(people, 20, (0, 1))[0] / len(people)
    quartiles = row[["lower_quartile", "upper_quartile"]].tolist()
    assert quartiles == pytest.approx(np.quantile(people, [0.25, 0.75]), abs=1e-4)
    assert row[["near_lower_bound", "near_upper_bound"]].tolist() == pytest.approx(shares[[0, -1]], abs=1e-4)
    assert row["piled"] == piled
    assert [issue.code for issue in range_issues(fit.population)] == (["piled"] if piled else [])
    bars = plots.population(fit.distributions, ax=axes()).patches
    # The figure interpolates between quantiles that are 1.25% apart.
    np.testing.assert_allclose([bar.get_height() for bar in bars], shares, atol=0.0125)


@pytest.mark.slow
def test_effects_under_other_priors_are_those_of_a_fit_with_those_priors(by_group, igt):
    table = bdl.compare(by_group, thorough="sensitivity", jobs=1, progress=False).robustness
    halved = {"mu": "Normal(0, 0.5)", "sigma": "HalfNormal(0.5)", "effect": "Normal(0, 0.25)"}
    model = bdl.get_model("PU-DEL-TIC", priors=quadrature.FIXED | {"A": halved})
    direct = bdl.fit(igt, model, formula="~ group", reference={"group": "odd"}, **QUIET | {"seed": 2})
    means, expected = table.set_index("prior_width")["mean"], direct.effects.iloc[-1]
    assert means[0.5] == pytest.approx(expected["mean"], abs=4 * 2**0.5 * expected["mcse"])
    assert means[0.5] < means[1] < means[2]
    ax = plots.robustness(table, across="prior", ax=axes())
    assert [line.get_xdata()[0] for line in ax.lines[:3]] == means.sort_index().tolist()


def rivals(log_evidence):
    """Three models with normal posteriors. In the last, the parameter's name means something else."""
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    asked = {}
    for label, mean, meaning in (("a", 1, "learning rate"), ("b", -1, "learning rate"), ("c", 9, "decay")):
        effect = Effect("A", "age", Kind.CONTRAST, mean + z, 2 * (mean + z))
        asked[label] = {Question("A", meaning, "age", ()): Answer(effect, {1.0: Summary({"mean": mean})})}
    table = robustness_table("igt", "choice", asked, dict(zip("abc", log_evidence, strict=True)))
    return table.query("variant == 'average'").squeeze()


def test_the_average_is_the_mixture_of_the_models_that_mean_the_same():
    def below(x):
        return 0.75 * stats.norm.cdf(x - 1) + 0.25 * stats.norm.cdf(x + 1)

    ends = [optimize.brentq(lambda x, p=p: below(x) - p, -9, 9) for p in (0.025, 0.975)]
    average = rivals([-5000 + np.log(3), -5000, -4000])
    found = average[["mean", "lower", "upper", "p_positive", "natural_mean"]].tolist()
    assert found == pytest.approx([0.5, *ends, 1 - below(0), 1], abs=2e-3)
    assert average["averaged_with"] == "a, b"
    assert "The best model, c, has no such effect" in average["warning"]


def test_there_is_no_average_without_every_evidence():
    average = rivals([-10, np.nan, -20])
    assert np.isnan(average["mean"])
    assert "for lack of an evidence for b" in average["warning"]
