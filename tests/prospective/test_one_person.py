"""`assess` and `track` against sums over a grid, and against each other."""

from pathlib import Path

import discounters as d
import numpy as np
import pandas as pd
import pytest
import quadrature
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.api.truth import groups_of
from bayes_dl.evaluation.cohorts import newcomers
from bayes_dl.paradigms import paradigm_names

QUIET = {"seed": 1, "progress": False}
# Some of the simulated discounters always choose alike, so that the model says little about them.
pytestmark = pytest.mark.filterwarnings("ignore:.*parameters mean little", "ignore:One option was chosen")
# Any population will do as a prior, so these tests cut their fits short.
short_fit = pytest.mark.filterwarnings("ignore:.*Not converged")


def read(frame):
    return bdl.read(frame, paradigm="discounting")


@pytest.fixture(scope="module")
def people():
    """40 simulated discounters, of whom the patients are more impatient."""
    group = np.resize(["control", "patient"], 40)
    eta = np.random.default_rng(0).normal(d.MU + 0.5 * (group == "patient"), d.SIGMA)
    frame = bdl.simulate(
        d.model(), d.task(24), parameters=pd.DataFrame({"k": special.ndtr(eta)}), seed=1
    ).to_frame()
    return frame.assign(group=group.repeat(24), participant="secret" + frame["participant"])


@pytest.fixture(scope="module")
def fit(people):
    return bdl.fit(read(people[48:]), d.model(), formula="~ group", jobs=1, **QUIET)


def populations(fit, group):
    """(grid, draw): the density of each draw of the population, and its share below each point."""
    draws = fit.tree["posterior"]
    mu, effect, sigma = (draws[name].to_numpy().ravel() for name in ("mu", "effect", "sigma"))
    normal = stats.norm(mu + effect * {"control": -1, "patient": 1}[group] / np.sqrt(2), sigma)
    return normal.pdf(d.GRID[:, None]), normal.cdf(d.GRID[:, None])


def prior_on_grid(fit, group):
    return populations(fit, group)[0].mean(axis=1) * (d.GRID[1] - d.GRID[0])


def likelihood_on_grid(run):
    chances = d.waits(d.GRID, run)
    return np.where(run["choice"] == "later", chances, 1 - chances).prod(axis=1)


def assert_as_on_grid(row, fit, group, likelihood):
    prior, (density, below) = prior_on_grid(fit, group), populations(fit, group)
    posterior = prior * likelihood / (prior @ likelihood)
    k, middles = special.ndtr(d.GRID), posterior.cumsum() - posterior / 2
    sd = np.sqrt(posterior @ k**2 - (posterior @ k) ** 2)
    assert row["estimate"] == pytest.approx(posterior @ k, abs=0.1 * sd)
    assert [row["lower"], row["upper"]] == pytest.approx(np.interp([0.025, 0.975], middles, k), abs=0.3 * sd)
    mass, edges = np.histogram(100 * below, 1000, (0, 100), weights=density * likelihood[:, None])
    ranks = np.interp([0.5, 0.025, 0.975], mass.cumsum() / mass.sum(), edges[1:])
    assert row[["percentile", "percentile_lower", "percentile_upper"]].tolist() == pytest.approx(
        ranks, abs=2.5
    )


@pytest.mark.parametrize("against", [None, "control"])
def test_an_assessment_is_that_of_a_grid(fit, people, against):
    found = fit.assess(read(people[:48]), covariates=against and {"group": against}, **QUIET)
    for position, (_, run) in enumerate(people[:48].groupby("participant")):
        group, likelihood = against or run["group"].iloc[0], likelihood_on_grid(run)
        assert_as_on_grid(found.table.iloc[position], fit, group, likelihood)
        beyond_guessing = np.log(prior_on_grid(fit, group) @ likelihood) + 24 * np.log(2)
        assert found.participants["log_bf_guessing"][position] == pytest.approx(beyond_guessing, abs=0.1)
    assert "not a diagnosis" in repr(found)
    assert len(found.plot().figure.axes) == 3


def test_tracking_predicts_updates_and_picks_offers_as_a_grid_does(fit, people):
    tracker, prior = fit.track(covariates={"group": "control"}, seed=1), prior_on_grid(fit, "control")
    candidates = pd.concat([d.OFFERS.assign(amount_later=amount) for amount in (11, 14, 18, 25, 40)])
    chances = d.waits(d.GRID, candidates)
    for trial in range(24):
        posterior = prior * likelihood_on_grid(people[:trial])
        posterior /= posterior.sum()
        offer = people.iloc[trial][list(d.OFFERS)].to_dict()
        expected = posterior @ d.waits(d.GRID, people[trial : trial + 1])[:, 0]
        assert tracker.predict(**offer)["later"] == pytest.approx(expected, abs=0.03)
        gains = stats.bernoulli.entropy(posterior @ chances) - posterior @ stats.bernoulli.entropy(chances)
        picked = (candidates == pd.Series(tracker.best_offer(candidates))).all(axis=1)
        assert gains[picked].max() > 0.93 * gains.max()
        tracker.observe(**offer, choice=people["choice"][trial])
    assert_as_on_grid(tracker.parameters.iloc[0], fit, "control", likelihood_on_grid(people[:24]))


def test_a_learners_next_choice_is_predicted_as_on_a_grid(fits, igt):
    fit, who = fits["hierarchical"], igt.participants[0]
    mu, sigma = (fit.tree["posterior"][name].to_numpy().ravel() for name in ("mu", "sigma"))
    prior = stats.norm.pdf(quadrature.ETA[:, None], mu, sigma).mean(axis=1)
    so_far = np.exp(quadrature.pointwise_on_grid(igt, who).cumsum(axis=1))
    expected = prior @ so_far / np.append(prior.sum(), (prior @ so_far)[:-1])
    tracker, predicted = fit.track(seed=1), []
    for trial in igt.select(participant=who).to_frame()[["deck", "gain", "loss"]].to_dict("records"):
        predicted.append(tracker.predict()[trial["deck"]])
        tracker.observe(**trial)
    assert predicted == pytest.approx([0.25, *expected], abs=0.04)


def test_a_shared_reference_gives_the_same_and_holds_nobody(fit, people, tmp_path):
    fit.to_reference().save(tmp_path / "reference.nc")
    fit.save(tmp_path / "fit.nc")
    assert b"secret" in (tmp_path / "fit.nc").read_bytes()
    assert b"secret" not in (tmp_path / "reference.nc").read_bytes()
    new = read(people[:24])
    for name in ("reference.nc", "fit.nc"):
        again = bdl.load_reference(tmp_path / name).assess(new, **QUIET)
        pd.testing.assert_frame_equal(again.table, fit.assess(new, **QUIET).table)
    with pytest.raises(bdl.InputError, match="load_reference"):
        bdl.load(tmp_path / "reference.nc")


def test_a_reference_of_format_2_opens_whole():
    """The file is never rewritten. The probabilities are those that the version which saved it gave."""
    reference = bdl.load_reference(Path(__file__).with_name("reference_format_2.nc"))
    assert "fitted to 8 people on igt" in repr(reference)
    assert [issue.code for issue in reference._record.issues] == ["reference_fit_had_warnings"]
    with pytest.warns(bdl.ResultWarning, match="had warnings"):
        tracker = reference.track(covariates={"group": "control"}, seed=1)
    for deck, gain, loss in [("A", 1, 0), ("A", 1, 0), ("A", 1, 3), ("C", 0.5, 0), ("C", 0.5, 0)]:
        tracker.observe(deck=deck, gain=gain, loss=loss)
    assert tracker.predict().tolist() == pytest.approx([0.025, 0.067, 0.841, 0.067], abs=0.02)


def test_someone_whom_the_model_does_not_describe_is_flagged(fit, people):
    run = people[:24]
    orderly, odd = np.resize(["later", "sooner", "later", "sooner"], 24), ["sooner"] * 24
    choices = {
        "orderly": orderly,
        "guesser": np.random.default_rng(0).choice(["later", "sooner"], 24),
        "odd": odd,
    }
    trials = read(pd.concat(run.assign(participant=who, choice=own) for who, own in choices.items()))
    with pytest.warns(bdl.ResultWarning, match="parameters mean little"):
        found = fit.assess(trials, **QUIET).participants
    assert found["described"].tolist() == [True, False, False]
    assert "guessing" in found["warning"][1]
    assert "fixed liking" in found["warning"][2]


def test_another_schedule_is_warned_of_and_the_same_is_not(fits, cohort, igt):
    fit, who = fits["hierarchical"], cohort.participants[0]
    assert not fit.assess(igt, **QUIET).table["warning"].str.contains("schedule").any()
    with pytest.warns(bdl.ResultWarning, match="task differs from the reference's: the"):
        fit.assess(cohort.select(task="sgt", participant=who), **QUIET)
    with pytest.warns(bdl.ResultWarning, match="there are 20 trials, against 40"):
        fit.assess(bdl.read(igt.to_frame()[:20], scale=1), **QUIET)


@pytest.mark.filterwarnings("ignore:At scale 10")
def test_what_cannot_be_compared_is_refused(fit, fits, people, igt):
    new, learners = people[:24], fits["hierarchical"]
    tracker = learners.track()
    for attempt, message in [
        (lambda: fit.assess(igt), "paradigm discounting"),
        (
            lambda: fit.assess(bdl.read(new, paradigm="discounting", scale=10)),
            "scale 1, and these trials' 10",
        ),
        (lambda: fit.assess(read(new.drop(columns="group"))), "depends on group"),
        (lambda: fit.assess(read(new.assign(group="other"))), "only as control, patient"),
        (lambda: fit.track(covariates={"age": 3}), "Unknown covariate"),
        (lambda: fits["individual"].assess(igt), "has no population"),
        (lambda: tracker.observe(deck="E", gain=1, loss=0), "Unknown deck 'E'"),
        (lambda: tracker.observe(deck="A", gain=1), "Give loss too"),
        (lambda: tracker.observe(deck="A", gain=1, loss=-2), "never below 0"),
        (lambda: tracker.observe(deck="A", gain=np.nan, loss=0), "must be a number"),
        (lambda: tracker.predict(deck="A"), "no choice left"),
        (lambda: tracker.best_offer([{}]), "nothing is shown"),
    ]:
        with pytest.raises(bdl.InputError, match=message):
            attempt()
    assert "after 0 trials" in repr(tracker)


def steps_of(trials):
    """The trials as a tracker takes them."""
    frame = trials.to_frame()
    if trials.paradigm.name != "balloons":
        return frame.filter([*trials.paradigm.columns, "afresh"]).to_dict("records")
    return [
        {"opportunity": i, "pump": "pump" if i <= pumps else "stop", "burst": burst == "1" and i == pumps}
        for pumps, burst in zip(frame["pumps"].astype(int), frame["explosion"], strict=True)
        for i in range(1, pumps + 1 + (burst == "0"))
    ]


def assert_tracked_as_assessed(trials, model):
    """The predictions, one choice after another, must multiply to the evidence."""
    fit = bdl.fit(trials, model, draws=30, tune=30, jobs=1, **QUIET)
    new = trials.select(participant=trials.participants[0])
    whole, tracker, log_evidence = fit.assess(new, **QUIET), fit.track(seed=1), []
    choices = ["pump"] if trials.paradigm.name == "balloons" else trials.paradigm.choice_columns
    for step in steps_of(new):
        for choice in choices:
            before = {name: step[name] for name in list(step)[: list(step).index(choice)]}
            stretch = {"afresh": step["afresh"]} if "afresh" in step else {}
            log_evidence.append(np.log(tracker.predict(**before, **stretch)[step[choice]]))
        tracker.observe(**step)
    choices, predicted = whole.participants[["choices", "predicted"]].iloc[0]
    assert sum(log_evidence[-int(choices) :]) == pytest.approx(choices * np.log(predicted), abs=0.4)
    assert tracker.parameters["percentile"].tolist() == pytest.approx(
        whole.table["percentile"].tolist(), abs=5
    )


@pytest.mark.slow
@pytest.mark.parametrize("paradigm", paradigm_names())
@short_fit
def test_every_paradigm_is_tracked_as_it_is_assessed(paradigm):
    model, task = (
        d.smallest_model(paradigm),
        bdl.get_task(paradigm, n_trials=8 if paradigm == "balloons" else 30),
    )
    population = dict.fromkeys(model.parameters, (-0.5, 0.5))
    trials = bdl.simulate(model, task, population=population, n_participants=6, seed=1)
    if paradigm in ("happiness", "two_choice"):
        with pytest.raises(bdl.InputError, match="A tracker follows choices alone"):
            assert_tracked_as_assessed(trials, model)
        return
    assert_tracked_as_assessed(trials, model)


@short_fit
def test_tracking_follows_learning_that_starts_afresh(igt):
    frame = igt.to_frame()
    restarted = bdl.read(frame.assign(afresh=(frame["trial"] - 1) // 10), scale=1)
    assert_tracked_as_assessed(restarted, quadrature.one_parameter_model())


@pytest.mark.slow
@short_fit
@pytest.mark.filterwarnings("ignore:Some runs are identical")
def test_a_joint_fit_gives_the_population_of_the_visit_that_is_played(people):
    later = people.assign(session=2, choice=np.where(people["delay_later"] > 5, "sooner", people["choice"]))
    visits = read(pd.concat([people.assign(session=1), later])[lambda rows: rows["group"] == "control"])
    fit = bdl.fit(visits, d.model(), joint="correlated", draws=60, tune=60, jobs=1, **QUIET)
    first, second = fit.population.itertuples()
    assert second.median > 2 * first.median
    for row in (first, second):
        before = fit.track(task=row.task, seed=1).parameters.iloc[0]
        assert before["lower"] < row.median < before["upper"]
        assert before["estimate"] == pytest.approx(special.ndtr(row.mu / np.hypot(1, row.sigma)), rel=0.15)
    with pytest.raises(bdl.InputError, match="Say which is meant"):
        fit.track()


@pytest.mark.slow
@short_fit
def test_correlations_and_spreads_reach_the_reference_and_the_planned_people(people, tmp_path):
    options = {"formula": "~ group", "spread": "~ group", "population": "correlated", "draws": 60, "tune": 40}
    fit = bdl.fit(read(people[: 24 * 12]), "dd_hyperbolic", jobs=1, **options, **QUIET)
    fit.to_reference().save(tmp_path / "reference.nc")
    record, planned = fit._record, groups_of(fit, "group", d.task(4))
    for group in planned:
        covariates = pd.DataFrame({"group": [group] * 200})
        theta = newcomers(record, covariates, np.arange(record.phi[0].size), np.random.default_rng(0))
        eta = special.ndtri(theta.reshape(2, -1) / [[1], [5]])
        (shared,) = bdl.load_reference(tmp_path / "reference.nc")._record.priors(covariates[:1], "four")
        for normal in (shared.as_normal, planned[group].latent.as_normal):
            sd = np.sqrt(np.diag(normal.covariances[0]))
            assert (normal.means[0] - eta.mean(axis=1)) / sd == pytest.approx(0, abs=0.03)
            assert (normal.covariances[0] - np.cov(eta)) / np.outer(sd, sd) == pytest.approx(0, abs=0.06)
    apart = bdl.design(fit, separate="group", tasks=[d.task(24)], simulated=500, **QUIET).separation.iloc[0]
    assert apart["correct"] > 0.5 + 3 * apart["se"]
