"""The report's technical terms, each in a sentence or two, and the links to them."""

import re

from markupsafe import Markup, escape

from bayes_dl.data.text import printable
from bayes_dl.evaluation.criteria.criterion import Term
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.inference.diagnosis import PERSON_LIMITS, POPULATION_LIMITS
from bayes_dl.stats.importance import PARETO_K_LIMIT

# Each criterion brings its own entry.
_GENERAL_TERMS = (
    Term(
        "Baseline",
        "baseline",
        "A model that learns nothing: it picks each option at the person's own overall rate, for each cue "
        "apart if there are cues. A learning model should beat it.",
    ),
    Term(
        "Bayes factor",
        "Bayes factors?",
        "How many times as probable the data are under one model as under another. Above 3 is moderate "
        "support, above 10 strong, and above 100 decisive. Below 1/3 favours the other model.",
    ),
    Term(
        "Convergence: R-hat and ESS",
        "R-hat|ESS|converged?|diverged",
        "A Bayesian fit is found by several random runs of a sampler, which must agree. R-hat is 1 when they "
        "do, and ESS is how many independent draws they are worth. For the group, R-hat should be at most "
        f"{POPULATION_LIMITS.rhat} and ESS at least {POPULATION_LIMITS.ess}; for one person, "
        f"{PERSON_LIMITS.rhat} and {PERSON_LIMITS.ess}. A step that diverged is one in which the sampler "
        "went astray.",
    ),
    Term(
        "Exceedance probability",
        "(?:protected )?exceedance(?: probability)?",
        "The probability that more people follow this model than any other. The protected one also allows "
        "that all models are equally common, and is the one to report.",
    ),
    Term(
        "Headroom",
        "headroom",
        "How much better than a model a small neural network predicts new people. With few people the "
        "network learns too little to show anything.",
    ),
    Term(
        "Hierarchical fit",
        "hierarchical",
        "It estimates each person and the group together, as a mixed model does. Noisy estimates are pulled "
        "towards the group. An individual fit uses each person's data alone.",
    ),
    Term(
        "Interval, 95%",
        "95% intervals?",
        "Given the model, a quantity lies in its interval with a probability of 95%. For simulated "
        "behaviour, it holds 95% of the simulations. For a Pearson correlation, it is a confidence interval.",
    ),
    Term(
        "Latent scale",
        "latent scale",
        "An unbounded scale, like a z score, from which each parameter is mapped into its range. Means, "
        "spreads and effects are estimated on it. Higher on one scale is higher on the other.",
    ),
    Term(
        "Maximum likelihood",
        "maximum likelihood|mle",
        "The one set of parameter values that makes a person's choices most probable. It is quick, but noisy "
        "when there are few trials.",
    ),
    Term(
        "Monte Carlo error",
        "Monte Carlo errors?|MC",
        "About how far a number would move if it were computed again with another seed. It says nothing of "
        "how it would differ in another sample of people.",
    ),
    Term(
        "MSD",
        "MSD",
        "The mean squared difference between real choices and those of a model that plays the task alone, in "
        "percentage points: 25 means about 5 points off. Lower is better.",
    ),
    Term(
        "Mu and sigma",
        "mu|sigma",
        "The group's mean and standard deviation of a parameter, on the latent scale.",
    ),
    Term(
        "Not distinguishable",
        "not distinguishable",
        "The difference is small enough to be chance. That does not show that the two are equally good.",
    ),
    Term(
        "Pareto k",
        "Pareto k",
        f"Above {PARETO_K_LIMIT}, one choice or person has so much influence that the quick way of leaving "
        "it out is unreliable. The score is then too favourable.",
    ),
    Term(
        "Prior and posterior",
        "priors?|posteriors?",
        "The prior says which parameter values are plausible before the data are seen, and the posterior "
        "which are plausible after.",
    ),
    Term(
        "Sign test",
        "sign tests?",
        "It counts the people for whom one score beats another, and asks whether they are more than half. A "
        "few extreme scores cannot sway it.",
    ),
)


def all_terms() -> list[Term]:
    """List the general terms and those of the criteria, in alphabetical order."""
    of_criteria = {criterion.glossary for criterion in CRITERIA.values()}
    return sorted([*_GENERAL_TERMS, *of_criteria], key=lambda term: term.title.casefold())


def anchor_of(term: Term) -> str:
    """Name the place on the page at which a term is explained."""
    return "term-" + "-".join(re.findall("[a-z0-9]+", term.title.lower()))


class Glossary:
    """Links a page's terms, and remembers them, so that the page explains those that it uses and no more."""

    def __init__(self) -> None:
        self._terms = all_terms()
        # One group for each term. Words inside names, such as a_prior or my-BIC, are left alone.
        groups = "|".join(f"({term.pattern})" for term in self._terms)
        self._any_term = re.compile(rf"(?<![\w-])(?:{groups})(?![\w-])", re.IGNORECASE)
        self._used: set[Term] = set()

    @property
    def entries(self) -> dict[str, Term]:
        """The terms that have been linked, by anchor."""
        return {anchor_of(term): term for term in self._terms if term in self._used}

    def linked(self, text: object) -> Markup:
        """Turn plain text into HTML, with a link at the first mention of each term."""
        plain = printable(text)
        pieces = []
        done = 0
        seen = set()
        for match in self._any_term.finditer(plain):
            term = self._terms[(match.lastindex or 0) - 1]
            if term not in seen:
                link = Markup('<a class="term" href="#{}">{}</a>').format(anchor_of(term), match[0])
                pieces += [escape(plain[done : match.start()]), link]
                done = match.end()
                seen.add(term)
        self._used |= seen
        return Markup().join([*pieces, escape(plain[done:])])
