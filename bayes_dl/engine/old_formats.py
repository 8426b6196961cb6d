# BRIDGE: this moves into inference/migrations.py.
"""Stored models of formats 1 and 2, as today's."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from bayes_dl.engine.nodes import Node, NodeList, evaluator, index_into, nodes_from_json, results_from_json
from bayes_dl.engine.per_option import PerOption, whole_trial
from bayes_dl.engine.program import Program
from bayes_dl.modelling.rule import Trial

# Format 1 kept hBayesDM's settings outside the model. Only these rules had any: alpha ran from 0 to 2.
RULES_WITH_WIDER_ALPHA = {"PU", "SPU"}


def upgraded_model(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """Turn a stored model of any format into what `Definition.from_json` reads."""
    traced = stored["traced"]
    if traced["version"] == 1:
        return _model_of_format_1(stored)
    if traced["version"] != 2:
        return stored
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
