"""Every table that a results folder can hold, by the name of its CSV file.

Each is declared beside the code that works out its figures. Only the tables of behaviour, observed and
predicted, are declared here, because their figures come from each paradigm's own picture.
"""

from collections.abc import Sequence

from bayes_dl.data.trials import Trials
from bayes_dl.errors import Issue
from bayes_dl.evaluation.across_tasks import carry_over, counterparts, generalization
from bayes_dl.evaluation.criteria import comparison, families
from bayes_dl.evaluation.estimates import distributions, effects, mixture, people, population, robustness
from bayes_dl.evaluation.headroom.measure import HEADROOM, HEADROOM_PARTICIPANTS
from bayes_dl.evaluation.table_spec import (
    METHOD,
    MODEL,
    STATUS,
    TASK,
    WARNING,
    Column,
    Failure,
    Tables,
    TableSpec,
)
from bayes_dl.inference.record import Problem

_SERIES = Column("series", "The line of the paradigm's picture, such as a deck.")
_LEVEL = Column("level", "The point along that line, such as a block.")
_TITLES = (Column("measure", "What the picture's values are."), Column("axis", "What its levels are."))
_SUBGROUP = (
    Column("covariate", "The column that makes the groups or conditions."),
    Column("subgroup", "The group or condition."),
)
_WITHIN = Column("within", "Whether the column that is split by varies within runs.")
_MEANS = (
    Column("mean", "The mean over participants."),
    Column("sem", "Its standard error."),
    Column("n", "How many participants have this point."),
)
_MODE = Column(
    "mode", "simulated if the model played freely; one step ahead if it followed the real choices."
)
_OBSERVED = Column("observed", "The participants' mean.")
_PREDICTION = (
    Column("predicted", "The model's mean."),
    Column("lower", "The lower end of the 95% interval for a new run."),
    Column("upper", "Its upper end."),
)
_KIND_OF_RESPONSE = Column("series", "The kind of response: correct or wrong, or else the option.")
_QUANTILE = Column("quantile", "Which quantile of each person's times it is.")
_SHARE = Column("share", "The observed share of this kind of response.")
_BIN = (Column("start", "Where the bin starts, in seconds."), Column("end", "Where it ends."))
_PREDICTED = (
    TASK,
    METHOD,
    MODEL,
    _MODE,
    _LEVEL,
    _SERIES,
    _OBSERVED,
    *_PREDICTION,
    *_TITLES,
)
_PLAYED = Column("played", "The task that was predicted. It differs from task in a joint fit.")

PREDICTIVE = TableSpec(
    "predictive",
    "A row per fit and point of the picture of behaviour: as observed, and as the model predicts it.",
    (*_PREDICTED, _PLAYED, WARNING, STATUS),
    failed_rows=lambda fit: {"played": fit.problem.trials.tasks},
)
PREDICTIVE_GROUPS = TableSpec(
    "predictive_groups",
    "The rows of predictive.csv, for each group or condition in the formula.",
    (*_PREDICTED, *_SUBGROUP, _PLAYED, WARNING, _WITHIN, STATUS),
)
TIMES = TableSpec(
    "times",
    "A row per fit, kind of response and quantile of its times in seconds: as observed, and as predicted.",
    (
        TASK,
        METHOD,
        MODEL,
        _MODE,
        _QUANTILE,
        _KIND_OF_RESPONSE,
        _OBSERVED,
        *_PREDICTION,
        _SHARE,
        Column("predicted_share", "Its predicted share."),
        *_SUBGROUP,
        _WITHIN,
        _PLAYED,
        WARNING,
        STATUS,
    ),
)
TIME_BINS = TableSpec(
    "time_bins",
    "A row per fit, kind of response and bin of times: the density, as observed and as predicted.",
    (
        TASK,
        METHOD,
        MODEL,
        _MODE,
        _KIND_OF_RESPONSE,
        *_BIN,
        _OBSERVED,
        *_PREDICTION,
        *_SUBGROUP,
        _WITHIN,
        _PLAYED,
        WARNING,
        STATUS,
    ),
)
# By its name among the tables of a predictive check.
CHECKS = {"group": PREDICTIVE, "subgroups": PREDICTIVE_GROUPS, "times": TIMES, "time_bins": TIME_BINS}
_BEHAVIOUR = (
    TableSpec(
        "behaviour",
        "A row per task and point of the paradigm's picture of behaviour.",
        (TASK, _SERIES, _LEVEL, *_MEANS, *_TITLES),
    ),
    TableSpec(
        "behaviour_groups",
        "A row per task, group or condition, and point of the picture of behaviour.",
        (TASK, _SERIES, _LEVEL, *_MEANS, *_SUBGROUP, *_TITLES, _WITHIN),
    ),
    TableSpec(
        "behaviour_blocks",
        "For gambling, a row per task and block: the share of good decks, tested against chance.",
        (
            TASK,
            Column("block", "The block, from 1."),
            Column("n", "How many participants reached it."),
            Column("good_share", "Their mean share of good decks."),
            Column("sem", "Its standard error."),
            Column("t", "The t statistic against chance."),
            Column("df", "Its degrees of freedom."),
            Column("p", "The two-sided p, not corrected for the number of blocks."),
            Column("good_decks", "The decks that count as good."),
        ),
    ),
    TableSpec(
        "behaviour_decks",
        "For gambling, a row per task, deck and block: the deck's share.",
        (TASK, _SERIES, _LEVEL, *_MEANS, *_TITLES),
    ),
    TableSpec(
        "behaviour_people",
        "Where a paradigm draws each person as a point, such as of hits and false alarms, a row per point.",
        (
            TASK,
            Column("participant", "Whose point it is. It is empty on a curve that is drawn for reference."),
            Column("series", "The name of such a curve."),
            Column("x", "The place on the horizontal axis."),
            Column("y", "The place on the vertical axis."),
            *_TITLES,
        ),
    ),
    TableSpec(
        "behaviour_times",
        "A row per task, kind of response and quantile of its times, in seconds.",
        (TASK, _KIND_OF_RESPONSE, _QUANTILE, _OBSERVED, _SHARE, *_SUBGROUP, _WITHIN),
    ),
    TableSpec(
        "behaviour_time_bins",
        "A row per task, kind of response and bin of times: the density.",
        (TASK, _KIND_OF_RESPONSE, *_BIN, _OBSERVED, *_SUBGROUP, _WITHIN),
    ),
    TableSpec(
        "behaviour_tests",
        "A row per task and test of behaviour.",
        (
            TASK,
            Column("test", "What is tested."),
            Column("statistic", "F, or t where there is only one number of degrees of freedom."),
            Column("df1", "The first degrees of freedom."),
            Column("df2", "The second."),
            Column("epsilon", "The Greenhouse-Geisser correction, where it applies."),
            Column("p", "Not corrected for the other tests."),
            Column("n", "How many participants it covers."),
            _SERIES,
            _WITHIN,
        ),
    ),
)

TABLES = {
    spec.name: spec
    for spec in (
        comparison.COMPARISON,
        people.PARTICIPANTS,
        people.PARAMETERS,
        people.CONDITIONS,
        population.POPULATION,
        effects.EFFECTS,
        robustness.ROBUSTNESS,
        distributions.DISTRIBUTIONS,
        families.SELECTION,
        families.FAMILIES,
        comparison.SENSITIVITY,
        HEADROOM,
        HEADROOM_PARTICIPANTS,
        generalization.GENERALIZATION,
        generalization.GENERALIZATION_SUMMARY,
        generalization.SIMULATION,
        generalization.CURVES,
        carry_over.CARRY_OVER,
        carry_over.CARRY_OVER_SUMMARY,
        counterparts.AGREEMENT,
        counterparts.COUNTERPARTS,
        *CHECKS.values(),
        *_BEHAVIOUR,
        *mixture.SPECS,
    )
}


def failed_tables(problem: Problem, label: str, targets: Sequence[Trials], issue: Issue) -> Tables:
    """Give the rows that say that a fit failed, in every table that declares such rows."""
    fit = Failure(problem, label, tuple(target.tasks[0] for target in targets))
    found = {name: spec.failed(fit, issue) for name, spec in TABLES.items()}
    return {name: rows for name, rows in found.items() if len(rows)}
