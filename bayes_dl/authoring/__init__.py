"""All that the author of a paradigm or a model can use. The built-in ones import nothing else of ours.

The guide "How do I model my own task?" starts with the few names that most authors need, and the reference
page "Writing a paradigm" lists the rest by purpose.
"""

from bayes_dl.arrays import Array
from bayes_dl.authoring.formulas import power, pt, towards
from bayes_dl.authoring.gaussian_filter import GaussianFilter
from bayes_dl.authoring.inferring import inferred_task, seen_runs, seen_schedule
from bayes_dl.authoring.own_schedules import Drift, OwnSchedule, drifted, maximum
from bayes_dl.authoring.payoff_reading import (
    AMOUNT_NAMES,
    OUTCOME_NAMES,
    GainsAndLosses,
    loss_magnitudes,
    surely_net,
)
from bayes_dl.authoring.payoffs import PAYOFF, Payoffs, as_payoffs, net_only_tasks
from bayes_dl.authoring.reversed_codes import check_reversed
from bayes_dl.authoring.schedules import Follows, Schedule
from bayes_dl.authoring.shapes import ListedOffers, changes_in, with_columns, with_only
from bayes_dl.authoring.table_task import TableTask, task_of_offers
from bayes_dl.authoring.units import (
    InDollars,
    Unscaled,
    check_amounts,
    check_dollars,
    check_one_unit,
    check_unit,
    unit_of,
)
from bayes_dl.data.reading.cells import code_of, each, varies
from bayes_dl.data.reading.conventions import CHOICE_NAMES, NO, YES, Conventions, Part
from bayes_dl.data.reading.naming import (
    column_option,
    derive_option,
    if_missed,
    in_expression,
    key,
    option,
    rows_option,
)
from bayes_dl.data.reading.sheet import Sheet
from bayes_dl.data.text import shell_word
from bayes_dl.errors import InputError, Issue, Severity, count, listing, unknown
from bayes_dl.modelling.agent import Agent, Expression, Trial, Values
from bayes_dl.modelling.behaviour import (
    Picture,
    Statistics,
    Summary,
    has_previous,
    mean_where,
    means_by_level,
    means_table,
    previous,
    shares_by_block,
    starts_afresh,
)
from bayes_dl.modelling.card import built_in_cards
from bayes_dl.modelling.checks import Verdict, association, verdict_on_people, verdict_on_z
from bayes_dl.modelling.column import MAX_OPTIONS, Column, key_of, numbered
from bayes_dl.modelling.paradigm import Groups, ModelUse, Observed, Paradigm
from bayes_dl.modelling.parameter import Parameter
from bayes_dl.modelling.response_times import (
    BASE_DRIFT,
    CONTAMINANTS,
    DRIFT_SD,
    LONGEST,
    NON_DECISION,
    SEPARATION,
    START,
    THRESHOLD,
)
from bayes_dl.modelling.rule import Rule
from bayes_dl.modelling.rule import Trial as RuleTrial
from bayes_dl.modelling.runs import Runs
from bayes_dl.modelling.task import Player, Task, UnknownSchedule, shuffled
from bayes_dl.stats import anova

__all__ = [
    "AMOUNT_NAMES",
    "BASE_DRIFT",
    "CHOICE_NAMES",
    "CONTAMINANTS",
    "DRIFT_SD",
    "LONGEST",
    "MAX_OPTIONS",
    "NO",
    "NON_DECISION",
    "OUTCOME_NAMES",
    "PAYOFF",
    "SEPARATION",
    "START",
    "THRESHOLD",
    "YES",
    "Agent",
    "Array",
    "Column",
    "Conventions",
    "Drift",
    "Expression",
    "Follows",
    "GainsAndLosses",
    "GaussianFilter",
    "Groups",
    "InDollars",
    "InputError",
    "Issue",
    "ListedOffers",
    "ModelUse",
    "Observed",
    "OwnSchedule",
    "Paradigm",
    "Parameter",
    "Part",
    "Payoffs",
    "Picture",
    "Player",
    "Rule",
    "RuleTrial",
    "Runs",
    "Schedule",
    "Severity",
    "Sheet",
    "Statistics",
    "Summary",
    "TableTask",
    "Task",
    "Trial",
    "UnknownSchedule",
    "Unscaled",
    "Values",
    "Verdict",
    "anova",
    "as_payoffs",
    "association",
    "built_in_cards",
    "changes_in",
    "check_amounts",
    "check_dollars",
    "check_one_unit",
    "check_reversed",
    "check_unit",
    "code_of",
    "column_option",
    "count",
    "derive_option",
    "drifted",
    "each",
    "has_previous",
    "if_missed",
    "in_expression",
    "inferred_task",
    "key",
    "key_of",
    "listing",
    "loss_magnitudes",
    "maximum",
    "mean_where",
    "means_by_level",
    "means_table",
    "net_only_tasks",
    "numbered",
    "option",
    "power",
    "previous",
    "pt",
    "rows_option",
    "seen_runs",
    "seen_schedule",
    "shares_by_block",
    "shell_word",
    "shuffled",
    "starts_afresh",
    "surely_net",
    "task_of_offers",
    "towards",
    "unit_of",
    "unknown",
    "varies",
    "verdict_on_people",
    "verdict_on_z",
    "with_columns",
    "with_only",
]
