import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real():
    """The folder that holds `data/`, `reference/` and `files/`."""
    folder = os.environ.get("BAYES_DL_DATA")
    if not folder:
        pytest.skip("set BAYES_DL_DATA to the folder with data/, reference/ and files/")
    return Path(folder)
