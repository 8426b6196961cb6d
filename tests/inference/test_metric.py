"""The Hamiltonian metric, on normal posteriors whose stiffness is known."""

import numpy as np

from bayes_dl.inference.hierarchical.metric import HARMLESS_STIFFNESS, learn_metric


def test_only_a_person_on_a_thin_ridge_is_slowed_and_to_the_pace_that_is_harmless():
    rng, precisions, draws = np.random.default_rng(0), np.array([1, 2, 3, 4, 1e4]), 4000
    curvatures = np.eye(2) + precisions[:, None, None] * np.ones((2, 2))
    noise = rng.standard_normal((5, 2, draws))
    z = (np.linalg.cholesky(np.linalg.inv(curvatures)) @ noise).transpose(1, 2, 0)

    def gradients(x, z):
        """Each person's data pin down the sum of their two latent values, with their own precision."""
        return -x, -z - precisions * z.sum(axis=0)

    scales = learn_metric(gradients, rng.normal(size=(4, draws)), z).z[:, 0].T
    frequencies = np.linalg.eigvalsh(scales[:, :, None] * curvatures * scales[:, None, :])[:, -1] ** 0.5
    np.testing.assert_allclose(frequencies[-1], HARMLESS_STIFFNESS, rtol=1e-3)
    # The others keep the geometric mean of their SD and their gradient's inverse SD.
    expected = (np.linalg.inv(curvatures)[:-1, 0, 0] / curvatures[:-1, 0, 0]) ** 0.25
    np.testing.assert_allclose(scales[:-1, 0], expected, rtol=4 / draws**0.5)
