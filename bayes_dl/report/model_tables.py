"""The tables that compare models."""

from collections.abc import Sequence

import pandas as pd

from bayes_dl.evaluation.criteria.scores import CRITERIA
from bayes_dl.plots.canvas import place, split
from bayes_dl.plots.weights import basis, model_weights
from bayes_dl.plots.wording import criterion_name, number, probability
from bayes_dl.report.blocks import TextTable
from bayes_dl.report.fit_answer import criteria_rows
from bayes_dl.report.phrases import DAGGER_NOTE, cells, daggers, fixed, in_group, labels, with_error
from bayes_dl.report.study import PAIR, Study, failed, leading, ranked

DECIMALS = {"rmse": 4, "pvaf": 4}
UNPENALISED = ("g2_baseline", "sse", "rmse", "pvaf")
DISTANCES = (
    "How much worse than the best each model is, with the standard error over participants. A gap of less "
    "than two errors could be chance. A hierarchical log evidence has its Monte Carlo error instead. "
    f"Criteria that use each person's best-fitting values are listed once, under mle. {DAGGER_NOTE}"
)
NO_HOLD_OUT = (
    "The leave-one-out score and WAIC are not strict tests of prediction, because the model still learns "
    "from the trial that is left out."
)


def comparison(study: Study) -> list[TextTable]:
    tables = []
    for task in split(study["comparison"], "group", "task"):
        comparisons = leading(task, "value")
        order = [model for comparison in comparisons for model in ranked(comparison)["model"]]
        models, rows = list(dict.fromkeys([*order, *task["model"]])), criteria_rows(task)
        for unpenalised, title in enumerate(["Criteria", "Fit without a penalty for complexity"]):
            criteria = [name for name in CRITERIA if (name in UNPENALISED) == unpenalised]
            lines = [
                _criterion_line(scored, models, set(method["model"][failed(method)]))
                for method in reversed(split(rows, "method"))
                for criterion in criteria
                if len(scored := ranked(method, criterion))
            ]
            if lines:
                frame = pd.DataFrame(lines, columns=["Method", "Criterion", "Better", "Best value", *models])
                by_trial = not unpenalised and "elpd_loo" in set(rows["criterion"])
                note = f"{DISTANCES} {NO_HOLD_OUT}" if by_trial else DISTANCES
                where = place(task, "group", "task")
                tables.append(TextTable(f"{title}: {where}", frame, 3, note, "comparison", bool(unpenalised)))
    return tables


def _criterion_line(rows: pd.DataFrame, models: Sequence[str], broken: set[str]) -> list[str]:
    best = rows.iloc[0]
    better, decimals = CRITERIA[best["criterion"]], DECIMALS.get(best["criterion"], 1)
    shown = {
        row.model: ("best" if row.delta == 0 else with_error(row.delta, row.delta_se, decimals)) + dagger
        for row, dagger in zip(rows.itertuples(), daggers(rows), strict=True)
    }
    start = [best["method"], criterion_name(best["criterion"]), better, number(best["value"], decimals)]
    return start + [shown.get(model, "failed" if model in broken else "none") for model in models]


def sensitivity(study: Study) -> list[TextTable]:
    note = (
        "Log Bayes factors against the model that is best under the stated priors (width 1), with Monte "
        f"Carlo errors. A positive value means that the priors decide the ranking. {DAGGER_NOTE}"
    )
    tables = []
    for rows in split(study["sensitivity"], "group", "task", "method"):
        text = cells(with_error, rows, "log_bayes_factor", "log_bayes_factor_se") + daggers(rows)
        wide = rows.assign(text=text).pivot(index="model", columns="prior_width", values="text")
        wide = wide.rename(columns="Prior width {:g}".format).rename_axis(index="Model").reset_index()
        title = f"Prior sensitivity: {place(rows, 'group', 'task', 'method')}"
        tables.append(TextTable(title, wide.fillna(""), 1, note, "sensitivity", folded=True))
    return tables


def selection(study: Study) -> list[TextTable]:
    tables = []
    for rows in split(study["selection"], "group", "task"):
        rows = rows.sort_values("frequency", ascending=False, kind="stable")
        columns = {
            "Model": rows["model"],
            "Frequency (SD)": cells(with_error, rows, "frequency", "frequency_sd", decimals=2),
            "Exceedance": cells(probability, rows, "exceedance", decimals=3),
            "Protected exceedance": cells(probability, rows, "protected_exceedance", decimals=3),
        }
        note = (
            f"From individual evidences, with a prior count of {rows['prior_count'].iloc[0]:g} per model. "
            f"The chance that all are equally frequent is {probability(rows['omnibus_risk'].iloc[0], 3)}."
        )
        title = f"Random-effects selection: {place(rows, 'group', 'task')}"
        tables.append(TextTable(title, pd.DataFrame(columns), 1, note, "selection"))
    return tables


def assignments(parts: Sequence[pd.DataFrame]) -> list[TextTable]:
    tables = []
    for rows in parts:
        weights = model_weights(rows)
        columns = {
            "Participant": weights.index,
            "Best model": weights.idxmax(axis=1),
            "Its probability": weights.max(axis=1).map(probability),
        }
        note = f"By {criterion_name(basis(rows))}, with all models equally likely beforehand."
        title = f"Each participant's best model: {place(rows, 'group', 'task', 'method')}"
        tables.append(TextTable(title, pd.DataFrame(columns), 2, note, folded=True, printed=False))
    return tables


def generalization(study: Study) -> list[TextTable]:
    summary = study["generalization_summary"]
    if summary.empty:
        return []
    note = (
        "G² is one step ahead against random choice; higher is better. One person can move its mean, so read "
        "the median. Others is the median G² from other people's parameters, and p is that of a sign test "
        "of own against others'. MSD is the long-term error in squared percentage points, with its "
        f"simulation error; lower is better. {DAGGER_NOTE}"
    )
    keys = [key for key in (*PAIR, "method", "model") if key in summary]
    joint = summary[summary["score"] == "g2_joint"][[*keys, "median"]].rename(columns={"median": "joint"})
    table = summary[summary["score"] == "g2"].merge(joint, how="left")
    table = table.merge(study["simulation"].reindex(columns=[*keys, "msd", "msd_se"]), how="left")
    tables = []
    for rows in split(table, "group", "method"):
        pairs = split(rows, "source", "target")
        rows = pd.concat(pair.sort_values("median", ascending=False, kind="stable") for pair in pairs)
        columns = labels(rows, "source", "target") | {
            "Model": rows["model"] + daggers(rows),
            "n": rows["n_participants"].astype(str),
            "Median G²": fixed(rows["median"], 1).mask(failed(rows), "failed"),
            "Mean G²": fixed(rows["mean"], 1),
            "% above chance": fixed(rows["percent_positive"], 0),
            **_against_others(rows),
            "MSD (SE)": cells(with_error, rows, "msd", "msd_se"),
        }
        if rows["joint"].notna().any():
            columns["Median joint G²"] = fixed(rows["joint"], 1)
        title = f"Generalization: {place(rows, 'group', 'method')}"
        lesser = rows["method"].iloc[0] != study.run["methods"][-1]
        tables.append(TextTable(title, pd.DataFrame(columns), 3, note, "generalization", folded=lesser))
    return tables


def _against_others(rows: pd.DataFrame) -> dict[str, pd.Series]:
    better = fixed(rows["n_own_better"], 0) + " of " + fixed(rows["n_compared"], 0)
    return {
        "Others": fixed(rows["median_others"], 1),
        "Own better for": better.where(rows["n_compared"] > 0, ""),
        "p": cells(probability, rows, "p_sign_test", decimals=3),
    }


def carry_over(study: Study) -> list[TextTable]:
    note = (
        "Median G² on the target, given the person's choices on the source, and from the other people alone "
        "(Others). A joint fit learnt from those other people how the tasks relate, so unlike the test of "
        f"generalization this uses their choices on the target. p is that of a sign test. {DAGGER_NOTE}"
    )
    tables = []
    for rows in split(study["carry_over_summary"], "group"):
        columns = labels(rows, "source", "target") | {
            "Model": rows["model"] + daggers(rows),
            "Median G²": fixed(rows["median"], 1),
            **_against_others(rows),
        }
        title = f"Prediction from the joint fit{in_group(rows.iloc[0])}"
        tables.append(TextTable(title, pd.DataFrame(columns), 3, note, "carry_over"))
    return tables
