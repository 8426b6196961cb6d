"""The methods text on priors, populations and samplers."""

from collections.abc import Iterator, Mapping

import pandas as pd

from bayes_dl.data.formula import parse
from bayes_dl.display.blocks import Span
from bayes_dl.display.numbers import number
from bayes_dl.display.rows import like
from bayes_dl.errors import joined
from bayes_dl.inference.diagnosis import PERSON_LIMITS, POPULATION_LIMITS
from bayes_dl.inference.draws import CHAINS
from bayes_dl.modelling.parameter import Parameter, prior_of
from bayes_dl.report.study import Study
from bayes_dl.report.wording.methods.models import (
    trial_columns,
    written_formula,
    written_terms,
)
from bayes_dl.report.wording.phrases import Sentence, cite, span

SMC = ("tempered sequential Monte Carlo", cite("delmoral2006"), ", followed by importance sampling")
NUTS = ("the No-U-Turn sampler", cite("hoffman2014"), " of nutpie")
INDIVIDUAL_SAMPLERS: dict[str | None, tuple[Span, ...]] = {
    "smc": (*SMC, ", which also gave the marginal likelihood"),
    "nuts": (*NUTS, "; the marginal likelihood came from ", *SMC),
}
HIERARCHICAL_SAMPLERS: dict[str | None, tuple[Span, ...]] = {
    "marginal": (
        "a Markov chain Monte Carlo sampler that combines Hamiltonian Monte Carlo",
        cite("neal2011"),
        " with particle Gibbs",
        cite("andrieu2010"),
    ),
    "nuts": NUTS,
}
LINKS = {
    "probit": "the normal distribution function",
    "approximate_probit": "a logistic approximation of the normal distribution function",
    "logistic": "the logistic function",
}
JOINTS = {
    "correlated": "with shifts and correlations (uniform prior) between tasks for each parameter",
    "shared": "with one set of parameters per person",
}


def estimation_sentences(study: Study) -> Iterator[Sentence]:
    if "mle" in study.methods:
        yield (
            "Each participant's maximum likelihood was found by scoring a dense quasi-random set of points "
            "and refining the best of them with gradients."
        )
    if study.methods != ["mle"]:
        yield from _priors(study)
    if "individual" in study.methods:
        sampler = study.samplers["individual"]
        start = "In the individual fits, each participant's posterior was sampled by "
        yield start, *INDIVIDUAL_SAMPLERS[sampler], "."
        if study.draws.get("individual"):
            chains = f"{CHAINS} chains of " if sampler == "nuts" else ""
            draws = span(study.draws["individual"])
            yield f"We kept {chains}{draws} draws per participant{_after_warm_up(study, 'individual')}."
    if "hierarchical" in study.methods:
        yield from _population(study)
        yield from _hierarchical_sampling(study)


def _after_warm_up(study: Study, method: str) -> str:
    steps = study.warm_ups.get(method)
    return f", after {span(steps)} iterations of warm-up" if steps else ""


def _free_parameters(study: Study) -> list[Parameter]:
    return [parameter for definition in study.models.values() for parameter in definition.parameters.values()]


def _priors(study: Study) -> Iterator[Sentence]:
    free = _free_parameters(study)
    links = {parameter.link for parameter in free}
    functions = [LINKS[link] for link in LINKS if any(p.range and p.link == link for p in free)]
    if functions:
        yield f"A bounded parameter was a latent variable mapped to its range by {joined(functions, 'or')}."
    if "log" in links:
        yield "A positive parameter was the exponential of a latent variable."
    roles = {"individual": "each latent variable", "hierarchical": "each latent population mean"}
    targets = joined(
        f"{role} in the {method} fits" for method, role in roles.items() if method in study.methods
    )
    priors = {str(prior_of(parameter, "mu")) for parameter in free}
    if len(priors) == 1:
        yield f"The prior on {targets} was {priors.pop()}."
    else:
        yield f"The latent prior applied to {targets}."
    if any(model.traced.can_be_invalid for model in study.models.values()):
        yield "Parameter values under which a model was not valid had a likelihood of zero."
    if study.priors == "hbayesdm":
        yield "The table lists all ranges and priors, which follow hBayesDM", cite("ahn2017"), "."
    else:
        yield "The table lists all ranges and priors."


def between_people(study: Study) -> str:
    """Write the formula without the terms that lie wholly within runs. It is empty if none is left."""
    within = trial_columns(study)

    def between(text: str) -> str:
        terms = parse(text).terms
        kept = [term for term in terms if not within.issuperset(term)]
        if not kept:
            return ""
        return text if len(kept) == len(terms) else written_terms(kept)

    if isinstance(study.formula, Mapping):
        return written_formula({name: between(text) for name, text in study.formula.items() if between(text)})
    return between(study.formula) if study.formula else ""


def _population(study: Study) -> Iterator[Sentence]:
    on_sd = {str(prior_of(parameter, "sigma")) for parameter in _free_parameters(study)}
    yield (
        "In the hierarchical fits, the participants' latent variables were normal around the population "
        "mean, with a standard deviation (SD) for each parameter, whose prior "
        f"{f'was {on_sd.pop()}' if len(on_sd) == 1 else 'is in the table'}."
    )
    formula = between_people(study)
    if formula:
        priors = {str(prior_of(parameter, "effect")) for parameter in _free_parameters(study)}
        named = f"{priors.pop()} priors" if len(priors) == 1 else "the tabled priors"
        yield f"The means depended on covariates ({formula}), with {named} on the coefficients."
        yield (
            "Between people, any continuous covariate was standardised and any factor had orthonormal "
            "sum-to-zero contrasts."
        )
        effects = study["effects"]
        if len(effects) and (effects["within"].eq(True) & effects["interaction"].eq(True)).any():
            yield "Where such a covariate was crossed with a within-run column, it shifted the mean slope."
        yield "Bayes factors for effects are Savage-Dickey ratios", cite("dickey1971"), "."
    if study.joint:
        yield f"The tasks were also fitted together, {JOINTS[study.joint]}."
    if study.population == "correlated":
        yield (
            "All of a participant's latent variables were correlated, with an LKJ(2) prior on their "
            "correlation matrix",
            cite("lewandowski2009"),
            ".",
        )
    if study.spread:
        yield (
            f"The logarithm of the SD depended on covariates ({written_formula(study.spread)}), with "
            "Normal(0, 0.5) priors."
        )
    if len(study["mixture_shares"]):
        models = joined(study["mixture_shares"]["model"].unique(), "or")
        yield (
            "In the mixture",
            cite("piray2019"),
            f", each participant followed {models}, with a uniform "
            "Dirichlet prior on the shares and a separate population for each model.",
        )


def _hierarchical_sampling(study: Study) -> Iterator[Sentence]:
    yield f"We ran {CHAINS} chains of ", *HIERARCHICAL_SAMPLERS[study.samplers["hierarchical"]], "."
    if study.draws.get("hierarchical"):
        draws = span(study.draws["hierarchical"])
        yield f"We kept {draws} draws per chain{_after_warm_up(study, 'hierarchical')}."
    yield (
        "Chains were extended, within a budget, until R-hat",
        cite("vehtari2021"),
        f" was at most {POPULATION_LIMITS.rhat} and the effective sample size at least "
        f"{POPULATION_LIMITS.ess} for the population, and {PERSON_LIMITS.rhat} and {PERSON_LIMITS.ess} for "
        "each participant.",
    )
    people = like(study["participants"], pd.Series({"method": "hierarchical"}), "method")
    for whose, rows in {"the population": study["population"], "the participants": people}.items():
        if "rhat" in rows and rows["rhat"].notna().any():
            yield (
                f"For {whose}, the highest R-hat was {number(rows['rhat'].max(), 3)} and the lowest "
                f"effective sample size {number(rows['ess'].min(), 0)}."
            )
    yield (
        "The marginal likelihood was estimated by importance sampling over participants and population",
        cite("tran2021"),
        ".",
    )
