"""Effective draws per CPU second of a hierarchical diffusion model: ours, and HSSM's analytical one.

HSSM needs an environment of its own, with `hssm==0.5.0` and `nutpie`. HSSM_PYTHON names its Python.
"""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measuring import SEEDS, Row, data_path, efficiency, in_new_python, over_seeds

FILE = "responses/cavanagh_theta_nn.csv"
READING = {"paradigm": "two_choice", "columns": {"participant": "subj_idx", "choice": "response"}}
# HSSM's starting point has a logit link and ours a probit. Everyone's is near a half, where one is the other
# times this, to within 0.1%.
PROBIT_PER_LOGIT = (2 * np.pi) ** 0.5 / 4
# HSSM's model in our terms. Its `a` is half of ours, and a twentieth of its responses are contaminants.
PRIORS = {
    "v": {"scale": 1, "mu": (0, 1), "sigma": 0.5},
    "a": {"scale": 2, "mu": (0, 1), "sigma": 0.5},
    "w": {"fixed": None, "mu": (0, PROBIT_PER_LOGIT), "sigma": 0.5 * PROBIT_PER_LOGIT},
    "tau": {"scale": 1, "mu": (-1, 1), "sigma": 0.5},
    "contaminants": 0.05,
}
# The order of the parameters in both programs' results.
ORDER = ("v", "a", "w", "tau")
# Its clock includes starting Python, importing, reading, compiling, the evidence and the maxima.
COLD_FIT = """
import os
import numpy as np
import bayes_dl as bdl
trials = bdl.read({file!r}, **{reading!r})
fit = bdl.fit(trials, "ddm", priors={priors!r}, seed={seed}, jobs=1, progress=False)
seconds = sum(os.times()[:4])
posterior, order = fit.tree["posterior"], list({order!r})
mu, sigma = (posterior[name].sel(parameter=order) for name in ("mu", "sigma"))
people = np.stack([posterior[name] for name in order], axis=2)
np.savez({out!r}, seconds=seconds, mu=mu, sigma=sigma, people=people)
"""


def _ours(seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        out = str(Path(folder) / "draws.npz")
        file = str(data_path(FILE))
        in_new_python(
            COLD_FIT.format(file=file, reading=READING, priors=PRIORS, order=ORDER, seed=seed, out=out)
        )
        with np.load(out) as stored:
            return dict(stored)


def _theirs(seed: int) -> dict[str, Any]:
    """Run one chain. Each chain tunes for itself, so more would give as many draws per second."""
    if "HSSM_PYTHON" not in os.environ:
        raise SystemExit("Set HSSM_PYTHON to the Python of an environment with hssm==0.5.0 and nutpie.")
    script = Path(__file__).with_name("hssm_fit.py")
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "draws.npz"
        command = [os.environ["HSSM_PYTHON"], script, data_path(FILE), out, str(seed), "1"]
        subprocess.run(command, check=True, capture_output=True)
        with np.load(out) as stored:
            return dict(stored)


def _row(run: dict[str, Any]) -> Row:
    return efficiency([run["mu"], run["sigma"], run["people"]], float(run["seconds"]))


def _check_same_posterior(ours: dict[str, Any], theirs: dict[str, Any]) -> None:
    """HSSM's means have a Monte Carlo error of about a tenth of a posterior SD."""
    to_our_scale = np.where(np.array(ORDER) == "w", PROBIT_PER_LOGIT, 1)
    for name in ("mu", "sigma"):
        apart = (ours[name].mean(axis=(0, 1)) - to_our_scale * theirs[name].mean(axis=(0, 1))) / ours[
            name
        ].std(axis=(0, 1))
        np.testing.assert_array_less(np.abs(apart), 0.4, err_msg=f"The two posteriors of {name} differ.")


def diffusion() -> list[Row]:
    """The 14 people and 3,988 trials of Cavanagh et al. (2011), cold and on one core."""
    theirs = _theirs(SEEDS[0])
    ours = [_ours(seed) for seed in SEEDS]
    _check_same_posterior(ours[0], theirs)
    to_beat = _row(theirs)["ESS per CPU s"]
    rows = []
    for program, runs in {"ours": ours, "HSSM": [theirs]}.items():
        own = [row | {"over HSSM's": row["ESS per CPU s"] / to_beat} for row in map(_row, runs)]
        rows.append({"program": program} | over_seeds(own))
    return rows
