"""Every criterion, declared once, in the order in which tables list them.

To add one, add a `Criterion` here. The comparison, a failed fit's rows, model recovery, the printed
ranking, and the report's tables, methods text and glossary all follow from it.
"""

import numpy as np
import pandas as pd

from bayes_dl.errors import Issue, Severity, listing
from bayes_dl.evaluation.criteria.criterion import CHOICE, Criterion, FitFigures, Score, Term, responses_noun
from bayes_dl.evaluation.criteria.pointwise import WAIC_VARIANCE_LIMIT, TrialScore, left_out_choices
from bayes_dl.stats.estimate import Estimate
from bayes_dl.stats.importance import PARETO_K_LIMIT

POSTERIORS = ("individual", "hierarchical")


def _withheld(reason: str) -> Score:
    return Score(issues=(Issue("criterion_withheld", Severity.WARNING, f"Not given: {reason}"),))


def _explains_other_data(fit: FitFigures) -> Score | None:
    if also := fit.record.problem.settings.also_observed:
        return _withheld(
            f"this model also explains {listing(also)}, so it cannot be set against models of the choices "
            "alone."
        )
    return None


def _whole(estimate: Estimate) -> Score:
    return Score(total=estimate.value, mcse=estimate.mcse, issues=estimate.issues)


def _by_participant(fit: FitFigures, name: str, estimate: Estimate) -> Score:
    return Score(fit.stored(name), mcse=estimate.mcse, issues=estimate.issues)


def _log_evidence(fit: FitFigures) -> Score | None:
    evidence = fit.record.log_evidence
    if evidence is None:
        return _explains_other_data(fit)
    if fit.record.method == "hierarchical":
        return _whole(evidence)
    # Its issues are about particular people, whom the fit's own issues and the comparison name already.
    return Score(fit.stored("log_evidence"), mcse=evidence.mcse)


def _new_participant(fit: FitFigures) -> Score | None:
    estimate = fit.record.elpd_new_participant
    if estimate is None:
        return _explains_other_data(fit)
    return _by_participant(fit, "elpd_new_participant", estimate)


def _left_out_trials(fit: FitFigures, found: TrialScore, symptom: str) -> Score:
    swayed = found.n_unreliable[found.n_unreliable > 0]
    if swayed.empty:
        return Score(found.elpd, mcse=found.mcse)
    text = (
        f"This score is somewhat too favourable, because {swayed.sum():.0f} of {fit.n_scored.sum():,} "
        f"{responses_noun(fit.record.problem)} each sway the estimates "
        f"({symptom}; participants {listing(swayed.index, 4)})."
    )
    issue = Issue("influential_choices", Severity.WARNING, text, tuple(swayed.index))
    return Score(found.elpd, mcse=found.mcse, issues=(issue,))


def _loo(fit: FitFigures) -> Score:
    return _left_out_trials(fit, fit.left_out_trials.loo, f"Pareto k above {PARETO_K_LIMIT}")


def _loo_of_choices(fit: FitFigures) -> Score:
    return _left_out_trials(fit, left_out_choices(fit.record), f"Pareto k above {PARETO_K_LIMIT}")


def _waic(fit: FitFigures) -> Score:
    symptom = f"log-likelihood variance above {WAIC_VARIANCE_LIMIT}"
    return _left_out_trials(fit, fit.left_out_trials.waic, symptom)


def _future(fit: FitFigures) -> Score | None:
    record = fit.record
    estimate = record.thorough.elpd_future
    if estimate is None:
        return None
    if record.method != "hierarchical":
        return _by_participant(fit, "elpd_future", estimate)
    if record.log_evidence is not None and np.isnan(record.log_evidence.value):
        # It is a difference from the evidence, and so is withheld with that.
        return _whole(record.log_evidence)
    return _whole(estimate)


def _mdl(fit: FitFigures) -> Score | None:
    estimate = fit.record.thorough.mdl
    return None if estimate is None else _by_participant(fit, "mdl", estimate)


def _at_the_maxima(fit: FitFigures, values: pd.Series) -> Score:
    if fit.record.problem.settings.joint:
        return _withheld("a joint model has no agreed number of parameters.")
    return Score(values)


_LEFT_OUT_TRIALS = Term(
    "Leave-one-out score and WAIC",
    "leave-one-out(?: score)?|WAIC",
    "Two estimates of how well a model predicts one choice from all the others. Higher is better. Their "
    "columns in the CSV files are elpd_loo and elpd_waic.",
)
_INFORMATION_CRITERIA = Term(
    "AIC, BIC and MDL",
    "AIC|BIC|MDL",
    "How well a model fits at each person's best parameter values, with a charge for complexity. Lower is "
    "better. AIC and BIC count the parameters; MDL also measures how flexible they make the model.",
)
_SQUARED_ERRORS = Term(
    "RMSE, SSE and PVAF",
    "RMSE|SSE|PVAF",
    "How far the predicted probabilities are from the choices: the root mean and the sum of the squared "
    "errors, and the share of variance accounted for. They favour flexible models, so do not choose a model "
    "by them.",
)
_NO_HOLD_OUT = "Not a strict test of prediction: the model still learns from the trial that is left out."
_NO_PENALTY = "No penalty for complexity."
_FIT_LESS_COMPLEXITY = "fits, less a charge for complexity"
_AIC_AND_BIC = "AIC and BIC, summed over the participants' maximum likelihoods"

_DECLARED = (
    Criterion(
        name="log_evidence",
        words="log evidence",
        better="higher",
        compute=_log_evidence,
        glossary=Term(
            "Evidence",
            "log evidences?|the evidence",
            "How probable these data are under a model, averaged over all the parameter values that it "
            "allows. A flexible model spreads its bets, and so pays for its flexibility. It is given as a "
            "logarithm: a lead of 3 is a factor of 20.",
        ),
        question="explains these people",
        methods_text="the log marginal likelihood (log evidence)",
        methods=POSTERIORS,
        leads=POSTERIORS,
        to_log_evidence=1.0,
        se_is_mcse=True,
    ),
    Criterion(
        name="elpd_new_participant",
        words="prediction of a new participant",
        better="higher",
        compute=_new_participant,
        glossary=Term(
            "New participant, prediction of",
            "new (?:participant|person)",
            "How well a model predicts a person's choices from the other people alone. Higher is better. Its "
            "standard error says whether a ranking would hold in another sample. Its column in the CSV files "
            "is elpd_new_participant.",
        ),
        question="predicts a new person",
        methods_text="leave-one-participant-out cross-validation",
        references=("merkle2019",),
        methods=("hierarchical",),
        leads=("hierarchical",),
    ),
    Criterion(
        name="elpd_loo",
        words="leave-one-out score",
        better="higher",
        compute=_loo,
        glossary=_LEFT_OUT_TRIALS,
        question="predicts a left-out choice",
        methods_text="leave-one-trial-out cross-validation",
        references=("vehtari2017",),
        note=_NO_HOLD_OUT,
        methods=POSTERIORS,
    ),
    Criterion(
        name="elpd_choices",
        words="leave-one-out score of the choices",
        better="higher",
        compute=_loo_of_choices,
        glossary=_LEFT_OUT_TRIALS,
        question="predicts a left-out choice, whatever its time",
        methods_text="leave-one-trial-out cross-validation of the choices alone",
        references=("vehtari2017",),
        note=_NO_HOLD_OUT,
        methods=POSTERIORS,
        of_choices=True,
        costly=True,
    ),
    Criterion(
        name="elpd_waic",
        words="WAIC",
        better="higher",
        compute=_waic,
        glossary=_LEFT_OUT_TRIALS,
        methods_text="WAIC",
        references=("watanabe2010",),
        note=_NO_HOLD_OUT,
        methods=POSTERIORS,
    ),
    Criterion(
        name="elpd_future",
        words="prediction of later trials",
        better="higher",
        compute=_future,
        glossary=Term(
            "Later trials, prediction of",
            "prediction of later trials",
            "How well a model that was fitted to the first half of each run predicts the second half. Higher "
            "is better. Its name in the CSV files is elpd_future.",
        ),
        question="predicts later trials",
        methods_text="the prediction of each run's second half from its first",
        costly=True,
    ),
    Criterion(
        name="bic_vs_baseline",
        words="BIC against baseline",
        better="higher",
        compute=lambda fit: _at_the_maxima(fit, fit.bic_vs_baseline),
        glossary=_INFORMATION_CRITERIA,
        responses=(CHOICE,),
        from_maxima=True,
        repeats="bic",
        to_log_evidence=0.5,
    ),
    Criterion(
        name="bic",
        words="BIC",
        better="lower",
        compute=lambda fit: _at_the_maxima(fit, fit.bic),
        glossary=_INFORMATION_CRITERIA,
        question=_FIT_LESS_COMPLEXITY,
        methods_text=_AIC_AND_BIC,
        references=("akaike1974", "schwarz1978"),
        leads=("mle", *POSTERIORS),
        from_maxima=True,
        to_log_evidence=-0.5,
    ),
    Criterion(
        name="aic",
        words="AIC",
        better="lower",
        compute=lambda fit: _at_the_maxima(fit, fit.aic),
        glossary=_INFORMATION_CRITERIA,
        question=_FIT_LESS_COMPLEXITY,
        methods_text=_AIC_AND_BIC,
        references=("akaike1974", "schwarz1978"),
        leads=("mle",),
        from_maxima=True,
    ),
    Criterion(
        name="mdl",
        words="MDL",
        better="lower",
        compute=_mdl,
        glossary=_INFORMATION_CRITERIA,
        question=_FIT_LESS_COMPLEXITY,
        methods_text="minimum description length",
        references=("rissanen1996",),
        responses=(CHOICE,),
        from_maxima=True,
        costly=True,
        shared_mcse=True,
    ),
    Criterion(
        name="g2_baseline",
        words="G² against baseline",
        better="higher",
        compute=lambda fit: _at_the_maxima(fit, fit.g2_baseline),
        glossary=Term(
            "G²",
            "G²|G2",
            "How much better than guessing a model predicts each next choice, given the choices so far: "
            "twice the gain in log-likelihood. Above 0 is better. Against baseline, the gain is over that "
            "model.",
        ),
        note=_NO_PENALTY,
        responses=(CHOICE,),
        from_maxima=True,
        penalised=False,
    ),
    Criterion(
        name="sse",
        words="SSE",
        better="lower",
        compute=lambda fit: Score(fit.sse),
        glossary=_SQUARED_ERRORS,
        note=_NO_PENALTY,
        responses=(CHOICE,),
        penalised=False,
    ),
    Criterion(
        name="rmse",
        words="RMSE",
        better="lower",
        compute=lambda fit: Score(fit.sse, out_of=fit.n_probabilities),
        of_ratio=lambda ratio: (ratio**0.5, 0.5 / ratio**0.5),
        glossary=_SQUARED_ERRORS,
        note=_NO_PENALTY,
        responses=(CHOICE,),
        penalised=False,
        decimals=4,
    ),
    Criterion(
        name="pvaf",
        words="PVAF",
        better="higher",
        compute=lambda fit: Score(fit.sse, out_of=fit.baseline_sse),
        of_ratio=lambda ratio: (1 - ratio, -1.0),
        glossary=_SQUARED_ERRORS,
        note=_NO_PENALTY,
        responses=(CHOICE,),
        penalised=False,
        decimals=4,
    ),
)
CRITERIA = {criterion.name: criterion for criterion in _DECLARED}


def leading_criteria(method: str) -> list[str]:
    """The criteria that an analysis's printed ranking shows. The first sets the order."""
    return [name for name, criterion in CRITERIA.items() if method in criterion.leads]


def criterion_words(name: str) -> str:
    """A criterion's name in a sentence. A table of the user's own may hold one that is not declared."""
    return CRITERIA[name].words if name in CRITERIA else str(name).upper()
