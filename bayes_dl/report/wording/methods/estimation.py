"""The methods text on priors, populations and samplers."""

from collections.abc import Iterator, Mapping

from bayes_dl.data.formula import parse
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
from bayes_dl.report.wording.phrases import span

SMC = "tempered sequential Monte Carlo (Del Moral, Doucet & Jasra 2006), followed by importance sampling"
NUTS = "the No-U-Turn sampler of nutpie"
INDIVIDUAL_SAMPLERS: dict[str | None, str] = {
    "smc": f"{SMC}, which also gave the marginal likelihood",
    "nuts": f"{NUTS}; the marginal likelihood came from {SMC}",
}
HIERARCHICAL_SAMPLERS: dict[str | None, str] = {
    "marginal": "Markov chain Monte Carlo on the population, with the participants integrated out by "
    "particle Gibbs (Andrieu, Doucet & Holenstein 2010)",
    "nuts": NUTS,
}
JOINTS = {
    "correlated": "with shifts and correlations (uniform prior) between tasks for each parameter",
    "shared": "with one set of parameters per person",
}


def estimation_sentences(study: Study) -> Iterator[str]:
    if "mle" in study.methods:
        yield (
            "Each participant's maximum likelihood was found by scoring a dense quasi-random set of points "
            "and refining the best of them with gradients."
        )
    if study.methods != ["mle"]:
        yield from _priors(study)
    if "individual" in study.methods:
        sampler = study.samplers["individual"]
        yield (
            "In the individual fits, each participant's posterior was sampled by "
            f"{INDIVIDUAL_SAMPLERS[sampler]}."
        )
        if study.draws.get("individual"):
            chains = f"{CHAINS} chains of " if sampler == "nuts" else ""
            yield f"We kept {chains}{span(study.draws['individual'])} draws per participant."
    if "hierarchical" in study.methods:
        yield from _population(study)
        yield from _hierarchical_sampling(study)


def _free_parameters(study: Study) -> list[Parameter]:
    return [parameter for definition in study.models.values() for parameter in definition.parameters.values()]


def _priors(study: Study) -> Iterator[str]:
    free = _free_parameters(study)
    links = {parameter.link for parameter in free}
    if any(parameter.range for parameter in free):
        approximation = " or its logistic approximation" if "approximate_probit" in links else ""
        yield (
            "A bounded parameter was a latent variable mapped to its range by the normal distribution "
            f"function{approximation}."
        )
    if "log" in links:
        yield "A positive parameter was the exponential of a latent variable."
    roles = {"individual": "each latent variable", "hierarchical": "each latent population mean"}
    targets = joined(
        f"{role} in the {method} fits" for method, role in roles.items() if method in study.methods
    )
    priors = {str(prior_of(parameter, "mu")) for parameter in free}
    prior = f"was {priors.pop()}" if len(priors) == 1 else "is given in the table of priors"
    yield f"The prior on {targets} {prior}."
    yield (
        "The table lists all ranges and "
        f"priors{' (those of hBayesDM)' if study.priors == 'hbayesdm' else ''}."
    )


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


def _population(study: Study) -> Iterator[str]:
    yield (
        "In the hierarchical fits, the participants' latent variables were normal around the population "
        "mean, with a standard deviation sigma for each parameter."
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
        yield "Bayes factors for effects are Savage-Dickey ratios."
    if study.joint:
        yield f"The tasks were also fitted together, {JOINTS[study.joint]}."
    if study.population == "correlated":
        yield (
            "All of a participant's latent variables were correlated, with an LKJ(2) prior on their "
            "correlation matrix (Lewandowski, Kurowicka & Joe 2009)."
        )
    if study.spread:
        yield (
            f"The logarithm of sigma depended on covariates ({written_formula(study.spread)}), with "
            "Normal(0, 0.5) priors."
        )
    if len(study["mixture_shares"]):
        models = joined(study["mixture_shares"]["model"].unique(), "or")
        yield (
            f"In the mixture (Piray et al. 2019), each participant followed {models}, with a uniform "
            "Dirichlet prior on the shares and a separate population for each model."
        )


def _hierarchical_sampling(study: Study) -> Iterator[str]:
    yield f"We ran {CHAINS} chains of {HIERARCHICAL_SAMPLERS[study.samplers['hierarchical']]}."
    if study.draws.get("hierarchical"):
        yield f"After warm-up, we kept {span(study.draws['hierarchical'])} draws per chain."
    yield (
        "Chains were extended, within a budget, until R-hat (Vehtari et al. 2021) was at most "
        f"{POPULATION_LIMITS.rhat} and the effective sample size at least {POPULATION_LIMITS.ess} for the "
        f"population, and {PERSON_LIMITS.rhat} and {PERSON_LIMITS.ess} for each participant; a fit that fell "
        "short carries a warning. The marginal likelihood was estimated by importance sampling over "
        "participants and population (Tran et al. 2021)."
    )
