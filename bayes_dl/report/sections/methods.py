"""The methods text, ready for a paper. It describes only what this analysis did."""

from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from bayes_dl.data.design import level_labels
from bayes_dl.data.formula import Term, parse, term_label
from bayes_dl.data.trials import Trials, on_tasks
from bayes_dl.display.blocks import Block, Paragraph, TextTable, sentences
from bayes_dl.display.rows import failed, is_within, like
from bayes_dl.engine.program import Program
from bayes_dl.errors import count, joined
from bayes_dl.evaluation.across_tasks.generalization import REPEATS, SMOOTHING
from bayes_dl.evaluation.criteria.registry import CRITERIA
from bayes_dl.evaluation.estimates.robustness import AVERAGE, PRIOR
from bayes_dl.inference.diagnosis import PERSON_LIMITS, POPULATION_LIMITS
from bayes_dl.inference.draws import CHAINS
from bayes_dl.modelling.parameter import Parameter, prior_of
from bayes_dl.modelling.responses.timing import Timed
from bayes_dl.plots.assignment import LEAST_FACTOR
from bayes_dl.report.study import Study
from bayes_dl.report.verdicts.across_tasks import LEVEL, transfers
from bayes_dl.report.wording.phrases import METHOD_NAMES, capitalised, random_baseline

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


def methods_section(study: Study) -> list[Block]:
    return [*methods_text(study), _priors_table(study)]


def methods_text(study: Study) -> list[Paragraph]:
    """Write a paragraph on each topic that applies."""
    topics = {
        "Data and models.": [*_data(study), *_models(study)],
        "Responses.": _responses(study),
        "Changes within a run.": _within_runs(study),
        "Estimation.": _estimation(study),
        "Comparison.": [*_comparison(study), *_generalization(study)],
        "Simulation.": _simulation(study),
        "Groups and effects.": _groups(study),
        "Software.": _software(study),
    }
    paragraphs = [Paragraph(sentences(*texts), lead) for lead, texts in topics.items()]
    return [paragraph for paragraph in paragraphs if paragraph.text]


def _data(study: Study) -> Iterator[str]:
    battery = study.battery
    n_played = sum(int(part.paradigm.played_rows(part.to_frame()).sum()) for part in battery.parts)
    n_missed = sum(len(part) for part in battery.parts) - n_played
    people = count(len(battery.participants), "simulated participant" if study.simulated else "participant")
    yield f"We analysed {count(n_played, 'trial')} of {people}{on_tasks(battery.tasks, joined)}."
    if n_missed:
        clause = (
            "the models skipped" if study.of_choices_alone else "a model skipped unless it scored omissions"
        )
        yield f"That leaves out {count(n_missed, 'missed trial')}, which {clause}."
    yield from _sizes(study)
    tasks_by_clause: dict[str, list[str]] = {}
    for task, trials in battery.by_task().items():
        for clause in _handling(trials, study.of_choices_alone):
            tasks_by_clause.setdefault(clause, []).append(task)
    for clause, tasks in tasks_by_clause.items():
        everywhere = len(tasks) == len(battery.tasks)
        yield f"{capitalised(clause)}." if everywhere else f"In {joined(tasks)}, {clause}."


def _sizes(study: Study) -> Iterator[str]:
    """Give the size of each task's sample, if not everyone did each, and of the analysis's groups."""
    battery = study.battery
    by_task = {task: len(trials.participants) for task, trials in battery.by_task().items()}
    if min(by_task.values()) < len(battery.participants):
        yield f"Of the participants, {joined(f'{size} did {task}' for task, size in by_task.items())}."
    for name, values in study.people.items():
        if name == study.by or name in study.factors:
            sizes = level_labels(values.dropna()).value_counts(sort=False)
            yield f"By {name}, the sizes were {joined(f'{size} ({level})' for level, size in sizes.items())}."


def _handling(trials: Trials, of_choices_alone: bool) -> Iterator[str]:
    """Say how one task's trials reached the models."""
    paradigm = trials.paradigm
    if any(column.amount for column in paradigm.step_columns().values()):
        yield (
            "payoffs were not rescaled" if trials.scale == 1 else f"payoffs were divided by {trials.scale:g}"
        )
    if not paradigm.scores_first_trial:
        yield "the first trial of each run was not scored"
    elif of_choices_alone:
        yield "every choice was scored"
    yield from _restarts(trials.to_frame())


def _restarts(frame: pd.DataFrame) -> Iterator[str]:
    """Describe where learning starts afresh by the trials themselves, since any column may have marked it."""
    if "afresh" not in frame:
        return
    restarts = _changes(frame, "afresh")
    if not restarts.any():
        return
    if "block" in frame and restarts.equals(_changes(frame, "block")):
        yield "learning started afresh in each block"
        return
    stretches = restarts.groupby(frame["participant"]).sum() + 1
    yield f"each run had {_span(stretches)} parts, and learning started afresh in each part"


def _changes(frame: pd.DataFrame, column: str) -> pd.Series:
    """Mark the trials on which a column has another value than on the same run's trial before."""
    codes = pd.Series(pd.factorize(frame[column])[0], frame.index)
    return codes.groupby(frame["participant"]).diff().fillna(0).ne(0)


def _span(numbers: Iterable[int]) -> str:
    """Write '500', or '500 to 2,000' where the numbers differ."""
    distinct = sorted(set(numbers))
    return f"{distinct[0]:,}" if len(distinct) == 1 else f"{distinct[0]:,} to {distinct[-1]:,}"


def _models(study: Study) -> Iterator[str]:
    by_source: dict[str, list[str]] = {}
    for label, definition in study.models.items():
        by_source.setdefault(definition.citation, []).append(label)
    cited = (
        f"{joined(labels)} [{source}]" if source else joined(labels) for source, labels in by_source.items()
    )
    yield f"We fitted {count(len(study.models), 'model')}: {'; '.join(cited)}."
    forgetful = [label for label, definition in study.models.items() if definition.program.afresh_each_block]
    has_blocks = any("block" in part.to_frame() for part in study.battery.parts)
    if forgetful and has_blocks:
        yield f"Under {joined(forgetful)}, learning started afresh in each block."
    comparison = study["comparison"]
    if len(comparison) and failed(comparison).any():
        broken = comparison["model"][failed(comparison)].unique()
        yield f"A fit of {joined(broken)} failed, and was left out of its comparison."
    if study.by:
        yield f"Each group of {study.by} was fitted and compared on its own."


def _responses(study: Study) -> Iterator[str]:
    """State the conventions for times and ratings, once for all the models that share them."""
    models_by_text: dict[str, list[str]] = {}
    for label, definition in study.models.items():
        program = definition.program
        for response in program.responses:
            if response.methods_text:
                timing = _timing(program, response) if isinstance(response, Timed) else []
                models_by_text.setdefault(sentences(f"{response.methods_text}.", *timing), []).append(label)
    for text, labels in models_by_text.items():
        yield f"Under {joined(dict.fromkeys(labels))}, {text}"
    yield from _timed_trials(study)
    if "scoring" in study["comparison"] and study["comparison"]["scoring"].notna().any():
        yield "Models that scored different responses were ranked apart."


def _timing(program: Program, response: Timed) -> Iterator[str]:
    arguments = dict(zip(response.argument_names, response.arguments, strict=True))
    share = program.constant(arguments["contaminants"])
    longest = program.constant(arguments["longest"])
    if share == 0:
        yield "No response was taken as a contaminant."
    else:
        chance = "an estimated probability" if share is None else f"probability {share:g}"
        limit = "an estimated limit" if longest is None else f"{longest:g} s"
        yield (
            f"With {chance}, a response was instead a contaminant: a random option, at a time that was "
            f"uniform up to the deadline or, without one, {limit}."
        )
    if ("trial", "fastest_time") in program.leaves[arguments["non_decision"]]:
        yield "The non-decision time was bounded by the participant's fastest response."
    else:
        yield "The non-decision time had no bound from the data."


def _timed_trials(study: Study) -> Iterator[str]:
    """Count the trials that models of times scored, which need not be those that have a choice."""
    for task, trials in study.battery.by_task().items():
        fitted = like(study["participants"], pd.Series({"task": task}), "task").get("model", ())
        definitions = [study.models[label] for label in dict.fromkeys(fitted)]
        timed = next(
            (own for own in definitions if any(isinstance(r, Timed) for r in own.program.responses)), None
        )
        if timed is None:
            continue
        runs = timed.runs(trials)
        n_responses = int((runs.responded & runs.played).sum())
        text = (
            f"Models of times{on_tasks([task])} were fitted to {count(n_responses, 'timed response')}, in "
            "seconds"
        )
        deadline = runs.layout.scored[next(iter(runs.layout.times))].deadline
        if deadline is None:
            yield f"{text}. No deadline was given, so a trial without a time scored nothing."
        else:
            omissions = count(int(runs.played.sum()) - n_responses, "omission")
            yield f"{text}, and to {omissions}, each scored as no response by the deadline of {deadline:g} s."


def _trial_columns(study: Study) -> set[str]:
    """Name the columns with which some model's parameters vary within a run."""
    return {name for definition in study.models.values() for name in definition.conditions.columns}


def _within_runs(study: Study) -> Iterator[str]:
    designs = {label: model.conditions.design for label, model in study.models.items() if model.conditions}
    if not designs:
        return
    models_by_terms: dict[str, list[str]] = {}
    for label, design in designs.items():
        formulas = {name: _written(terms) for name, terms in design.terms.items() if terms}
        models_by_terms.setdefault(_terms(formulas), []).append(label)
    described = joined(f"{joined(labels)} ({terms})" for terms, labels in models_by_terms.items())
    yield f"Parameters varied from trial to trial in {described}."
    yield (
        "On the latent scale, a parameter's value on a trial was the participant's own level plus their own "
        "slope times each coded column. That value governed the trial's response and the learning from its "
        "outcome, and learning carried on across these changes."
    )
    factors = dict.fromkeys(name for design in designs.values() for name in design.levels)
    numbers = dict.fromkeys(name for design in designs.values() for name in design.standardised)
    if factors:
        yield f"We coded {joined(factors)} by sum-to-zero contrasts."
    if numbers:
        yield f"We centred {joined(numbers)} within each run, and divided by the pooled within-run SD."
    n_empty = sum(_n_with_empty_cell(part, [*factors, *numbers]) for part in study.battery.parts)
    if n_empty:
        yield f"On {count(n_empty, 'trial')}, an empty cell took its run's mean, and the trial was kept."
    if "hierarchical" in study.methods:
        yield (
            "In the hierarchical fits, each slope had a population mean and SD of its own. We report that "
            "mean as the effect, with its Savage-Dickey Bayes factor."
        )
    unpooled = [METHOD_NAMES[method] for method in study.methods if method != "hierarchical"]
    if unpooled:
        yield (
            f"In the {joined(unpooled)} fits, the effect was the mean of the participants' slopes, with a t "
            "interval."
        )


def _n_with_empty_cell(trials: Trials, columns: Iterable[str]) -> int:
    """Count the played trials on which one of these columns is empty."""
    cells = pd.DataFrame({name: trials.column(name) for name in columns if name in trials.columns})
    return int((cells.isna().any(axis=1) & trials.paradigm.played_rows(trials.to_frame())).sum())


def _estimation(study: Study) -> Iterator[str]:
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
            yield f"We kept {chains}{_span(study.draws['individual'])} draws per participant."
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


def _written(terms: Iterable[Term]) -> str:
    return "~ " + " + ".join(map(term_label, terms))


def _between_people(study: Study) -> str:
    """Write the formula without the terms that lie wholly within runs. It is empty if none is left."""
    within = _trial_columns(study)

    def between(text: str) -> str:
        terms = parse(text).terms
        kept = [term for term in terms if not within.issuperset(term)]
        if not kept:
            return ""
        return text if len(kept) == len(terms) else _written(kept)

    if isinstance(study.formula, Mapping):
        return _terms({name: between(text) for name, text in study.formula.items() if between(text)})
    return between(study.formula) if study.formula else ""


def _population(study: Study) -> Iterator[str]:
    yield (
        "In the hierarchical fits, the participants' latent variables were normal around the population "
        "mean, with a standard deviation sigma for each parameter."
    )
    formula = _between_people(study)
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
            f"The logarithm of sigma depended on covariates ({_terms(study.spread)}), with Normal(0, 0.5) "
            "priors."
        )
    if len(study["mixture_shares"]):
        models = joined(study["mixture_shares"]["model"].unique(), "or")
        yield (
            f"In the mixture (Piray et al. 2019), each participant followed {models}, with a uniform "
            "Dirichlet prior on the shares and a separate population for each model."
        )


def _terms(formula: str | Mapping[str, str]) -> str:
    """Write 'A, c ~ group; lambda ~ group + age'."""
    if isinstance(formula, str):
        return formula
    names_by_terms: dict[str, list[str]] = {}
    for name, terms in formula.items():
        names_by_terms.setdefault(terms, []).append(name)
    return "; ".join(f"{', '.join(names)} {terms}" for terms, names in names_by_terms.items())


def _hierarchical_sampling(study: Study) -> Iterator[str]:
    yield f"We ran {CHAINS} chains of {HIERARCHICAL_SAMPLERS[study.samplers['hierarchical']]}."
    if study.draws.get("hierarchical"):
        yield f"After warm-up, we kept {_span(study.draws['hierarchical'])} draws per chain."
    yield (
        "Chains were extended, within a budget, until R-hat (Vehtari et al. 2021) was at most "
        f"{POPULATION_LIMITS.rhat} and the effective sample size at least {POPULATION_LIMITS.ess} for the "
        f"population, and {PERSON_LIMITS.rhat} and {PERSON_LIMITS.ess} for each participant; a fit that fell "
        "short carries a warning. The marginal likelihood was estimated by importance sampling over "
        "participants and population (Tran et al. 2021)."
    )


def _has_situations(study: Study) -> bool:
    """Whether a choice depends on something like a cue, for which the baseline has shares of its own."""
    columns = (column for part in study.battery.parts for column in part.paradigm.columns.values())
    return any(column.kind == "choice" and column.given for column in columns)


def _comparison(study: Study) -> Iterator[str]:
    scored = set(study.valued("comparison", "value").get("criterion", ()))
    used = [criterion.methods_text for name, criterion in CRITERIA.items() if name in scored]
    if any(used):
        yield f"Models were assessed by {'; '.join(dict.fromkeys(filter(None, used)))}."
    if "bic_vs_baseline" in scored:
        yield (
            "The baseline, which does not learn, gave each option the participant's own share of it"
            f"{' in the same situation' if _has_situations(study) else ''}."
        )
    if any(used) and (study["comparison"]["delta"] > 0).any():
        exception = ", except for hierarchical log evidences, which have Monte Carlo errors"
        yield (
            "Standard errors of differences were paired by participant"
            f"{exception if 'hierarchical' in study.methods else ''}. Two models were called not "
            "distinguishable if the 95% interval of their difference included zero, or their Bayes factor "
            f"was below {LEAST_FACTOR}."
        )
    if len(study["selection"]):
        yield (
            "Random-effects selection (Stephan et al. 2009; Rigoux et al. 2014) used the individual "
            f"evidences, with a prior count of {study['selection']['prior_count'].iloc[0]:g} per model."
        )


def _generalization(study: Study) -> Iterator[str]:
    if transfers(study):
        yield (
            "For the generalization criterion (Ahn et al. 2008), parameters estimated on one task predicted "
            "the other, with nothing fitted to it. Short-term predictions were one step ahead, scored as G² "
            f"against {random_baseline(study)} (for a posterior, with each choice's probability averaged "
            f"over draws) and compared by two-sided sign tests at the {LEVEL} level."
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
            "importance sampling (Vehtari, Gelman & Gabry 2017)."
        )


def _simulation(study: Study) -> Iterator[str]:
    for schedule in study["simulation"].get("schedule", pd.Series()).dropna().unique():
        yield f"Models played freely on {schedule}."


def _groups(study: Study) -> Iterator[str]:
    if not is_within(study["behaviour_groups"]).all():
        yield "Groups' behaviour was compared by mixed ANOVAs, with the Greenhouse-Geisser correction."
    if is_within(study["behaviour_groups"]).any():
        yield "Conditions' behaviour was compared by repeated-measures ANOVAs of each participant's means."
    variants = set(study["robustness"].get("variant", ()))
    if variants:
        yield (
            "An effect was called clear if its central 95% interval excluded zero, without correction for "
            "the number of effects."
        )
    if PRIOR in variants:
        yield "We refitted with the width of every prior on the latent scale halved, and doubled."
    if AVERAGE in variants:
        yield (
            "Effects were averaged over the models in which the parameter had the same meaning and range, "
            "weighted by posterior model probability from equal priors (Hoeting et al. 1999)."
        )


def _software(study: Study) -> Iterator[str]:
    libraries = ", ".join(
        f"{name} {version}" for name, version in study.versions.items() if name != "bayes_dl"
    )
    yield f"The analysis used bayes_dl {study.versions['bayes_dl']} ({libraries}), with seed {study.seed}."


def _extent(parameter: Parameter) -> str:
    if parameter.fixed is not None:
        return f"fixed at {parameter.fixed:g}"
    if parameter.range:
        return "{:g} to {:g}".format(*parameter.range)
    if parameter.link == "log":
        return f"positive, {parameter.scale:g} times e to the latent value"
    return f"real, {parameter.scale:g} times the latent value"


def _priors_table(study: Study) -> TextTable:
    """Make a line for each parameter, with the models in which it is the same."""
    roles = {}
    if study.methods != ["mle"]:
        roles["Latent prior"] = "mu"
    if "hierarchical" in study.methods:
        roles["Prior on sigma"] = "sigma"
    if _between_people(study) or study.joint == "correlated":
        roles["Prior on effects"] = "effect"
    models_by_line: dict[tuple[str, ...], list[str]] = {}
    for model, definition in study.models.items():
        for name, parameter in definition.declared.items():
            is_free = parameter.fixed is None
            priors = [str(prior_of(parameter, role)) if is_free else "" for role in roles.values()]
            line = (name, parameter.meaning, _extent(parameter), *priors)
            models_by_line.setdefault(line, []).append(model)
    lines = [[*line, ", ".join(models)] for line, models in models_by_line.items()]
    frame = pd.DataFrame(lines, columns=["Parameter", "Meaning", "Range", *roles, "Models"])
    return TextTable("Ranges and priors", frame, labels=frame.shape[1], file="priors")
