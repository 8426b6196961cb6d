"""The section on the data and on behaviour, before any model."""

import pandas as pd

from bayes_dl import plots
from bayes_dl.data.design import level_labels
from bayes_dl.data.trials import Trials, unscaled_runs
from bayes_dl.display.blocks import Block, Chart, TextTable, bullets, sentences
from bayes_dl.display.numbers import cells, fixed, number, probability, with_error
from bayes_dl.display.rows import is_within, split
from bayes_dl.evaluation.estimates.groups import MOST_GROUPS
from bayes_dl.report.charts import charts_by_group
from bayes_dl.report.columns import labels
from bayes_dl.report.study import Study
from bayes_dl.report.wording.phrases import capitalised

# The tables of behaviour that a paradigm may give, and the names of their figures' files.
FIGURE_OF_TABLE = {
    "behaviour": "behaviour",
    "behaviour_blocks": "good_decks",
    "behaviour_decks": "decks",
    "behaviour_people": "people",
}


def data_section(study: Study) -> list[Block]:
    return [
        *(_runs_table(part, study.battery.prefix(part)) for part in study.battery.parts),
        *_participants(study),
        *bullets("How the files were read", [str(issue) for issue in study.notes(about_data=True)]),
        *_group_charts(study),
        *_behaviour_charts(study),
        *_tests(study),
        *_tests_against_chance(study),
    ]


def _runs_table(trials: Trials, prefix: str) -> TextTable:
    paradigm = trials.paradigm
    # An amount that depends on the choice alone tells the options apart.
    payoffs = [
        name
        for name, column in paradigm.step_columns().items()
        if column.amount and column.given == ("choice",)
    ]
    lines = []
    for task, rows in trials.to_frame().groupby("task", sort=False):
        lengths = rows.groupby("participant").size()
        line = {
            "Task": task,
            "Participants": number(len(lengths), 0),
            "Trials each": " to ".join(str(n) for n in sorted({lengths.min(), lengths.max()})),
            "Missed": number((~paradigm.played_rows(rows)).sum(), 0),
        }
        if payoffs:
            line |= _mean_payoffs(trials, str(task), payoffs[-1])
        lines.append(line)
    note = f"Net is the mean payoff that people got from each {paradigm.option_word}, in the file's units."
    title = f"{prefix}the data" if prefix else "The data"
    return TextTable(title, pd.DataFrame(lines).fillna(""), note=note if payoffs else "")


def _mean_payoffs(trials: Trials, task: str, payoff: str) -> dict[str, str]:
    runs = unscaled_runs(trials, task)
    chosen = runs.values["choice"][runs.played]
    means = pd.Series(runs.values[payoff][runs.played]).groupby(chosen).mean()
    options = runs.layout.choices["choice"].labels or ()
    return {f"Net {options[int(option)]}": number(mean) for option, mean in means.items()}


def _participants(study: Study) -> list[TextTable]:
    """Make a paper's first table: the size of each group, and the analysis's other covariates in it."""
    people = study.people
    tables = []
    for rows in split(study["behaviour_groups"], "covariate"):
        name = rows["covariate"].iloc[0]
        if name not in people:
            continue
        groups = level_labels(people[name])
        others = people.drop(columns=name)
        columns = {level: _described(others[groups == level], others) for level in rows["subgroup"].unique()}
        frame = pd.DataFrame(columns).reset_index(names="", allow_duplicates=True)
        note = "Means with their SD, and counts." if len(frame) > 1 else ""
        tables.append(TextTable(f"Participants by {name}", frame, note=note, file="participants"))
    return tables


def _described(group: pd.DataFrame, everyone: pd.DataFrame) -> dict[str, str]:
    lines = {"Participants": str(len(group))}
    for name, values in everyone.items():
        own = group[name].dropna()
        if values.dtype.kind in "iuf" and values.nunique() > 2:
            lacking = f", n = {len(own)}" if len(own) < len(group) else ""
            lines[str(name)] = with_error(own.mean(), own.std(), 2) + lacking
        elif values.nunique() <= MOST_GROUPS:
            for level in sorted(set(level_labels(values.dropna()))):
                lines[f"{name}: {level}"] = str((level_labels(own) == level).sum())
    return lines


def _group_charts(study: Study) -> list[Chart]:
    """Show what the groups are tested on, and apart from it any other series, such as each option's share."""
    table = study["behaviour_groups"]
    if table.empty:
        return []
    within = is_within(table)
    tested = table["series"].isin(study["behaviour_tests"].get("series", ()))
    if not tested.any():
        tested[:] = True

    def title(rows: pd.DataFrame) -> str:
        """An option's label, such as A, says little alone."""
        series = str(rows["series"].iloc[0])
        for part in study.battery.parts:
            columns = part.paradigm.step_columns().values()
            is_option = any(column.kind == "choice" and series in (column.labels or ()) for column in columns)
            if is_option and rows["task"].iloc[0] in part.tasks:
                return f"{part.paradigm.option_word.capitalize()} {series}"
        return capitalised(series)

    charts = []
    for unit, of_unit in {"group": ~within, "condition": within}.items():
        caption = f"Each {unit}'s mean, with its standard error. The vertical axes need not start at 0."
        for name, wanted in {"behaviour": tested, "options": ~tested}.items():
            parts = split(table[of_unit & wanted], "task", "covariate", "series")
            charts += charts_by_group(
                f"{name}_by_{unit}", caption, plots.behaviour_groups, parts, title_of=title
            )
    return charts


def _caption(study: Study, table: str) -> str:
    """Join what the paradigms say about one of their tables."""
    captions = (part.paradigm.captions.get(table, "") for part in study.battery.parts)
    return sentences(*dict.fromkeys(captions))


def _behaviour_charts(study: Study) -> list[Chart]:
    charts = []
    for table, figure in FIGURE_OF_TABLE.items():
        parts = split(study[table], "group", "task")
        charts += charts_by_group(figure, _caption(study, table), plots.behaviour, parts)
    return charts


def _statistic(value: float, *freedom: float) -> str:
    known = [f"{df:.0f}" for df in freedom if pd.notna(df)]
    return f"{'F' if len(known) == 2 else 't'}({', '.join(known)}) = {number(value, 2)}"


def _tests(study: Study) -> list[TextTable]:
    rows = study.valued("behaviour_tests", "statistic")
    if rows.empty:
        return []
    # The tests of groups name the series that they are of. A paradigm's own tests name none.
    series = rows.reindex(columns=["series"])["series"]
    of_groups = series.notna()
    names = rows["test"] + (" in " + series.astype(str)).where(of_groups, "")
    columns = labels(rows.assign(test=names), "task", "test") | {
        "n": rows["n"].astype(str),
        "Statistic": cells(_statistic, rows, "statistic", "df1", "df2"),
        "Epsilon": fixed(rows["epsilon"], 2),
        "p": cells(probability, rows, "p", decimals=3),
    }
    notes = ["With an epsilon, p has the Greenhouse-Geisser correction. None is corrected for other tests."]
    if not of_groups.all():
        notes.append(_caption(study, "behaviour_tests"))
    if is_within(rows).any():
        notes.append(
            "A column that varies within runs asks whether its conditions differ: a repeated-measures ANOVA "
            "of each person's mean in each."
        )
    if (of_groups & ~is_within(rows)).any():
        notes.append(
            "A covariate alone asks whether its groups differ overall, and one after an x whether their "
            "curves differ in shape: mixed ANOVAs, of the people who have the whole curve."
        )
    frame = pd.DataFrame(columns)
    return [TextTable("Tests of behaviour", frame, labels=2, note=sentences(*notes), file="behaviour")]


def _tests_against_chance(study: Study) -> list[TextTable]:
    rows = study.valued("behaviour_blocks", "t")
    if rows.empty:
        return []
    columns = labels(rows, "task", "block") | {
        "Good decks": fixed(rows["good_share"], 3),
        "SEM": fixed(rows["sem"], 3),
        "Statistic": cells(_statistic, rows, "t", "df"),
        "p": cells(probability, rows, "p", decimals=3),
    }
    title = "Good decks against chance, by block"
    note = "Two-sided t tests, not corrected for the number of blocks."
    return [TextTable(title, pd.DataFrame(columns), labels=2, note=note, file="behaviour", folded=True)]
