"""The methods text, ready for a paper. It describes only what this analysis did."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from bayes_dl.data.design import level_labels
from bayes_dl.data.trials import Trials, on_tasks
from bayes_dl.errors import count
from bayes_dl.evaluation.across_tasks.generalization import REPEATS, SMOOTHING
from bayes_dl.evaluation.estimates.robustness import AVERAGE, PRIOR
from bayes_dl.inference.diagnosis import PERSON_ESS, PERSON_RHAT, POPULATION_ESS, POPULATION_RHAT
from bayes_dl.inference.draws import CHAINS
from bayes_dl.modelling.parameter import prior_of
from bayes_dl.report.blocks import Paragraph
from bayes_dl.report.generalization_answer import LEVEL, transfers
from bayes_dl.report.phrases import joined
from bayes_dl.report.populations import population_methods
from bayes_dl.report.study import Study

GENERALIZATION_PAPER = (
    "Ahn, Busemeyer, Wagenmakers & Stout (2008). Comparison of decision learning models using the "
    "generalization criterion method. Cognitive Science 32, 1376-1402."
)
SAMPLERS = {
    ("individual", "smc"): "tempered sequential Monte Carlo (Del Moral, Doucet & Jasra 2006), followed by "
    "importance sampling, which also gave the marginal likelihood",
    ("individual", "nuts"): "the No-U-Turn sampler of nutpie; the marginal likelihood came from tempered "
    "sequential Monte Carlo (Del Moral, Doucet & Jasra 2006), followed by importance sampling",
    ("hierarchical", "marginal"): "Markov chain Monte Carlo on the population, with the participants "
    "integrated out by particle Gibbs (Andrieu, Doucet & Holenstein 2010)",
    ("hierarchical", "nuts"): "the No-U-Turn sampler of nutpie",
}
CRITERIA = {
    "log_evidence": "the log marginal likelihood (log evidence)",
    "elpd_new_participant": "leave-one-participant-out cross-validation (Merkle, Furr & Rabe-Hesketh 2019)",
    "elpd_loo": "leave-one-trial-out cross-validation (Vehtari, Gelman & Gabry 2017)",
    "elpd_waic": "WAIC (Watanabe 2010)",
    "elpd_future": "the prediction of each run's second half from its first",
    "mdl": "minimum description length",
    "bic": "AIC and BIC, summed over the participants' maximum likelihoods",
}
JOINTS = {
    "correlated": "with shifts and correlations (uniform prior) between tasks for each parameter",
    "shared": "with one set of parameters per person",
}


def methods(study: Study) -> list[Paragraph]:
    parts = {
        "Data and models": _data_and_models(study),
        "Estimation": _estimation(study),
        "Comparison": _comparison(study),
        "Simulation": _simulation(study),
        "Groups and effects": _groups(study),
        "Software": _software(study),
    }
    texts = {lead: " ".join(sentences) for lead, sentences in parts.items()}
    return [Paragraph(text, f"{lead}.") for lead, text in texts.items() if text]


def _data_and_models(study: Study) -> Iterator[str]:
    battery = study.battery
    people = count(
        len(battery.participants), "simulated participant" if study.run["simulated"] else "participant"
    )
    trials = count(sum(map(len, battery.parts)), "trial")
    yield f"We analysed {trials} of {people}{on_tasks(battery.tasks, joined)}."
    yield from _sizes(study)
    tasks_by_clause: dict[str, list[str]] = {}
    for part in battery.parts:
        for clause in _handling(part):
            tasks_by_clause.setdefault(clause, []).extend(part.tasks)
    for clause, tasks in tasks_by_clause.items():
        yield (
            f"{clause.capitalize()}."
            if len(tasks) == len(battery.tasks)
            else f"In {joined(tasks)}, {clause}."
        )
    by_source: dict[str, list[str]] = {}
    for label, definition in study.models.items():
        by_source.setdefault(definition.citation, []).append(label)
    cited = (
        f"{joined(names)} [{source}]" if source else joined(names) for source, names in by_source.items()
    )
    yield f"We fitted {count(len(study.models), 'model')}: {'; '.join(cited)}."
    if study.run["by"]:
        yield f"Each group of {study.run['by']} was fitted and compared on its own."


def _handling(trials: Trials) -> Iterator[str]:
    yield f"payoffs were divided by {trials.scale:g}" if trials.scale != 1 else "payoffs were not rescaled"
    if trials.paradigm._scores_first_trial:
        yield "every choice was scored, and missed trials were skipped"
    else:
        yield "the first trial of each run was not scored, and missed trials were skipped"
    if "afresh" in trials._frame:
        yield "learning started afresh in each block"


def _sizes(study: Study) -> Iterator[str]:
    """Of the tasks, if not everyone did each, and of the groups."""
    battery, covariates = study.battery, study.battery.covariates
    by_task = {task: len(trials.participants) for task, trials in battery.by_task().items()}
    if min(by_task.values()) < len(battery.participants):
        yield f"Of these, {joined(f'{size} did {task}' for task, size in by_task.items())}."
    for name in covariates:
        if name == study.run["by"] or name in study.factors or name.lower() == "group":
            sizes = level_labels(covariates[name].dropna()).value_counts(sort=False)
            yield f"By {name}, the sizes were {joined(f'{size} ({level})' for level, size in sizes.items())}."


def _draws(study: Study, method: str) -> str:
    """'500', or '500 to 2,000' where fits differ."""
    draws = study.draws[method]
    return " to ".join(f"{size:,}" for size in sorted({min(draws), max(draws)}))


def _estimation(study: Study) -> Iterator[str]:
    settings = study.settings
    if "mle" in settings:
        yield (
            "Each participant's maximum likelihood was found by scoring a dense quasi-random set of points "
            "and refining the best of them with gradients."
        )
    if bayesian := [settings[method] for method in settings if method != "mle"]:
        yield from _priors(study, bayesian[0])
    if "individual" in settings:
        sampler = SAMPLERS["individual", settings["individual"]["sampler"]]
        yield f"In the individual fits, each participant's posterior was sampled by {sampler}."
        if study.draws.get("individual"):
            chains = f"{CHAINS} chains of " if settings["individual"]["sampler"] == "nuts" else ""
            yield f"We kept {chains}{_draws(study, 'individual')} draws per participant."
    if "hierarchical" in settings:
        yield from _hierarchical(study, settings["hierarchical"])


def _priors(study: Study, settings: Mapping[str, Any]) -> Iterator[str]:
    free = [p for definition in study.models.values() for p in definition.parameters.values()]
    approximate = any(p.link == "approximate_probit" for p in free)
    yield (
        "A bounded parameter was a latent variable mapped to its range by the normal distribution function"
        f"{' or its logistic approximation' if approximate else ''}."
    )
    if any(p.link == "log" for p in free):
        yield "A positive parameter was the exponential of one."
    preset = " (those of hBayesDM)" if settings["priors"] == "hbayesdm" else ""
    latent = {str(prior_of(p, "mu")) for p in free}
    prior = f"was {latent.pop()}" if len(latent) == 1 else "is given in the table of priors"
    roles = {"individual": "each latent variable", "hierarchical": "each latent population mean"}
    targets = joined(
        f"{role} in the {method} fits" for method, role in roles.items() if method in study.settings
    )
    yield f"The prior on {targets} {prior}."
    yield f"The table lists all ranges and priors{preset}."


def _hierarchical(study: Study, settings: Mapping[str, Any]) -> Iterator[str]:
    yield (
        "In the hierarchical fits, the participants' latent variables were normal around the population "
        "mean, with a standard deviation sigma for each parameter."
    )
    if formula := study.run["formula"]:
        priors = {
            str(prior_of(p, "effect")) for model in study.models.values() for p in model.parameters.values()
        }
        named = f"{priors.pop()} priors" if len(priors) == 1 else "the tabled priors"
        yield (
            f"The means depended on covariates ({_terms(formula)}), with {named} "
            "on the coefficients; continuous covariates were standardised, and factors had orthonormal "
            "sum-to-zero contrasts. Bayes factors for effects are Savage-Dickey ratios."
        )
    if joint := study.run["joint"]:
        yield f"The tasks were also fitted together, {JOINTS[joint]}."
    yield from population_methods(study)
    yield f"We ran {CHAINS} chains of {SAMPLERS['hierarchical', settings['sampler']]}."
    if study.draws.get("hierarchical"):
        yield f"After warm-up, we kept {_draws(study, 'hierarchical')} draws per chain."
    yield (
        "Chains were extended, within a budget, until R-hat (Vehtari et al. 2021) was at most "
        f"{POPULATION_RHAT} and the effective sample size at least {POPULATION_ESS} for the population, and "
        f"{PERSON_RHAT} and {PERSON_ESS} for each participant; a fit that fell short carries a warning. The "
        "marginal likelihood was estimated by importance sampling over participants and population (Tran et "
        "al. 2021)."
    )


def _terms(formula: str | Mapping[str, str]) -> str:
    """'A, c ~ group; lambda ~ group + age'."""
    if isinstance(formula, str):
        return formula
    return "; ".join(
        f"{', '.join(name for name in formula if formula[name] == terms)} {terms}"
        for terms in dict.fromkeys(formula.values())
    )


def _has_situations(study: Study) -> bool:
    """Whether a choice depends on something like a cue, for which the baseline has shares of its own."""
    columns = (column for part in study.battery.parts for column in part.paradigm.columns.values())
    return any(column.kind == "choice" and column.given for column in columns)


def _comparison(study: Study) -> Iterator[str]:
    scored = study.valued("comparison", "value")
    if len(scored) and (
        used := [text for name, text in CRITERIA.items() if name in set(scored["criterion"])]
    ):
        yield f"Models were assessed by {'; '.join(used)}."
        yield (
            "The baseline, which does not learn, gave each option the participant's own share of it"
            f"{' in the same situation' if _has_situations(study) else ''}."
        )
        if len(study.models) > 1:
            yield (
                "Standard errors of differences were paired by participant, except for hierarchical log "
                "evidences, which have Monte Carlo errors. Two models were called not distinguishable if the "
                "95% interval of their difference included zero, or their Bayes factor was below 3."
            )
    if len(selection := study["selection"]):
        yield (
            "Random-effects selection (Stephan et al. 2009; Rigoux et al. 2014) used the individual "
            f"evidences, with a prior count of {selection['prior_count'].iloc[0]:g} per model."
        )
    if transfers(study):
        yield (
            "For the generalization criterion (Ahn et al. 2008), parameters estimated on one task predicted "
            "the other, with nothing fitted to it. Short-term predictions were one step ahead, scored as G² "
            "against random choice (for a posterior, with each choice's probability averaged over draws) "
            f"and compared by two-sided sign tests at the {LEVEL} level. Long-term predictions came from "
            f"{REPEATS} simulated runs per participant, scored as the mean squared deviation (MSD) from the "
            f"observed choice shares, which were smoothed over {SMOOTHING} trials. To ask whether a "
            "prediction was personal, we set each person's G² against that from other people's parameters "
            "(the source population, or the other participants' pooled estimates), by a sign test."
        )
    if len(study["carry_over"]):
        yield (
            "Apart from that, the joint fit predicted each person's choices on one task from those on the "
            "other, and from the population alone. The person was taken out of the population's posterior by "
            "Pareto-smoothed importance sampling (Vehtari, Gelman & Gabry 2017)."
        )


def _groups(study: Study) -> Iterator[str]:
    if len(study["behaviour_groups"]):
        yield "Groups' behaviour was compared by mixed ANOVAs, with the Greenhouse-Geisser correction."
    if len(table := study["robustness"]):
        yield (
            "An effect was called clear if its central 95% interval excluded zero, without correction for "
            "the number of effects."
        )
        if PRIOR in set(table["variant"]):
            yield "We refitted with the width of every prior on the latent scale halved, and doubled."
        if AVERAGE in set(table["variant"]):
            yield (
                "Effects were averaged over the models in which the parameter had the same meaning and "
                "range, weighted by posterior model probability from equal priors (Hoeting et al. 1999)."
            )


def _simulation(study: Study) -> Iterator[str]:
    for schedule in study["simulation"].get("schedule", pd.Series()).dropna().unique():
        yield f"Models played freely on {schedule}."


def _software(study: Study) -> Iterator[str]:
    versions = dict(study.run["versions"])
    own = versions.pop("bayes_dl")
    libraries = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"The analysis used bayes_dl {own} ({libraries}), with seed {study.run['seed']}."
