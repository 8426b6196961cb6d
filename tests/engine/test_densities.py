"""Timed responses and ratings: densities against values of high precision, and draws against densities."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_dl as bdl
from bayes_dl.engine.arrays import Arrays
from bayes_dl.engine.interface import bind
from bayes_dl.modelling.responses.diffusion import Diffusion
from bayes_dl.modelling.responses.races import Ballistic, RacingDiffusions, TruncatedBallistic
from bayes_dl.modelling.responses.rating import Rating
from bayes_dl.modelling.responses.timing import OMITTED, unit_quadrature
from bayes_dl.modelling.runs import Runs

TAU, LONGEST = 0.3, 4.0
# Each is a kind and the arguments of its decision process.
PROCESSES = {
    "diffusion": (Diffusion, (0.8, 1.5, 0.35, 0)),
    "no drift": (Diffusion, (0, 0.7, 0.5, 0)),
    "against a near boundary": (Diffusion, (-4, 2.5, 0.93, 0)),
    "varying drift": (Diffusion, (-1, 2, 0.6, 1.5)),
    "race": (RacingDiffusions, ([2, 0, -0.7], 1.2)),
    "lba": (Ballistic, ([1.5, 0.5, -0.5], 0.6, 0.4, 1)),
    "lba, mostly negative": (Ballistic, ([-2, -1.2], 0.5, 0.3, 0.8)),
    "lba from one point": (Ballistic, ([1.5, -0.5], 0, 0.8, 1)),
    "lba from nearly one": (Ballistic, ([1.5, -0.5], 0.006, 0.8, 1)),
    "truncated lba": (TruncatedBallistic, ([1.5, 0.5, -0.5], 0.6, 0.4, 1)),
}
each_process = pytest.mark.parametrize("name", PROCESSES)


class AtOnce(Arrays):
    """An engine of constants alone, which are computed with NumPy. Their last axis holds the lanes."""

    def shape_of(self, x):
        return x.shape[:-1]


def columns(options, deadline=None):
    return [SimpleNamespace(options=options), SimpleNamespace(deadline=deadline)]


def timed(kind, own, *, tau=0, contaminants=0, deadline=None):
    """A bound response of one lane, on which the engine computes at once."""
    options = len(own[0]) if kind.by_option else 2
    arguments = tuple(np.asarray(x, dtype=float)[..., None] for x in (tau, contaminants, LONGEST, *own))
    return kind(("choice", "rt"), arguments).bound(AtOnce(), columns(options, deadline))


def log_density(response, option, times):
    return response.log_density(AtOnce(), [np.array([float(option)]), np.array(times, dtype=float, ndmin=1)])


def mass(response, option, first, last):
    """Integrate the density between two response times, in 200 panels of ln(decision time)."""
    tau = response.arguments[0].item()
    nodes, weights = unit_quadrature(12)
    before = 0
    if first < tau:
        before = (min(last, tau) - first) * np.exp(log_density(response, option, tau / 2)).item()
    if last <= tau:
        return before
    edges = np.linspace(np.log(max(first - tau, 1e-9)), np.log(last - tau), 201)
    t = np.exp(edges[:-1, None] + np.diff(edges)[:, None] * nodes)
    density = np.exp(log_density(response, option, tau + t.ravel())).reshape(t.shape)
    return before + (density * t) @ weights @ np.diff(edges)


def from_reference(row):
    """The response of a reference row, whose time is also its deadline if it is an omission."""
    deadline = row.t if row.choice == "none" else None
    if row.quantity.startswith("wiener"):
        return timed(Diffusion, (row.v, row.a, row.w, row.sv), deadline=deadline)
    drifts = [float(drift) for drift in row.drifts.split(";")]
    if row.quantity == "wald_race":
        return timed(RacingDiffusions, (drifts, row.b), deadline=deadline)
    kind = Ballistic if row.quantity == "lba" else TruncatedBallistic
    return timed(kind, (drifts, row.A, row.b - row.A, row.s), deadline=deadline)


@pytest.mark.parametrize(
    "quantity", ["wiener", "wiener_survival", "wiener_cdf", "wald_race", "lba", "lba_truncated"]
)
def test_densities_match_values_of_high_precision(real, quantity):
    table = pd.read_csv(real / "reference" / "response_densities.csv", dtype={"choice": str, "drifts": str})
    rows = table[table["quantity"] == quantity]
    found = []
    for row in rows.itertuples():
        response = from_reference(row)
        option = int({"none": 0, "lower": 0, "upper": 1}.get(row.choice, row.choice))
        if quantity == "wiener_cdf":
            found.append(log_cdf(response, option, row.t))
        else:
            found.append(log_density(response, option, OMITTED if row.choice == "none" else row.t).item())
    assert len(found) > 100
    assert found == pytest.approx(rows["log_value"].tolist(), rel=1e-9, abs=1e-9)


def log_cdf(response, option, t):
    """Integrate in logs, on panels that grow finer towards t, where a small CDF has all its mass."""
    nodes, weights = unit_quadrature(16)
    edges = t * special.expit(np.linspace(-30, 30, 241))
    times = edges[:-1, None] + np.diff(edges)[:, None] * nodes
    widths = np.diff(edges)[:, None] * weights
    return special.logsumexp(log_density(response, option, times.ravel()), b=widths.ravel())


@each_process
@pytest.mark.parametrize("deadline", [0.2, 0.34, 1.2, None])
def test_responses_and_omissions_have_a_total_chance_of_one(name, deadline):
    response = timed(*PROCESSES[name], tau=TAU, contaminants=0.1, deadline=deadline)
    options = range(response.options)
    if deadline is None:
        masses = [mass(response, j, 0, LONGEST) + mass(response, j, LONGEST, 1e5) for j in options]
        omitted = 0
    else:
        masses = [mass(response, j, 0, deadline) for j in options]
        omitted = np.exp(log_density(response, 0, OMITTED)).item()
    # An LBA's times have a tail of 1 / t, of which this much lies beyond the last one integrated.
    assert sum(masses) + omitted == pytest.approx(1, abs=1e-9 if deadline or "lba" not in name else 1e-4)
    chances = response.choice_probabilities()[:, 0]
    assert chances == pytest.approx(np.divide(masses, sum(masses)), abs=1e-3)


@each_process
@pytest.mark.parametrize("deadline", [1.2, None])
def test_draws_have_the_density(name, deadline):
    response = timed(*PROCESSES[name], tau=TAU, contaminants=0.05, deadline=deadline)
    size = 100_000
    many = response.map(lambda x: np.broadcast_to(x[..., None], (*x.shape[:-1], 4, size // 4)))
    option, time = many.draw(np.random.default_rng(0))
    assert option.shape == time.shape == (4, size // 4)

    last = deadline or LONGEST
    edges = [0, TAU, *np.quantile(time[(time > TAU) & (time < last)], np.arange(1, 12) / 12), last]
    cells = [(j, *ends) for j in range(response.options) for ends in pairwise(edges)]
    counts = [((option == j) & (time > low) & (time <= high)).sum() for j, low, high in cells]
    expected = [size * mass(response, *cell) for cell in cells]
    if size - sum(expected) > 5:
        counts.append((time > last).sum())
        expected.append(size - sum(expected))
    assert stats.chisquare(counts, expected, sum_check=False).pvalue > 1e-4
    assert (time > last).sum() == (time == OMITTED).sum() or deadline is None


@pytest.mark.parametrize("start_range", [0, 1e-20, 1e-14, 1e-9, 1e-5, 3e-3, 1e-2, 3e-2])
def test_an_lba_stays_exact_as_its_range_of_starts_vanishes(start_range):
    """The plain form averages over the starts by quadrature, in which nothing cancels."""
    drifts = np.array([1, 2.5])
    t = np.geomspace(0.05, 20, 30)
    nodes, weights = unit_quadrature(20)
    needed = (0.8 + start_range * nodes) / t[:, None]
    density = (stats.norm.pdf(needed, drifts[0], 0.9) * needed) @ weights / t
    survival = stats.norm.cdf(needed, drifts[1], 0.9) @ weights
    expected = np.log(density * survival / (1 - stats.norm.cdf(0, drifts, 0.9).prod()))
    response = timed(Ballistic, (drifts, start_range, 0.8, 0.9))
    assert log_density(response, 0, t) == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_racers_that_all_drift_away_may_never_finish():
    response = timed(RacingDiffusions, ([-0.5, -0.2], 1))
    size = 20_000
    _, time = response.map(lambda x: x.repeat(size, axis=-1)).draw(np.random.default_rng(0))
    never = (1 - np.exp(-1)) * (1 - np.exp(-0.4))
    assert stats.binomtest(int((time == OMITTED).sum()), size, never).pvalue > 1e-4
    assert log_density(response, 0, OMITTED) == 0


def agent_for(kind, own):
    """An agent whose parameters are the non-decision time, the contaminants and each number of `own`."""
    names = [f"x{position}" for position in range(2 + len(np.hstack(own)))]

    class Decider(bdl.Agent):
        parameters = {name: bdl.Parameter(name) for name in names}

        def step(self, p, state, trial):
            tau, share, *x = (p[name] for name in names)
            timing = {"non_decision": tau, "contaminants": share, "longest": LONGEST}
            if kind is Diffusion:
                trial.diffuse("choice", drift=x[0], separation=x[1], start=x[2], drift_sd=x[3], **timing)
            elif kind is RacingDiffusions:
                trial.race("choice", drifts=x[:-1], threshold=x[-1], **timing)
            else:
                shape = {"start_range": x[-3], "gap": x[-2], "drift_sd": x[-1]}
                trial.ballistic(
                    "choice", drifts=x[:-3], truncated=kind is TruncatedBallistic, **shape, **timing
                )

    return bdl.get_model(Decider)._definition


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("name", ["varying drift", "race", "lba", "lba from nearly one", "truncated lba"])
@pytest.mark.parametrize("deadline", [0.45, 2.5])
@pytest.mark.parametrize("engine", ["fused", pytest.param("scan", marks=pytest.mark.exhaustive)])
def test_both_engines_give_these_densities_and_their_gradients(name, deadline, engine):
    """The times fall before tau and on both sides of each series' switch, and the last is an omission."""
    kind, own = PROCESSES[name]
    options = len(own[0]) if kind.by_option else 2
    times = np.array([*(deadline * np.array([0.1, 0.14, 0.3, 0.7, 0.85, 0.99])), OMITTED])
    choices = np.arange(len(times)) % options
    point = np.hstack([TAU, 0.05, *own])

    def expected(x):
        arguments = (x[2 : 2 + options], *x[2 + options :]) if kind.by_option else x[2:]
        response = timed(kind, arguments, tau=x[0], contaminants=x[1], deadline=deadline)
        return sum(log_density(response, *trial).item() for trial in zip(choices, times, strict=True))

    slopes = [(expected(point + step) - expected(point - step)) / 2e-6 for step in 1e-6 * np.eye(len(point))]
    definition = agent_for(kind, own)
    columns = {"choice": bdl.Paradigm.choice(options), "rt": bdl.Paradigm.time(deadline=deadline)}
    values = {"choice": choices, "rt": times, "afresh": 0 * choices, "block": 0 * choices}
    runs = Runs(
        ("one",),
        definition.layout(bdl.Paradigm("timed", columns)),
        {column: row[None].astype(float) for column, row in values.items()},
        np.arange(len(times))[None],
    )
    scorer = bind(definition.program, runs, engine)
    for float32, error in [(False, 1e-6), (True, 1e-3)]:
        value, gradient = scorer.gradient(point[:, None], float32)
        assert value.item() == pytest.approx(expected(point), rel=1e-4 if float32 else 1e-10)
        assert gradient[:, 0] == pytest.approx(slopes, rel=error, abs=error)


def test_a_contaminant_is_told_by_its_time():
    process = PROCESSES["diffusion"]
    response = timed(*process, tau=TAU, contaminants=0.1)
    times = np.array([0.1, 0.8, 3.9, 4.1])
    deliberate = 0.9 * np.exp(log_density(timed(*process, tau=TAU), 1, times))
    stray = np.where(times < LONGEST, 0.1 / 2 / LONGEST, 0)
    assert np.exp(log_density(response, 1, times)) == pytest.approx(deliberate + stray, rel=1e-12)
    found = response.contaminant_probability(AtOnce(), [np.ones(1), times])
    assert found == pytest.approx(stray / (deliberate + stray), rel=1e-12)
    assert deliberate[0] == 0
    # Past the contaminants' range, a far tail is kept and is not floored.
    plain = log_density(timed(*process, tau=TAU), 1, 500)
    assert log_density(response, 1, 500) == pytest.approx(plain + np.log(0.9))


def test_the_baseline_of_times_is_a_distribution():
    nodes, weights = unit_quadrature(40)
    density = np.exp(Diffusion.baseline_log_density(columns(3, 2.0), [0, np.append(2 * nodes, OMITTED)]))
    assert 3 * 2 * density[:-1] @ weights + density[-1] == pytest.approx(1)


def test_a_rating_is_a_censored_normal():
    scale = [SimpleNamespace(low=1, high=7)]
    response = Rating(("mood",), (np.array([5.5]), np.array([2.0]))).bound(AtOnce(), scale)
    normal = stats.norm(5.5, 2)
    found = response.log_density(AtOnce(), [np.array([1, 2.5, 7])])
    assert found == pytest.approx([normal.logcdf(1), normal.logpdf(2.5), normal.logsf(7)], rel=1e-12)

    (drawn,) = response.map(lambda x: x.repeat(20_000)).draw(np.random.default_rng(0))
    counts = [(drawn == 1).sum(), *np.histogram(drawn[(drawn > 1) & (drawn < 7)], np.arange(1, 8))[0]]
    counts.append((drawn == 7).sum())
    assert stats.chisquare(counts, 20_000 * np.diff([0, *normal.cdf(np.arange(1, 8)), 1])).pvalue > 1e-4

    nodes, weights = unit_quadrature(40)
    baseline = np.exp(Rating.baseline_log_density(scale, [np.append(1 + 6 * nodes, [1, 7])]))
    assert 6 * baseline[:-2] @ weights + baseline[-2:].sum() == pytest.approx(1)
