"""Every feature as a user calls it, in Python and by the command, on a small and a large input.

`python -m benchmarks.timing` runs them. A feature's code finds its trials in `trials.csv`, and in Python
also in `trials`. If it needs a fit, that is made beforehand and is in `fit.nc`, and in Python in `fit`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

import bayes_dl as bdl
from benchmarks.measuring import CONTROLS, data_path, real, three_groups


@dataclass(frozen=True)
class Input:
    """A file of trials in the plainest layout, so that any release can read it."""

    title: str
    rows: Callable[[], pd.DataFrame]
    paradigm: str = "gambling"
    scale: float | None = None


@dataclass(frozen=True)
class Feature:
    """`{seed}` in the code stands for the seed, and `{reading}` in the command for the input's flags."""

    name: str
    small: Input | None
    large: Input | None
    python: str = ""
    command: str = ""
    before: str = ""  # Python that is run first, in another process, and is not timed


def _first(people: int, rows: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    frame = rows()
    return frame[frame["participant"].isin(frame["participant"].unique()[:people])]


def _gambling(name: str) -> pd.DataFrame:
    return real(name).to_frame()


def _of_100_trials() -> pd.DataFrame:
    frame = _gambling("steingroever2015")
    return frame[frame["participant"].str.startswith("100_")]


def _few_of_each_group() -> pd.DataFrame:
    frame = three_groups().to_frame()
    people = frame.drop_duplicates("participant").groupby("group").head(5)
    return frame[frame["participant"].isin(people["participant"])]


def _forstmann() -> pd.DataFrame:
    frame = pd.read_csv(data_path("responses/forstmann2008.csv"))
    names = {frame.columns[0]: "participant", "S": "stimulus", "R": "choice", "E": "emphasis"}
    return frame.rename(columns=names)[[*names.values(), "rt"]]


def _two_step() -> pd.DataFrame:
    return bdl.read(data_path("two_step/trials.csv"), paradigm="two_step", missing=0).to_frame()


def _example_balloons() -> pd.DataFrame:
    return pd.read_csv(data_path("hbayesdm_examples/bart_exampleData.txt"), sep="\t")


def _many_balloons() -> pd.DataFrame:
    """Simulate four people who each aim at about 40 pumps, on 300 standard balloons."""
    rng = np.random.default_rng(0)
    aim = rng.normal(40, 10, 1200).round().clip(1)
    bursts_at = rng.integers(1, 129, 1200)
    columns = {"pumps": np.minimum(aim, bursts_at).astype(int), "explosion": (bursts_at <= aim).astype(int)}
    return pd.DataFrame({"participant": np.repeat(list("abcd"), 300), **columns})


_controls = partial(_gambling, CONTROLS)
_two_tasks = partial(_gambling, "igt_sgt/igt_sgt.csv")
SIX = Input("6 people", partial(_first, 6, _controls), scale=100)
CONTROLS_48 = Input("48 people", _controls, scale=100)
HUNDRED = Input("100 people", partial(_first, 100, _of_100_trials), scale=100)
PEOPLE_504 = Input("504 people", _of_100_trials, scale=100)
PEOPLE_617 = Input("617 people", partial(_gambling, "steingroever2015"), scale=100)
GROUPS_15 = Input("15 people in 3 groups", _few_of_each_group, scale=100)
GROUPS_129 = Input("129 people in 3 groups", lambda: three_groups().to_frame(), scale=100)
TWO_TASKS_6 = Input("6 people, 2 tasks", partial(_first, 6, _two_tasks))
TWO_TASKS_60 = Input("60 people, 2 tasks", _two_tasks)
TIMED_3 = Input("3 people with times", partial(_first, 3, _forstmann), "two_choice")
TIMED_19 = Input("19 people with times", _forstmann, "two_choice")
TWO_STEP_8 = Input("8 people, two-step", partial(_first, 8, _two_step), "two_step")
TWO_STEP_151 = Input("151 people, two-step", _two_step, "two_step")
BALLOONS_3 = Input("3 people, 30 balloons", _example_balloons, "balloons")
BALLOONS_300 = Input("4 simulated people, 300 balloons", _many_balloons, "balloons")

ANALYZE = "analyze trials.csv {reading} --out results --seed {seed}"
ONE_MODEL = f"{ANALYZE} --jobs 1 --method hierarchical --model"
OPTIONS = "seed={seed}, jobs=1"
SAVED_FIT = f"bdl.fit(trials, 'pvl_decay', {OPTIONS}).save('fit.nc')"
SAVED_IGT_FIT = SAVED_FIT.replace("trials", "trials.select(task='igt')")


def _fit(model: str, more: str = "") -> str:
    return f"print(bdl.fit(trials, {model!r}, {OPTIONS}, {more}))"


def _by_method(method: str) -> Feature:
    command = f"{ANALYZE} --jobs 1 --method {method} --model pvl_delta"
    return Feature(method, SIX, PEOPLE_617, _fit("pvl_delta", f"method={method!r}"), command)


def _on_a_fit(name: str, python: str, command: str = "") -> Feature:
    return Feature(name, SIX, PEOPLE_504, python, command, SAVED_FIT)


FEATURES = [
    Feature("read", SIX, PEOPLE_617, "print(trials)", "check trials.csv {reading}"),
    Feature("behaviour", SIX, PEOPLE_617, "print(bdl.behaviour(trials))"),
    *map(_by_method, ("mle", "individual", "hierarchical")),
    Feature("orl", SIX, PEOPLE_504, _fit("orl"), f"{ONE_MODEL} orl"),
    Feature("two_step", TWO_STEP_8, TWO_STEP_151, _fit("ts_par7"), f"{ONE_MODEL} ts_par7"),
    Feature(
        "groups",
        GROUPS_15,
        GROUPS_129,
        _fit("pvl_decay", "formula='~ group'"),
        f"{ONE_MODEL} pvl_decay --formula '~ group'",
    ),
    Feature(
        "correlated",
        GROUPS_15,
        GROUPS_129,
        _fit("pvl_decay", "population='correlated'"),
        f"{ONE_MODEL} pvl_decay --population correlated",
    ),
    Feature(
        "joint",
        TWO_TASKS_6,
        TWO_TASKS_60,
        _fit("pvl_decay", "joint='correlated'"),
        f"{ONE_MODEL} pvl_decay --joint correlated",
    ),
    Feature(
        "mixture",
        GROUPS_15,
        GROUPS_129,
        f"print(bdl.fit_mixture(trials, ['ev', 'pvl_decay', 'guess'], {OPTIONS}))",
        f"{ONE_MODEL} pvl_decay --mixture ev,pvl_decay,guess",
    ),
    Feature(
        "times_and_conditions",
        TIMED_3,
        TIMED_19,
        _fit("ddm", "formula=dict(a='~ emphasis')"),
        f"{ONE_MODEL} ddm --formula 'a ~ emphasis'",
    ),
    Feature("balloons", BALLOONS_3, None, _fit("bart_ewmv"), f"{ANALYZE} --jobs 1"),
    Feature("balloons_by_mle", None, BALLOONS_300, command=f"{ANALYZE} --jobs 1 --method mle"),
    Feature("nuts", SIX, CONTROLS_48, _fit("pvl_delta", "sampler='nuts'")),
    Feature(
        "pymc",
        SIX,
        CONTROLS_48,
        "import pymc as pm\n"
        "pm.sample(200, tune=200, model=bdl.get_model('pvl_delta').to_pymc(trials), random_seed={seed})",
    ),
    Feature(
        "study",
        TWO_TASKS_6,
        TWO_TASKS_60,
        f"print(bdl.analyze(trials, out='results', {OPTIONS}))",
        f"{ANALYZE} --jobs 1",
    ),
    Feature(
        "demo", replace(SIX, title="its own 12 simulated people"), None, command="demo --seed {seed} --jobs 2"
    ),
    Feature(
        "report",
        BALLOONS_3,
        TWO_TASKS_60,
        command="report results",
        before="bdl.analyze(trials, out='results', seed={seed})",
    ),
    _on_a_fit("compare", "print(bdl.compare(fit, jobs=1))"),
    _on_a_fit("thorough", "print(bdl.compare(fit, thorough=True, jobs=1))"),
    _on_a_fit("predict", "print(fit.predict())"),
    _on_a_fit("regressors", "fit.regressors()"),
    _on_a_fit("draws", "fit.to_frame()", "draws fit.nc --out draws.csv"),
    _on_a_fit("arviz", "fit.to_arviz()"),
    _on_a_fit("headroom", "print(bdl.headroom(fit))", "headroom fit.nc"),
    _on_a_fit(
        "simulate",
        "bdl.simulate(fit, 'igt', seed={seed})",
        "simulate fit.nc --task igt --seed {seed} --out simulated.csv",
    ),
    _on_a_fit(
        "recover",
        f"print(bdl.recover(fit, 'igt', {OPTIONS}))",
        "recover fit.nc --task igt --seed {seed} --jobs 1",
    ),
    _on_a_fit(
        "power",
        "print(bdl.power(fit, effect=dict(A=0.5), task='igt', seed={seed}))",
        "power fit.nc --effect A=0.5 --task igt --seed {seed}",
    ),
    _on_a_fit(
        "design",
        "print(bdl.design(fit, measure='alpha', like='igt', seed={seed}))",
        "design fit.nc --measure alpha --like igt --seed {seed}",
    ),
    _on_a_fit("assess", "print(fit.assess(trials, seed={seed}))", "assess fit.nc trials.csv --seed {seed}"),
    Feature(
        "generalize",
        TWO_TASKS_6,
        TWO_TASKS_60,
        "print(bdl.generalize(fit, trials.select(task='sgt'), jobs=1))",
        before=SAVED_IGT_FIT,
    ),
    Feature(
        "search",
        CONTROLS_48,
        HUNDRED,
        f"print(bdl.search(trials, {OPTIONS}))",
        "search trials.csv {reading} --out found --seed {seed} --jobs 1",
    ),
]
