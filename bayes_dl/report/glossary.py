"""The report's technical terms, each in a sentence or two, and the links to them."""

import re
from dataclasses import dataclass

from markupsafe import Markup, escape

from bayes_dl.data.text import printable
from bayes_dl.inference.diagnosis import PERSON_ESS, PERSON_RHAT, POPULATION_ESS, POPULATION_RHAT
from bayes_dl.stats.importance import PARETO_K_LIMIT


@dataclass(frozen=True)
class Term:
    """`pattern` matches the ways in which the report writes it."""

    title: str
    pattern: str
    meaning: str

    @property
    def anchor(self) -> str:
        return "term-" + "-".join(re.findall("[a-z0-9]+", self.title.lower()))


TERMS = (
    Term(
        "AIC, BIC and MDL",
        "AIC|BIC|MDL",
        "How well a model fits at each person's best parameter values, with a charge for complexity. Lower "
        "is better. AIC and BIC count the parameters; MDL also measures how flexible they make the model.",
    ),
    Term(
        "Baseline",
        "baseline",
        "A model that learns nothing: it picks each option at the person's own overall rate. A learning "
        "model should beat it.",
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
        f"{POPULATION_RHAT} and ESS at least {POPULATION_ESS}; for one person, {PERSON_RHAT} and "
        f"{PERSON_ESS}. A step that diverged is one in which the sampler went astray.",
    ),
    Term(
        "Evidence",
        "log evidences?|the evidence",
        "How probable these data are under a model, averaged over all the parameter values that it allows. "
        "A flexible model spreads its bets, and so pays for its flexibility. It is given as a logarithm: a "
        "lead of 3 is a factor of 20.",
    ),
    Term(
        "Exceedance probability",
        "(?:protected )?exceedance(?: probability)?",
        "The probability that more people follow this model than any other. The protected one also allows "
        "that all models are equally common, and is the one to report.",
    ),
    Term(
        "G²",
        "G²|G2",
        "How much better than guessing a model predicts each next choice, given the choices so far: twice "
        "the gain in log-likelihood. Above 0 is better. Against baseline, the gain is over that model.",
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
        "behaviour, it holds 95% of the simulations.",
    ),
    Term(
        "Latent scale",
        "latent scale",
        "An unbounded scale, like a z score, from which each parameter is mapped into its range. Means, "
        "spreads and effects are estimated on it. Higher on one scale is higher on the other.",
    ),
    Term(
        "Leave-one-out score and WAIC",
        "leave-one-out(?: score)?|WAIC",
        "Two estimates of how well a model predicts one choice from all the others. Higher is better. Their "
        "columns in the CSV files are elpd_loo and elpd_waic.",
    ),
    Term(
        "Maximum likelihood",
        "maximum likelihood|mle",
        "The one set of parameter values that makes a person's choices most probable. It is quick, but noisy "
        "when there are few trials.",
    ),
    Term(
        "Monte Carlo error",
        "Monte Carlo errors?",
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
        "New participant, prediction of",
        "new (?:participant|person)",
        "How well a model predicts a person's choices from the other people alone. Higher is better. Its "
        "standard error says whether a ranking would hold in another sample. Its column in the CSV files is "
        "elpd_new_participant.",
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
        "RMSE, SSE and PVAF",
        "RMSE|SSE|PVAF",
        "How far the predicted probabilities are from the choices: the root mean and the sum of the squared "
        "errors, and the share of variance accounted for. They favour flexible models, so do not choose "
        "a model by them.",
    ),
    Term(
        "Sign test",
        "sign tests?",
        "It counts the people for whom one score beats another, and asks whether they are more than half. A "
        "few extreme scores cannot sway it.",
    ),
)
# One group for each term. Words inside names, such as a_prior or my-BIC, are left alone.
_ANY_TERM = re.compile(
    r"(?<![\w-])(?:" + "|".join(f"({term.pattern})" for term in TERMS) + r")(?![\w-])", re.IGNORECASE
)


class Glossary:
    """Links a page's terms, and remembers them, so that the page explains those that it uses and no more."""

    def __init__(self) -> None:
        self._used: set[Term] = set()

    @property
    def terms(self) -> list[Term]:
        return [term for term in TERMS if term in self._used]

    def linked(self, text: object) -> Markup:
        """Plain text as HTML, with a link at the first mention of each term."""
        plain, pieces, done, seen = printable(text), [], 0, set()
        for match in _ANY_TERM.finditer(plain):
            term = TERMS[(match.lastindex or 0) - 1]
            if term not in seen:
                link = Markup('<a class="term" href="#{}">{}</a>').format(term.anchor, match[0])
                pieces += [escape(plain[done : match.start()]), link]
                done = match.end()
                seen.add(term)
        self._used |= seen
        return Markup().join([*pieces, escape(plain[done:])])
