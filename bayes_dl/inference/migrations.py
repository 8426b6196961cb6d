"""Files and results folders of earlier formats, brought to the present one as they are read.

No other module knows an earlier format. Format 1 knew only the gambling paradigm. Formats 1 and 2 kept
warnings as plain sentences and figures under string keys, so this is the one place where such text is parsed.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_dl.data.findings import about_runs, note
from bayes_dl.engine.nodes import Node, NodeList, evaluator, index_into, nodes_from_json, results_from_json
from bayes_dl.engine.per_option import PerOption, whole_trial
from bayes_dl.engine.program import Program
from bayes_dl.errors import Issue, Severity, joined
from bayes_dl.inference import thorough
from bayes_dl.inference.evidence_summary import EvidenceSummary
from bayes_dl.inference.mixture import GUESS, MIXTURE
from bayes_dl.inference.netcdf import FORMAT, Header, Kind, pack_frame, unpack_frame
from bayes_dl.inference.thorough import PriorRefit, RefitEffect, Thorough
from bayes_dl.modelling.column import Column
from bayes_dl.modelling.paradigm import Paradigm
from bayes_dl.modelling.rule import Trial
from bayes_dl.paradigms import find_paradigm
from bayes_dl.stats.estimate import Estimate
from bayes_dl.stats.importance import PARETO_K_LIMIT

# How each warning of a fit began, and the code that it has now.
CODES_BY_OPENING = {
    "Not converged": "not_converged",
    "No result for": "no_result",
    "Do not rely on the results of": "unreliable_participants",
    "A population cannot be estimated": "few_participants",
    "This model starts afresh": "no_blocks",
    "This model uses gains and losses apart": "net_only",
}
# The same for the sentences that followed those in a mixture's scores, with their severity.
SCORE_CODES_BY_OPENING = {
    "No evidence is given": ("evidence_withheld", Severity.SERIOUS),
    "The evidence is imprecise": ("evidence_imprecise", Severity.SERIOUS),
    "The score for predicting a new person": ("elpd_high_pareto_k", Severity.WARNING),
}
# Format 1 kept hBayesDM's settings outside the model. Only these rules had any: alpha ran from 0 to 2.
RULES_WITH_WIDER_ALPHA = {"PU", "SPU"}


def upgraded(tree: xr.DataTree, header: Header) -> tuple[xr.DataTree, Header]:
    """Bring a file's contents to the present format. The tree is changed in place."""
    if header["format"] == FORMAT:
        return tree, header
    # Earlier formats did not name their kind, which shows only in their keys.
    if MIXTURE in header:
        return tree, {"kind": Kind.MIXTURE, **_mixture(tree, header[MIXTURE])}
    if "reference" in header:
        return tree, {"kind": Kind.REFERENCE, **_reference(header)}
    if "model" in header:
        return tree, {"kind": Kind.FIT, **_fit(tree, header)}
    return tree, {"kind": Kind.TRIALS, "trials": _trials(header["trials"])}


def upgraded_run(run: Mapping[str, Any]) -> dict[str, Any]:
    """Bring a results folder's description of its run to the present format."""
    # Format 1 had one file of trials and the plain population. Format 2 listed mixtures apart from fits.
    new = {"trials": ["trials.nc"], "population": "independent", "spread": None, **run}
    mixtures = new.pop("mixtures", [])
    new["fits"] = [*run["fits"], *({**entry, "method": MIXTURE, "model": MIXTURE} for entry in mixtures)]
    return new


def _trials(about: Mapping[str, Any]) -> Header:
    findings = [note(text) for text in about["notes"]]
    for kind, text, where, runs in about.get("doubts", ()):
        findings += about_runs(kind, Severity.WARNING, text, where, runs)
    if "paradigm" in about:
        paradigm = _paradigm(about["paradigm"])
    else:
        # Format 1 kept only the number of decks.
        paradigm = find_paradigm("gambling").with_options(about["decks"]).to_json()
    return {
        "scale": about["scale"],
        "paradigm": paradigm,
        "findings": [asdict(finding) for finding in findings],
        "columns": about["columns"],
        "net_only": about["net_only"],
    }


def _paradigm(stored: Mapping[str, Any]) -> Header:
    """Format 2 kept a built-in paradigm's name, and of each column only its kind, labels and unit."""
    built_in = find_paradigm(stored["name"]) if stored["built_in"] else None
    known = built_in.columns if built_in else {}
    columns = {
        name: replace(known.get(name, Column(kind)), labels=labels and tuple(labels), amount=amount)
        for name, (kind, labels, amount) in stored["columns"].items()
    }
    paradigm = replace(built_in, columns=columns) if built_in else Paradigm(stored["name"], columns)
    return replace(paradigm, afresh=stored["afresh"]).to_json()


def _model(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """Turn a stored model of format 1 or 2 into what `Definition.from_json` reads."""
    traced = stored["traced"]
    if traced["version"] == 1:
        return _model_of_format_1(stored)
    responses = [(kind, [column], [node, lapse]) for column, kind, node, lapse in traced["responses"]]
    program = Program.from_json({**traced, "version": 3, "responses": responses})
    if stored["roles"]:
        program = _choosing_on_its_own_trial(program)
    return {**stored, "traced": program.to_json()}


def _model_of_format_1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 knew only rules for gambling, and stored what they do to one option."""
    traced = stored["traced"]
    start, update, exports = results_from_json(traced)
    parameters = tuple(map(str, traced["parameters"]))
    names = {
        "parameter": parameters,
        "state": dict(start),
        "probability": [""],
        "trial": [field.name for field in fields(Trial)],
    }
    nodes = nodes_from_json(traced["nodes"], names)
    respond = None if traced["respond"] is None else index_into(nodes, traced["respond"])
    rules = PerOption(nodes, parameters, start, update, exports, index_into(nodes, traced["logit"]), respond)

    declared = dict(stored["declared"])
    has_wider_alpha = RULES_WITH_WIDER_ALPHA & set(stored["roles"].values())
    if has_wider_alpha and list(declared.get("alpha", {}).get("range") or ()) == [0, 1]:
        declared["alpha"] = {**declared["alpha"], "hbayesdm": {"range": (0, 2)}}
    return {**stored, "declared": declared, "traced": whole_trial(rules).to_json(), "paradigm": "gambling"}


def _choosing_on_its_own_trial(program: Program) -> Program:
    """In format 2, rules computed the next choice at the end of a trial, and kept it as the state "logit"."""
    built = NodeList()
    node = built.node
    start = dict(program.start)
    update = dict(program.update)
    uniform = start.pop("logit")
    next_choice = update.pop("logit")
    earlier_trials = node("trial", "t")
    had_feedback = node("lt", built.number(0), earlier_trials)

    def when_choosing(leaf: Node) -> int:
        if leaf[0] in ("state", "parameter"):
            return node("only_where", had_feedback, node(*leaf))
        return node(*leaf)

    # What was the state after a trial is now the state before the next, and t + 1 is that trial's t.
    known = {index: when_choosing(("state", name)) for name, index in update.items()}
    t_plus_one = ("add", program.nodes.index(("trial", "t")), program.nodes.index(("constant", 1.0)))
    known[program.nodes.index(t_plus_one)] = earlier_trials
    choosing = evaluator(program.nodes, when_choosing, node, known)
    copied = evaluator(program.nodes, lambda leaf: node(*leaf), node)

    argument = node("switch", had_feedback, choosing(next_choice), copied(uniform))
    program = replace(
        program,
        start=tuple((name, copied(index)) for name, index in start.items()),
        responses=(replace(program.responses[0], arguments=(argument,)),),
        update=tuple((name, copied(index)) for name, index in update.items()),
        exports=tuple((name, copied(index)) for name, index in program.exports),
    )
    return replace(program, nodes=tuple(built.nodes))


def _settings(stored: Mapping[str, Any]) -> Header:
    # Format 1 kept the prior of effects, which nobody could change, with the design.
    design = {key: value for key, value in stored["design"].items() if key != "effect_sd"}
    return {**stored, "design": design}


def _reference(header: Header) -> Header:
    issues = [Issue("reference_fit_had_warnings", Severity.WARNING, text) for text in header["warnings"]]
    return {
        "reference": header["reference"],
        "model": _model(header["model"]),
        "settings": _settings(header["settings"]),
        "paradigm": _paradigm(header["paradigm"]),
        "issues": [asdict(issue) for issue in issues],
    }


def _fit(tree: xr.DataTree, header: Header) -> Header:
    totals = header["totals"]
    participants = unpack_frame(tree["stored/trials"], header["trials"]["columns"])["participant"].unique()
    people = unpack_frame(tree["stored/people"], header["people"])
    person_issues = [
        issue
        for participant, text in zip(participants, people.pop("warning"), strict=True)
        for issue in _person_issues(participant, text)
    ]
    issues = [_fit_issue(text) for text in header["warnings"]]
    if "max_loglik" in people and people["max_loglik"].notna().any():
        issues += _stale_maxima(tree, header)
    evidence = _evidence(totals)
    if evidence is not None and evidence.is_useless:
        people["elpd_new_participant"] = np.nan
    tree["stored/people"], columns = pack_frame(people)
    return {
        "model": _model(header["model"]),
        "settings": _settings(header["settings"]),
        "trials": _trials(header["trials"]),
        "people": columns,
        "issues": [asdict(issue) for issue in issues],
        "person_issues": [asdict(issue) for issue in person_issues],
        "evidence": None if evidence is None else asdict(evidence),
        "extensions": int(totals.get("extensions", 0)),
        "thorough": asdict(_thorough(totals, people)),
        "versions": header["versions"],
    }


def _fit_issue(text: str, labels: Sequence[str] = ()) -> Issue:
    """Type a stored warning. In a mixture, one about a single model began with its label."""
    for label in labels:
        if text.startswith(f"{label}: ") and not text.startswith("Not converged"):
            return replace(_fit_issue(text.removeprefix(f"{label}: ")), models=(label,))
    codes = (code for opening, code in CODES_BY_OPENING.items() if text.startswith(opening))
    return Issue(next(codes, "saved_warning"), Severity.SERIOUS, text)


def _person_issues(participant: str, text: str) -> list[Issue]:
    if not text:
        return []
    if text.startswith("failed"):
        return [Issue("participant_failed", Severity.ERROR, text, (participant,))]
    code = "participant_not_converged" if "not converged" in text else "participant_imprecise"
    return [Issue(code, Severity.SERIOUS, text, (participant,))]


def _stale_maxima(tree: xr.DataTree, header: Header) -> list[Issue]:
    """The search for maxima once let a parameter with link="log" go below zero."""
    draws = tree["estimates" if header["settings"]["method"] == "mle" else "posterior"]
    declared = header["model"]["declared"]
    names = [name for name in declared if declared[name].get("link") == "log" and name in draws]
    if header["settings"]["method"] == "mle":
        # Where the best of all values was allowed, it is the right maximum. Other fits did not keep theirs.
        names = [name for name in names if (draws[name] < 0).any()]
        wrong = "Its estimates, AIC and BIC are wrong"
    else:
        wrong = (
            "Its AIC, BIC and other criteria that use the maximum may be wrong, though its posterior is not"
        )
    if not names:
        return []
    text = (
        f"Make this fit again: it is from a version whose search for the maximum likelihood let "
        f"{joined(names)} go below 0. {wrong}."
    )
    return [Issue("stale_maxima", Severity.SERIOUS, text)]


def _evidence(totals: Mapping[str, float]) -> EvidenceSummary | None:
    if "log_evidence" not in totals:
        return None
    return EvidenceSummary(
        log_evidence=totals["log_evidence"],
        mcse=totals["log_evidence_se"],
        pareto_k=totals["evidence_pareto_k"],
        share_noisy=totals["evidence_uncovered"],
        elpd_mcse=totals["elpd_new_participant_mcse"],
    )


def _thorough(totals: Mapping[str, float], people: pd.DataFrame) -> Thorough:
    return Thorough(
        mdl=_mdl(totals, people) if "has_mdl" in totals else None,
        elpd_future=_future(totals, people) if "has_elpd_future" in totals else None,
        refits=_refits(totals) if "has_sensitivity" in totals else None,
    )


def _mdl(totals: Mapping[str, float], people: pd.DataFrame) -> Estimate:
    if "mdl_mcse" not in totals:
        return Estimate(math.nan, issues=(thorough.MDL_UNDEFINED,))
    if "mdl" not in people:
        return Estimate(math.nan, totals["mdl_mcse"], (thorough.MDL_UNSETTLED,))
    issues = (thorough.MDL_HEAVY_TAILS,) if totals["mdl_pareto_k"] > PARETO_K_LIMIT else ()
    return Estimate(float(people["mdl"].sum()), totals["mdl_mcse"], issues)


def _future(totals: Mapping[str, float], people: pd.DataFrame) -> Estimate:
    if "elpd_future" in people:
        value = float(people["elpd_future"].sum())
    else:
        value = totals.get("elpd_future", math.nan)
    issues: tuple[Issue, ...] = (thorough.FUTURE_DOUBTFUL,) if totals.get("elpd_future_doubtful") else ()
    evidence = _evidence(totals)
    if evidence is not None and evidence.is_useless:
        value = math.nan
        issues = evidence.judged_evidence().issues
    return Estimate(value, totals.get("elpd_future_mcse", math.nan), issues)


def _refits(totals: Mapping[str, float]) -> tuple[PriorRefit, ...]:
    """Their keys were "log_evidence@0.5", and "mean of group[b - a] on lambda@0.5" for an effect."""
    figures = [
        field.name for field in fields(RefitEffect) if field.name not in ("parameter", "term", "issues")
    ]
    refits = []
    for width in (key.removeprefix("log_evidence@") for key in totals if key.startswith("log_evidence@")):
        effects = []
        for key, warned in totals.items():
            if key.startswith("warned of ") and key.endswith(f"@{width}"):
                effect = key.removeprefix("warned of ")
                term, _, parameter = effect.removesuffix(f"@{width}").rpartition(" on ")
                values = {figure: totals[f"{figure} of {effect}"] for figure in figures}
                issues = (thorough.REFIT_EFFECT_DOUBTFUL,) if warned else ()
                effects.append(RefitEffect(parameter, term, **values, issues=issues))
        issues = (thorough.REFIT_DOUBTFUL,) if totals[f"doubtful@{width}"] else ()
        evidence = Estimate(totals[f"log_evidence@{width}"], totals[f"log_evidence_se@{width}"], issues)
        refits.append(PriorRefit(float(width), evidence, tuple(effects)))
    return tuple(refits)


def _mixture(tree: xr.DataTree, about: Mapping[str, Any]) -> Header:
    labels = about["labels"]
    issues = [asdict(_fit_issue(text, labels)) for text in about["warnings"]]
    components = {}
    for position, stored in enumerate(about["models"]):
        components[labels[position]] = _fit(tree.children[f"model_{position}"], stored) | {"issues": issues}
    scores = {label: _score(stored) for label, stored in about["scores"].items()}
    scores[MIXTURE]["fit_issues"] = issues
    return {"components": components, "guess": GUESS in labels, "draws": None, "scores": scores}


def _score(stored: Mapping[str, Any]) -> Header:
    """Its one warning was the fit's own sentences, and then those on the evidence and the elpd."""
    text = stored["warning"]
    on_evidence: list[Issue] = []
    on_elpd: list[Issue] = []
    for opening, (code, severity) in reversed(SCORE_CODES_BY_OPENING.items()):
        text, found, rest = text.partition(opening)
        if found:
            issue = Issue(code, severity, (found + rest).strip())
            (on_elpd if code == "elpd_high_pareto_k" else on_evidence).append(issue)
    return {
        "log_evidence": asdict(Estimate(stored["log_evidence"], stored["mcse"], tuple(on_evidence))),
        "elpd": asdict(Estimate(float(np.sum(stored["elpd"])), stored["elpd_mcse"], tuple(on_elpd))),
        "elpd_by_person": stored["elpd"],
        "fit_issues": [asdict(_fit_issue(text.strip()))] if text else [],
    }
