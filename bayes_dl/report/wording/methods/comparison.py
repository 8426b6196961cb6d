"""The methods text on how models, tasks and groups were compared."""

from collections.abc import Iterator

import pandas as pd

from bayes_dl.data.trials import DEFAULT_TASK
from bayes_dl.display.blocks import Span
from bayes_dl.display.rows import is_within
from bayes_dl.evaluation.across_tasks.generalization import REPEATS, SMOOTHING
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.estimates.robustness import AVERAGE, PRIOR
from bayes_dl.plots.assignment import LEAST_FACTOR
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.across_tasks import LEVEL, transfers
from bayes_dl.report.wording.headroom import headroom_methods
from bayes_dl.report.wording.phrases import Sentence, cite, random_baseline


def comparison_sentences(study: Study) -> Iterator[Sentence]:
    scored = set(study.valued("comparison", "value").get("criterion", ()))
    used = {
        criterion.methods_text: criterion.references
        for name, criterion in CRITERIA.items()
        if name in scored and criterion.methods_text
    }
    if used:
        spans: list[Span] = [
            "Models were assessed by " if len(study.models) > 1 else "The model was assessed by "
        ]
        for text, keys in used.items():
            spans += [text, cite(*keys), "; "]
        yield *spans[:-1], "."
    if "bic_vs_baseline" in scored:
        yield (
            "The baseline, which does not learn, gave each option the participant's own share of it"
            f"{' in the same situation' if _has_situations(study) else ''}."
        )
    if used and (study["comparison"]["delta"] > 0).any():
        exception = ", except for hierarchical log evidences, which have Monte Carlo errors"
        yield (
            "Standard errors of differences were paired by participant"
            f"{exception if 'hierarchical' in study.methods else ''}. Two models were called not "
            "distinguishable if the 95% interval of their difference included zero, or their Bayes factor "
            f"was below {LEAST_FACTOR}."
        )
    if len(study["selection"]):
        yield (
            "Random-effects selection",
            cite("stephan2009", "rigoux2014"),
            " used the individual evidences, with a prior count of "
            f"{study['selection']['prior_count'].iloc[0]:g} per model.",
        )
    yield from headroom_methods(study)


def _has_situations(study: Study) -> bool:
    """Whether a choice depends on something like a cue, for which the baseline has shares of its own."""
    columns = (column for part in study.battery.parts for column in part.paradigm.columns.values())
    return any(column.kind == "choice" and column.given for column in columns)


def generalization_sentences(study: Study) -> Iterator[Sentence]:
    if transfers(study):
        yield (
            "For the generalization criterion",
            cite("ahn2008"),
            ", parameters estimated on one task predicted "
            "the other, with nothing fitted to it. Short-term predictions were one step ahead, scored as G² "
            f"against {random_baseline(study)} (for a posterior, with each choice's probability averaged "
            f"over draws) and compared by two-sided sign tests at the {LEVEL} level.",
        )
        if len(study.valued("simulation", "msd")):
            yield (
                f"Long-term predictions came from {REPEATS} simulated runs per participant, scored as the "
                "mean squared deviation (MSD) from the observed choice shares, which were smoothed over "
                f"{SMOOTHING} trials."
            )
        yield (
            "To ask whether a prediction was personal, we set each person's G² against that from other "
            "people's parameters (the source population, or the other participants' pooled estimates), by a "
            "sign test."
        )
    if len(study["carry_over"]):
        yield (
            "The joint fit predicted each person's choices on one task from those on the other, and from the "
            "population alone. The person was taken out of the population's posterior by Pareto-smoothed "
            "importance sampling",
            cite("vehtari2017"),
            ".",
        )


def simulation_sentences(study: Study) -> Iterator[Sentence]:
    for schedule in study["simulation"].get("schedule", pd.Series()).dropna().unique():
        yield f"In simulations, models played freely on {schedule.removeprefix(f'{DEFAULT_TASK}: ')}."


def group_sentences(study: Study) -> Iterator[Sentence]:
    if not is_within(study["behaviour_groups"]).all():
        yield (
            "Groups' behaviour was compared by mixed ANOVAs, with a correction for non-sphericity",
            cite("greenhouse1959"),
            ".",
        )
    if is_within(study["behaviour_groups"]).any():
        yield "Conditions' behaviour was compared by repeated-measures ANOVAs of each participant's means."
    variants = set(study["robustness"].get("variant", ()))
    if len(study.valued("effects", "mean")):
        yield (
            "An effect was called clear if its central 95% interval excluded zero, without correction for "
            "the number of effects."
        )
    if PRIOR in variants:
        yield "We refitted with the width of every prior on the latent scale halved, and doubled."
    if AVERAGE in variants:
        yield (
            "Effects were averaged over the models in which the parameter had the same meaning and range, "
            "weighted by posterior model probability from equal priors",
            cite("hoeting1999"),
            ".",
        )
