"""The `pm.Model` of a mixture of models, with each person's membership summed out."""

from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_dl.arrays import Array
from bayes_dl.engine.definition import Definition
from bayes_dl.engine.population import Population
from bayes_dl.engine.pymc_choices import observe
from bayes_dl.engine.pymc_model import parameter_layer
from bayes_dl.modelling.runs import Runs


def build_mixture(
    labels: Sequence[str],
    models: Sequence[tuple[Definition, Population]],
    guess: Array,
    tasks: Mapping[str, Runs],
    engine: str,
) -> pm.Model:
    """A model's variables are "label::mu" and so on. `guess` has its row of log-likelihoods, or none."""
    people = next(iter(tasks.values())).participants
    with pm.Model(coords={"model": list(labels), "participant": people}) as mixture:
        shares, logliks = pm.Dirichlet("share", np.ones(len(labels)), dims="model"), []
        for label, (definition, population) in zip(labels, models, strict=False):
            with pm.Model(name=label) as own:
                theta = parameter_layer(own, definition, list(tasks), population)
            # The choices are observed once, below. This model only lends its log density.
            with pm.Model(coords={"participant": people}, model=None) as lender:
                observe(lender, definition, tasks, theta, engine)
            pointwise = pm.logp(lender["choice"], lender["scored_choice"], warn_rvs=False)
            logliks.append(pt.zeros(len(people))[lender["of_run"]].inc(pointwise))
        joint = pt.log(shares)[:, None] + pt.stack([*logliks, *guess])
        by_person = pt.logsumexp(joint, axis=0)
        pm.Deterministic("membership", pt.exp(joint - by_person), dims=("model", "participant"))
        pm.Potential("choices", by_person, dims="participant")
    return mixture
