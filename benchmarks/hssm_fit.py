"""HSSM's analytical diffusion model on the data of Cavanagh et al. (2011).

HSSM has an environment of its own, so this file imports nothing of ours. `against_hssm.py` runs it as
`python hssm_fit.py DATA OUT SEED CHAINS`. It saves its CPU time and its draws.
"""

import os
import sys

import hssm
import numpy as np
import nutpie
import pandas as pd

# By HSSM's name: its link, and the prior mean of the population's mean.
PARAMETERS = {"v": ("identity", 0), "a": ("log", 0), "z": ("logit", 0), "t": ("log", -1)}


def regression(name: str) -> dict:
    link, mean = PARAMETERS[name]
    priors = {
        "Intercept": {"name": "Normal", "mu": mean, "sigma": 1},
        "1|subj_idx": {"name": "Normal", "mu": 0, "sigma": {"name": "HalfNormal", "sigma": 0.5}},
    }
    return {"name": name, "formula": f"{name} ~ 1 + (1|subj_idx)", "link": link, "prior": priors}


def main(data: str, out: str, seed: str, chains: str) -> None:
    table = pd.read_csv(data)
    table["response"] = 2 * table["response"] - 1
    model = hssm.HSSM(
        table[["subj_idx", "rt", "response"]],
        model="ddm",
        loglik_kind="analytical",
        include=[regression(name) for name in PARAMETERS],
        prior_settings=None,
    )
    graph = model.pymc_model
    compiled = nutpie.compile_pymc_model(
        graph,
        backend="jax",
        gradient_backend="jax",
        var_names=[variable.name for variable in graph.free_RVs],
        initial_points=model.initvals,
        jitter_rvs=set(),
    )
    tree = nutpie.sample(compiled, chains=int(chains), cores=1, seed=int(seed), progress_bar=False)
    seconds = sum(os.times()[:4])

    posterior = tree["posterior"]
    mu = np.stack([posterior[f"{name}_Intercept"] for name in PARAMETERS], axis=-1)
    sigma = np.stack([posterior[f"{name}_1|subj_idx_sigma"] for name in PARAMETERS], axis=-1)
    z = np.stack([posterior[f"{name}_1|subj_idx_offset"] for name in PARAMETERS], axis=-2)
    people = mu[..., None] + sigma[..., None] * z
    np.savez(out, seconds=seconds, mu=mu, sigma=sigma, people=people)


if __name__ == "__main__":
    main(*sys.argv[1:])
