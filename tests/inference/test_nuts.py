"""NUTS on the PyMC graph: it can be stopped, and needs no C compiler."""

import os
import signal
import subprocess
import sys

import pytest

STOPPED_WITHOUT_A_COMPILER = """
import sys
import pytensor
import bayes_dl as bdl
from bayes_dl.inference.fitting import pose, solve

compiler = pytensor.config.cxx
assert compiler.endswith("g++")
trials = bdl.simulate("wsls", "igt", parameters={"stay": 0.7, "shift": 0.6}, n_participants=2, seed=1)
fit = bdl.fit(trials, "wsls", sampler="nuts", draws=20, tune=20, jobs=1, seed=1)
assert fit.tree["posterior"].sizes["draw"] == 20 and pytensor.config.cxx == compiler


def report(stage, share):
    if stage == "NUTS" and share > 0:
        print("sampling", flush=True)


endless = pose(fit.model._definition, trials, method="hierarchical", sampler="nuts", draws=20, tune=10**7)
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
