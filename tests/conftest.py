import os
from pathlib import Path

import numpy as np
import pytest
import quadrature
from hypothesis import HealthCheck, settings

import bayes_dl as bdl

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Tests that run side by side already use every core. Those of parallel work ask for their `jobs`.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")


@pytest.fixture
def interpreted():
    """Run PyTensor graphs in Python. Compiling one takes up to a minute, which few tests need to spend."""
    import pytensor

    from bayes_dl.engine import scan

    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        yield
    scan._compiled.cache_clear()


@pytest.fixture(params=["interpreted", pytest.param("compiled", marks=pytest.mark.exhaustive)])
def either_backend(request):
    if request.param == "interpreted":
        request.getfixturevalue("interpreted")


@pytest.fixture(scope="session")
def real():
    """The folder that holds `data/`, `reference/` and `files/`."""
    folder = os.environ.get("BAYES_DL_DATA")
    if not folder:
        pytest.skip("set BAYES_DL_DATA to the folder with data/, reference/ and files/")
    return Path(folder)


@pytest.fixture(scope="session")
def cohort():
    """Eight simulated people on two short tasks, who differ only in their learning rate."""
    tasks = [bdl.get_task(name, n_trials=40) for name in ("igt", "sgt")]
    model = quadrature.one_parameter_model()
    frame = bdl.simulate(model, tasks, population={"A": (-0.5, 0.8)}, n_participants=8, seed=0).to_frame()
    number = frame["participant"].str[3:].astype(int)
    frame = frame.drop(columns="true_A").assign(age=20 + number**2, group=np.where(number % 2, "odd", "even"))
    return bdl.read(frame, scale=1)


@pytest.fixture(scope="session")
def igt(cohort):
    return cohort.select(task="igt")


@pytest.fixture(scope="session")
def likelihoods(igt):
    return quadrature.likelihoods_on_grid(igt)


@pytest.fixture(scope="session")
def exact(likelihoods):
    return quadrature.Hierarchy(likelihoods)


@pytest.fixture(scope="session")
def fits(igt):
    """The one-parameter model by each method."""
    return {
        method: bdl.fit(igt, quadrature.one_parameter_model(), method=method, seed=1, jobs=1)
        for method in ("mle", "individual", "hierarchical")
    }
