import matplotlib
import pytest

import bayes_dl as bdl
import bayes_dl.report

matplotlib.use("agg")

IDS = ["<b>x</b>", "$a_b$", "=1+1", "p4", "p5", "p6"]
MODELS = {"50%|&": "ev", "$a_b$<i>": "pvl_delta"}
TASKS = {"igt": "igt", "sgt": "a/b"}


@pytest.fixture(scope="session")
def analysed(tmp_path_factory):
    """The study that `analyze` hands to the report, of simulated data in which every name is awkward."""
    tasks = [bdl.get_task(name, n_trials=60) for name in TASKS]
    frame = bdl.simulate("pvl_delta", tasks, n_participants=len(IDS), seed=3).to_frame()
    frame["participant"] = frame["participant"].map(
        dict(zip(frame["participant"].unique(), IDS, strict=True))
    )
    frame["task"] = frame["task"].map(TASKS)
    options = {"models": MODELS, "methods": ["mle", "individual"], "seed": 77, "jobs": 1, "progress": False}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bayes_dl.report, "render", lambda *arguments: {})
        return bdl.analyze(frame, out=tmp_path_factory.mktemp("analysis"), **options)._study


@pytest.fixture(scope="session")
def files(analysed):
    return bayes_dl.report.render(analysed)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
