"""The kernels of the population's equation, against its NumPy form and differences of that."""

import numpy as np
import pandas as pd
import pytest

import bayes_dl as bdl
from bayes_dl.data.design import Design
from bayes_dl.data.formula import TASK
from bayes_dl.engine.kernel.equation import Equation
from bayes_dl.engine.population import Population

KNOWN = {"levels": {"group": list("abc")}, "standardised": {"age": (40, 10)}}
DRUG_TRIAL = Design({"a": [("group",), ("age",), ("group", TASK)]}, spread={"b": [("group",)]}, **KNOWN)


def population_of(design, people, copies, correlated):
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame({"group": np.resize(list("abc"), people), "age": rng.normal(40, 10, people)})
    return Population({name: bdl.Parameter(name) for name in "ab"}, design, covariates, copies, correlated)


@pytest.mark.parametrize(
    ("design", "people", "copies", "correlated"),
    [(Design(), 1, 1, False), (Design(), 16, 2, False), (DRUG_TRIAL, 11, 4, False), (DRUG_TRIAL, 5, 2, True)],
)
def test_the_kernels_give_eta_and_its_derivatives(design, people, copies, correlated):
    population, rng = population_of(design, people, copies, correlated), np.random.default_rng(1)
    values = np.concatenate(list(population.values(rng.normal(0, 0.5, (population.entries, 3))).values()))
    z, weights, direction = rng.normal(size=(3, population.dim, 3, people))

    def eta(values, z):
        return population.eta_given({name: values[at] for name, at in population.entries_of.items()}, z)

    equation = Equation(population)
    np.testing.assert_allclose(equation.eta(values, z), eta(values, z), atol=1e-12)
    by_values, by_z = equation.pullback(values, z, weights)
    for entry, step in enumerate(1e-6 * np.eye(len(values))[:, :, None]):
        change = (eta(values + step, z) - eta(values - step, z)) / 2e-6
        np.testing.assert_allclose(by_values[entry], (change * weights).sum(axis=(0, 2)), atol=1e-6)
    change = eta(values, z + direction) - eta(values, z)
    np.testing.assert_allclose((by_z * direction).sum(axis=0), (change * weights).sum(axis=0), atol=1e-10)


def test_arrays_of_the_wrong_shape_never_reach_the_kernels():
    equation = Equation(population_of(Design(), 5, 1, False))
    for values, z in [((3, 2), (2, 2, 5)), ((4, 2), (2, 3, 5)), ((4, 2), (2, 2, 9)), ((4, 0), (2, 0, 5))]:
        with pytest.raises(ValueError, match="do not fit"):
            equation.eta(np.ones(values), np.ones(z))
