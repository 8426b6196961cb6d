"""The Hamiltonian metric, on normal posteriors whose stiffness is known."""

import numpy as np
import pandas as pd

import bayes_dl as bdl
from bayes_dl.data.design import Design
from bayes_dl.engine.population import Population
from bayes_dl.inference.hierarchical.chains import Chains
from bayes_dl.inference.hierarchical.metric import HARMLESS_STIFFNESS, learn_metric


class Ridges:
    """Each person's data pin down the sum of their two latent values, with their own precision."""

    def __init__(self, precisions):
        self.precisions = precisions

    def gradient(self, eta, float32):
        total = eta.sum(axis=0)
        return -self.precisions * total**2 / 2, np.stack([-self.precisions * total] * 2)


def test_only_a_person_on_a_thin_ridge_is_slowed_and_to_the_pace_that_is_harmless():
    rng, precisions, draws = np.random.default_rng(0), np.array([1, 2, 3, 4, 1e4]), 4000
    parameters = {name: bdl.Parameter(name) for name in "ab"}
    population = Population(parameters, Design(), pd.DataFrame(index=range(5)))
    curvatures = np.eye(2) + precisions[:, None, None] * np.ones((2, 2))
    noise = rng.standard_normal((5, 2, draws))
    z = (np.linalg.cholesky(np.linalg.inv(curvatures)) @ noise).transpose(1, 2, 0)
    phi = rng.normal(0, 1e-5, (4, draws))  # so that eta is z
    chains = Chains(Ridges(precisions), population, rng, phi, z, np.zeros((draws, 5)))

    scales = learn_metric(chains, phi, z, float32=False).z[:, 0].T
    frequencies = np.linalg.eigvalsh(scales[:, :, None] * curvatures * scales[:, None, :])[:, -1] ** 0.5
    np.testing.assert_allclose(frequencies[-1], HARMLESS_STIFFNESS, rtol=1e-3)
    # The others keep the geometric mean of their SD and their gradient's inverse SD.
    expected = (np.linalg.inv(curvatures)[:-1, 0, 0] / curvatures[:-1, 0, 0]) ** 0.25
    np.testing.assert_allclose(scales[:-1, 0], expected, rtol=4 / draws**0.5)
