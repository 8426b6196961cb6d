"""The tables on the data, on behaviour, and on how far the fits can be trusted."""

import pandas as pd

from bayes_dl.data.trials import Trials, played_rows, unscaled_runs
from bayes_dl.modelling.parameter import prior_of
from bayes_dl.plots.canvas import split
from bayes_dl.plots.wording import number, probability
from bayes_dl.report.blocks import TextTable
from bayes_dl.report.phrases import cells, fixed, labels
from bayes_dl.report.study import Study, failed, like, warned


def data(study: Study) -> list[TextTable]:
    return [_data(part, study.battery.prefix(part)) for part in study.battery.parts]


def _data(trials: Trials, prefix: str) -> TextTable:
    paradigm, lines = trials.paradigm, []
    # An amount that depends on the choice alone tells the options apart.
    payoffs = [name for name, c in paradigm._inputs().items() if c.amount and c.given == ("choice",)]
    for task, rows in trials.to_frame().groupby("task", sort=False):
        lengths, runs = rows.groupby("participant").size(), unscaled_runs(trials, str(task))
        lines.append(
            {
                "Task": task,
                "Participants": number(len(lengths), 0),
                "Trials each": " to ".join(map(str, dict.fromkeys([lengths.min(), lengths.max()]))),
                "Missed": number((~played_rows(paradigm, rows)).sum(), 0),
            }
        )
        if payoffs:
            means = (
                pd.Series(runs.values[payoffs[-1]][runs.played])
                .groupby(runs.values["choice"][runs.played])
                .mean()
            )
            labels = runs.layout.choices["choice"].labels or ()
            lines[-1] |= {f"Net {labels[int(option)]}": number(mean) for option, mean in means.items()}
    note = f"Net is the mean payoff that people got from each {paradigm.option_word}, in the file's units."
    title = f"{prefix}the data" if prefix else "The data"
    return TextTable(title, pd.DataFrame(lines).fillna(""), 1, note if payoffs else "")


def behaviour(study: Study) -> list[TextTable]:
    tables = []
    if len(rows := study.valued("behaviour_tests", "statistic")):
        by_group = rows["series"].notna() if "series" in rows else pd.Series(False, rows.index)
        of = (" in " + rows["series"].astype(str)).where(by_group, "") if by_group.any() else ""
        columns = labels(rows.assign(test=rows["test"] + of), "task", "test") | {
            "n": rows["n"].astype(str),
            "Statistic": cells(_statistic, rows, "statistic", "df1", "df2"),
            "Epsilon": fixed(rows["epsilon"], 2),
            "p": cells(probability, rows, "p", decimals=3),
        }
        note = "With an epsilon, p has the Greenhouse-Geisser correction. None is corrected for other tests."
        if not by_group.all():
            note += (
                " Block: a repeated-measures ANOVA of the share of good decks. Pairs of decks: paired t "
                "tests of their shares."
            )
        if by_group.any():
            note += (
                " A covariate alone asks whether its groups differ overall, and one after an x whether their "
                "curves differ in shape: mixed ANOVAs, of the people who have the whole curve."
            )
        tables.append(TextTable("Tests of behaviour", pd.DataFrame(columns), 2, note, "behaviour"))
    if len(rows := study.valued("behaviour_blocks", "t")):
        columns = labels(rows, "task", "block") | {
            "Good decks": fixed(rows["good_share"], 3),
            "SEM": fixed(rows["sem"], 3),
            "Statistic": cells(_statistic, rows, "t", "df"),
            "p": cells(probability, rows, "p", decimals=3),
        }
        note = "Two-sided t tests, not corrected for the number of blocks."
        title = "Good decks against chance, by block"
        tables.append(TextTable(title, pd.DataFrame(columns), 2, note, "behaviour", folded=True))
    return tables


def _statistic(value: float, *freedom: float) -> str:
    known = [f"{df:.0f}" for df in freedom if pd.notna(df)]
    return f"{'F' if len(known) == 2 else 't'}({', '.join(known)}) = {number(value, 2)}"


def diagnostics(study: Study) -> list[TextTable]:
    """A line per fit that was sampled, or that has something to report."""
    table, lines = study["participants"], []
    for people in split(table, "group", "task", "method", "model"):
        first = people.iloc[0]
        state = "failed" if failed(people).all() else "warning" if warned(people).any() else "no warning"
        if first["method"] == "mle" and state == "no warning":
            continue
        evidence = like(study["comparison"], first, "task", "method", "model")
        evidence = evidence[evidence["criterion"] == "log_evidence"]
        mixing = pd.concat([people, _population_of(study, first)]).reindex(columns=["rhat", "ess"])
        lines.append(
            {key.capitalize(): first[key] for key in ("group", "task", "method", "model") if key in first}
            | {
                "State": state,
                "Highest R-hat": number(mixing["rhat"].max(), 3),
                "Lowest ESS": number(mixing["ess"].min(), 0),
                "Error of log evidence": number(evidence["mcse"].max(), 2),
            }
        )
    note = (
        "The worst R-hat and ESS of each fit, over the group and all participants, and the Monte Carlo error "
        "of its evidence. Where these are poor enough to matter, the fit has a warning."
    )
    return (
        [TextTable("Convergence", pd.DataFrame(lines), len(lines[0]) - 3, note, folded=True)] if lines else []
    )


def _population_of(study: Study, fit: pd.Series) -> pd.DataFrame | None:
    table = study["population"]
    if fit["method"] != "hierarchical" or table.empty:
        return None
    rows = like(table, fit, "model")
    # A joint fit's rows go by labels that are no task of the data.
    tasks = study.battery.tasks
    return like(rows, fit, "task") if fit["task"] in tasks else rows[~rows["task"].isin(tasks)]


def notes(study: Study) -> list[TextTable]:
    lines = [
        [", ".join(filter(None, fit)), " ".join(sentences)]
        for fit, sentences in study.notes.items()
        if sentences
    ]
    frame = pd.DataFrame(lines, columns=["Fit", "Note"])
    return [TextTable("Estimates to interpret with care", frame, 2, folded=True)] if lines else []


def priors(study: Study) -> list[TextTable]:
    """A line per parameter, with the models in which it is the same."""
    users: dict[tuple[str, ...], list[str]] = {}
    for model, definition in study.models.items():
        for name, p in definition.declared.items():
            if p.range:
                extent = "{:g} to {:g}".format(*p.range)
            elif p.link == "log":
                extent = f"positive, {p.scale:g} times e to the latent value"
            else:
                kind, latent = (
                    ("positive", "exp(latent)") if p.link == "log" else ("real", "the latent value")
                )
                extent = f"{kind}, {p.scale:g} times {latent}"
            prior = (extent, *(str(prior_of(p, role)) for role in ("mu", "sigma", "effect")))
            if p.fixed is not None:
                prior = (f"fixed at {p.fixed:g}", "", "", "")
            users.setdefault((name, p.meaning, *prior), []).append(model)
    frame = pd.DataFrame(
        [[*line, ", ".join(models)] for line, models in users.items()],
        columns=[
            "Parameter",
            "Meaning",
            "Range",
            "Latent prior",
            "Prior on sigma",
            "Prior on effects",
            "Models",
        ],
    )
    used = {
        "Latent prior": list(study.settings) != ["mle"],
        "Prior on sigma": "hierarchical" in study.settings,
        "Prior on effects": bool(study.run["formula"]) or study.run["joint"] == "correlated",
    }
    unused = [column for column, is_used in used.items() if not is_used]
    frame = frame.drop(columns=unused)
    return [TextTable("Ranges and priors", frame, frame.shape[1], file="priors")]
