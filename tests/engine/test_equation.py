"""The kernels of the Hamiltonian move, against differences of the exact density in NumPy."""

import numpy as np
import pytest
from scipy import stats

import bayes_dl as bdl
from bayes_dl.engine.kernel.equation import Coordinates
from bayes_dl.engine.kernel.force import CHAINS, Force
from bayes_dl.inference.hierarchical.moves.hamiltonian import Metric, follow_trajectory
from bayes_dl.inference.options import FitOptions

LINKS = {
    "A": {"link": "approximate_probit"},
    "alpha": {"link": "logistic", "sigma_family": "halfcauchy"},
    "lambda": {"range": None, "link": "log"},
}
POPULATIONS = {
    "plain": {"priors": LINKS},
    "shared": {"joint": "shared", "formula": "~ age"},
    "rich": {"joint": "correlated", "population": "correlated", "formula": "~ group", "spread": "~ age"},
}


def at_random(cohort, options, float32=False):
    """Five people, who leave spare lanes, at a random point. Returns the problem, the force, x and z."""
    trials = cohort.select(participant=cohort.participants[:5])
    model = bdl.get_model("wsls" if "population" in options else "pvl_delta")._definition
    problem = FitOptions(**options).problem(
        model, trials if "joint" in options else trials.select(task="igt")
    )
    population = problem.population
    rng = np.random.default_rng(0)
    phi = rng.normal(-0.5, 0.3, (population.entries, CHAINS))
    force = Force(problem.likelihood, population, float32)
    force.tune(rng.uniform(0.1, 1, population.dim), phi)
    return problem, force, force.coordinates.from_phi(phi), rng.normal(0, 0.5, (population.dim, CHAINS, 5))


@pytest.mark.parametrize(("float32", "tolerance"), [(False, 1e-5), (True, 1e-3)])
@pytest.mark.parametrize("options", POPULATIONS.values(), ids=POPULATIONS)
def test_the_force_is_the_gradient_of_the_exact_density(cohort, options, float32, tolerance):
    problem, force, x, z = at_random(cohort, options, float32)
    population = problem.population
    likelihood = problem.likelihood
    weights = np.random.default_rng(1).integers(3, size=z.shape[1:]) / 2
    force.weigh(weights)

    def log_density(x, z):
        phi = force.coordinates.to_phi(x)
        of_people = weights * likelihood.loglik(population.latent(phi, z)) + stats.norm.logpdf(z).sum(axis=0)
        return (
            of_people.sum(axis=1)
            + population.log_prior(phi)
            + force.coordinates.log_jacobian(phi).sum(axis=0)
        )

    position = force.packed(x, z)
    expected = [
        (log_density(*force.unpacked(position + step)) - log_density(*force.unpacked(position - step))) / 2e-5
        for step in 1e-5 * np.eye(len(position))[:, :, None]
    ]
    np.testing.assert_allclose(force.packed(*force(x, z)), expected, rtol=tolerance, atol=tolerance)


def test_the_coordinates_have_their_inverse_and_jacobian():
    coordinates = Coordinates(slice(1, 3), np.array([[0.001], [50]]))
    phi = np.tile(np.linspace(-14, 5, 39), (3, 1))
    np.testing.assert_allclose(coordinates.to_phi(coordinates.from_phi(phi)), phi, atol=1e-12)
    x_by_phi = (coordinates.from_phi(phi + 1e-5) - coordinates.from_phi(phi - 1e-5)) / 2e-5
    np.testing.assert_allclose(coordinates.log_jacobian(phi), -np.log(x_by_phi), atol=1e-8)


def test_a_trajectory_is_the_leapfrog_and_can_be_retraced(cohort):
    _, force, x, z = at_random(cohort, POPULATIONS["plain"])
    rng = np.random.default_rng(2)
    metric = Metric(rng.normal(0, 0.1, (len(x), len(x))), rng.uniform(0.1, 0.5, (len(z), 1, 5)))
    size = rng.uniform(0.02, 0.05, CHAINS)
    z_size = size[:, None] * metric.z
    p = rng.normal(size=x.shape)
    q = rng.normal(size=z.shape)
    start = force.packed(x, z)
    position = start.copy()
    momentum = force.packed(p, q)
    for _ in range(7):
        for drift in (1, 0):
            by_x, by_z = force(x, z)
            p = p + size / 2 * (metric.x.T @ by_x)
            q = q + z_size / 2 * by_z
            x = x + drift * size * (metric.x @ p)
            z = z + drift * z_size * q
    follow_trajectory(force, metric, position, momentum, size, 7)
    np.testing.assert_allclose([position, momentum], [force.packed(x, z), force.packed(p, q)], atol=1e-10)
    follow_trajectory(force, metric, position, -momentum, size, 7)
    np.testing.assert_allclose(position, start, atol=1e-10)


def test_a_diverged_position_is_safe_and_spoils_no_other_chain(cohort):
    _, force, x, z = at_random(cohort, POPULATIONS["plain"], float32=True)
    before = force(x, z)
    x[:, 1:] = np.nan, np.inf, -1e300
    for expected, found in zip(before, force(x, z), strict=True):
        np.testing.assert_array_equal(found[:, 0], expected[:, 0])


def test_arrays_of_the_wrong_shape_never_reach_the_kernels(cohort):
    _, force, x, z = at_random(cohort, POPULATIONS["plain"])
    for wrong in [(x[1:], z), (x, z[1:]), (x, z[..., 1:]), (x[:, :3], z[:, :3])]:
        with pytest.raises(ValueError, match="do not fit"):
            force(*wrong)
