"""NUTS on the PyMC graph: it agrees with the default sampler, runs on, stops, and needs no C compiler."""

import os
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

import bayes_dl as bdl
from bayes_dl.stats.convergence import mean_error

STOPPED_WITHOUT_A_COMPILER = """
import sys
import pytensor
import bayes_dl as bdl
from bayes_dl.inference.fitting import solve
from bayes_dl.inference.options import FitOptions

compiler = pytensor.config.cxx
assert compiler.endswith("g++")
trials = bdl.simulate("wsls", "igt", parameters={"stay": 0.7, "shift": 0.6}, n_participants=2, seed=1)
fit = bdl.fit(trials, "wsls", sampler="nuts", draws=20, tune=20, jobs=1, seed=1)
assert fit.tree["posterior"].sizes["draw"] == 20 and pytensor.config.cxx == compiler


def report(stage, share):
    if stage == "NUTS" and share > 0:
        print("sampling", flush=True)


endless = FitOptions(sampler="nuts", draws=20, tune=10**7).problem(fit.model._definition, trials)
try:
    solve(endless, report=report)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="it uses a shell script and a signal")
def test_a_broken_compiler_does_not_matter_and_ctrl_c_gets_through(tmp_path):
    compiler = tmp_path / "g++"
    compiler.write_text('#!/bin/sh\ncase "$1" in -v|--version|-dumpversion) echo 13.0.0;; *) exit 1;; esac\n')
    compiler.chmod(0o755)
    # An empty cache, since helpers that a working compiler left there would hide the fault.
    flags = {"PYTENSOR_FLAGS": f"cxx={compiler},base_compiledir={tmp_path / 'cache'}"}
    with (
        (tmp_path / "errors").open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-c", STOPPED_WITHOUT_A_COMPILER],
            env=os.environ | flags,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            # Python ignores Ctrl-C if its parent did, as a background job does.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        try:
            assert process.stdout.readline() == "sampling\n", (tmp_path / "errors").read_text()
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130, (tmp_path / "errors").read_text()


@pytest.mark.slow
def test_chains_that_run_on_give_the_draws_of_one_long_run(fits):
    from bayes_dl.inference.nuts import NutsChains, compile_model

    compiled = compile_model(lambda: fits["hierarchical"].to_pymc(engine="fused"), freeze_model=True)
    with closing(NutsChains(compiled, np.random.default_rng(0), 100, 3000, 0.8)) as chains:
        first, longer, whole = (chains.run_to(draws, threads=2)[0] for draws in (50, 1000, 3000))
    with closing(NutsChains(compiled, np.random.default_rng(0), 100, 3000, 0.8)) as chains:
        assert chains.run_to(3000)[0].equals(whole)
    assert first.equals(whole.isel(draw=slice(50))) and longer.equals(whole.isel(draw=slice(1000)))
    assert len(np.unique(whole["mu"][:, -1])) == 4


@pytest.mark.slow
@pytest.mark.parametrize("model", bdl.AHN_2008)
@pytest.mark.filterwarnings("ignore:.*Not converged")
def test_nuts_on_the_scan_agrees_with_the_default_sampler(igt, model):
    trials = bdl.read(igt.select(participant=igt.participants[:4]).to_frame().query("trial <= 25"), scale=1)
    means, errors = [], []
    for options in ({"engine": "scan", "sampler": "nuts", "tune": 500, "draws": 1000}, {"draws": 1000}):
        posterior = bdl.fit(trials, model, seed=1, jobs=1, **options).tree["posterior"]
        names = ["mu", "sigma", *bdl.get_model(model).parameters]
        draws = np.concatenate([posterior[name] for name in names], axis=2).transpose(2, 0, 1)
        means.append(draws.mean(axis=(1, 2)))
        errors.append(mean_error(draws))
    error = np.hypot(*errors)
    # An error as large as the posterior would let anything pass.
    assert (error < 0.25 * draws.std(axis=(1, 2))).all()
    assert (np.abs(means[0] - means[1]) < 4 * error).all()
