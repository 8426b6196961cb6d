"""Whether predictions across tasks are personal, and whether a joint fit really leaves the person out."""

from functools import cache

import numpy as np

import bayes_dl as bdl
from bayes_dl.evaluation.across_tasks.generalization import one_step_g2
from benchmarks.measuring import Row, real

MODELS = ["PU-DRI-TIC", "EU-DRI-TIC"]
HELD_OUT = 10


def own_and_others() -> list[Row]:
    """Hierarchical fits of each task predict the other, for the 60 people who played both."""
    trials = real("igt_sgt/igt_sgt.csv")
    rows = []
    columns = ["model", "source", "target", "median", "median_others", "n_own_better", "p_sign_test"]
    for source, target in (trials.tasks, trials.tasks[::-1]):
        fits = bdl.fit_models(trials.select(task=source), MODELS, seed=1)
        found = bdl.generalize(fits, trials.select(task=target), g2_joint=False)
        rows += found.summary[columns].to_dict("records")
    return rows


def carried_over() -> list[Row]:
    """What a joint fit says on the same people."""
    carried = _joint_fit().carry_over()
    correlations = carried.correlations[["parameter", "mean", "lower", "upper"]]
    summary = carried.summary[["source", "target", "median", "median_others", "n_own_better", "p_sign_test"]]
    return [*correlations.to_dict("records"), *summary.to_dict("records")]


@cache
def _joint_fit():
    return bdl.fit(real("igt_sgt/igt_sgt.csv"), MODELS[0], joint="correlated", seed=1)


def left_out() -> list[Row]:
    """G2 on the SGT from the weighted joint fit, against a refit that never saw ten people's SGT."""
    trials = real("igt_sgt/igt_sgt.csv")
    people = list(trials.participants[:HELD_OUT])
    frame = trials.to_frame()
    whole = _joint_fit()
    weighted = whole.carry_over().table.query("target == 'sgt'").set_index("participant").loc[people]
    rest = bdl.read(frame[~(frame["participant"].isin(people) & frame["task"].eq("sgt"))], scale=trials.scale)
    refit = bdl.fit(rest, MODELS[0], joint="correlated", seed=1)

    def scores(fit):
        runs = whole._record.problem.runs["sgt"]
        theta = {task: x for task, _, x in fit._record.by_task()}
        places = fit._record.people.index.get_indexer(people)
        return np.array(
            [
                one_step_g2(fit._record.definition, runs.of([who]), theta["sgt"][:, :, at])
                for who, at in zip(people, places, strict=True)
            ]
        )

    honest = scores(refit)
    ways = {
        "by weights": weighted["g2"],
        "population alone": weighted["g2_others"],
        "not left out": scores(whole),
    }
    return [
        {
            "prediction": way,
            "mean difference from the refit": float(np.mean(g2 - honest)),
            "largest": float(np.abs(g2 - honest).max()),
        }
        for way, g2 in ways.items()
    ]
