"""The typeset equations say what the fitted program computes."""

import math

import numpy as np
import pytensor.tensor as pt
import pytest
from bs4 import BeautifulSoup
from scipy import special

import bayes_dl as bdl
from bayes_dl.display.html import as_html
from bayes_dl.display.typesetting import equations_of
from bayes_dl.display.typesetting.lines import lines_of
from bayes_dl.engine.arrays import Arrays, constant
from bayes_dl.engine.nodes import evaluator
from bayes_dl.engine.operations import on_arrays
from bayes_dl.engine.program import VALID
from bayes_dl.modelling.card import built_in_cards
from bayes_dl.modelling.response import Choice
from bayes_dl.modelling.responses.rating import Rating
from bayes_dl.paradigms import find_paradigm
from bayes_dl.report.manuscript import latex_equations

FUNCTIONS = {
    "pow": math.pow,
    "pow_of_positive": lambda x, y: x**y if x > 0 else 0.0,
    "larger": max,
    "smaller": min,
    "tanh": math.tanh,
}
REDUCTIONS = {"sum": sum, "prod": math.prod, "max": max}


class OnConstants(Arrays):
    """Runs a program on plain arrays."""

    module = np

    def shape_of(self, x):
        return x.shape[:-1]

    def only_where(self, used, x):
        return x


class Reader:
    """Works through equations as a reader would: a symbol's value is that of the line that covers it."""

    def __init__(self, lines, leaves, guesses_first=False):
        self.guesses_first = guesses_first
        self.lines = lines
        self.leaves = leaves

    def look_up(self, relation, kind, name, *subscripts):
        found = []
        for line in self.lines:
            if line.relation != relation or line.left[:2] != (kind, name):
                continue
            pairs = list(zip(line.left[2:], subscripts, strict=True))
            indices = {own: value for own, value in pairs if isinstance(own, tuple) and own[0] == "index"}
            if all(self.value(own, indices) == value for own, value in pairs) and all(
                self.value(condition, indices) for condition in line.conditions
            ):
                found.append(self.value(line.right, indices))
        assert len(found) < 2, f"{name}{subscripts} is defined twice"
        return found[0] if found else None

    def value(self, term, indices):
        if isinstance(term, float):
            return term
        kind, *parts = term
        if kind == "index":
            return indices[term]
        if kind == "probability":
            return self.probability(parts[0][1], self.value(parts[1], indices))
        if kind == "switch":
            return self.value(parts[1] if self.value(parts[0], indices) else parts[2], indices)
        if kind in REDUCTIONS:
            index, length, each = parts
            positions = range(round(self.value(length, indices)))
            return REDUCTIONS[kind](self.value(each, indices | {index: float(n)}) for n in positions)
        values = [self.value(part, indices) for part in parts if not isinstance(part, str)]
        if kind in ("named", "part", "logit"):
            return self.look_up("is", kind, parts[0], *values)
        if isinstance(parts[0], str):
            return float(self.leaves[kind, parts[0]][(*map(round, values), 0)])
        return FUNCTIONS[kind](*values) if kind in FUNCTIONS else float(on_arrays(kind, *values))

    def probability(self, column, option):
        if self.guesses_first and not self.leaves["trial", "t"][0]:
            return 1 / self.leaves["trial", "n_options"][0]
        (line,) = (own for own in self.lines if own.left[0] == "probability" and own.left[1][1] == column)
        if isinstance(line.left[2], float):
            of_second = self.value(line.right, {})
            return of_second if option else 1 - of_second
        return self.value(line.right, {line.left[2]: float(option)})


def check_equations(definition, columns, n_options):
    """Follow the program for some random trials, and at each compare what the equations give."""
    program = definition.program
    lines = lines_of(definition)
    rng = np.random.default_rng(0)
    leaves = {("trial", "n_options"): constant(n_options), ("trial", "fastest_time"): constant(0.3)}
    for name, parameter in definition.parameters.items():
        leaves["parameter", name] = constant(
            parameter.natural(rng.normal(0, 0.4, 1), special.ndtr, special.expit)[0]
        )

    def run():
        def leaf(node):
            return constant(node[1]) if node[0] == "constant" else leaves[node]

        return evaluator(program.nodes, leaf, OnConstants().apply)

    printed_states = {line.left[1] for line in lines.start if line.left[0] == "state"}
    leaves |= {("state", name): run()(node) for name, node in program.start}
    for name in printed_states:
        for where, value in np.ndenumerate(leaves["state", name][..., 0]):
            assert Reader(lines.start, leaves).look_up("is", "state", name, *where) == pytest.approx(value)

    later = [line for line in lines.start if line.left[0] != "state"] + lines.responses + lines.learning
    reader = Reader(later, leaves, lines.guesses_first)
    for t in range(8):
        leaves["trial", "t"] = constant(t)
        for name, column in columns.items():
            may_be_negative = name in ("net", "outcome")
            number = rng.uniform(-1 if may_be_negative else 0.1, 0.9)
            leaves["column", name] = constant(rng.integers(len(column.labels)) if column.labels else number)
        computed = run()
        for response in program.responses:
            arguments = [computed(node)[..., 0] for node in response.arguments]
            if isinstance(response, Choice):
                given, lapse = (*arguments, 0)[:2]
                shares = special.softmax(given) if response.kind == "logits" else given
                expected = (1 - lapse) * shares + lapse / len(shares)
                read = [reader.probability(response.columns[0], option) for option in range(len(shares))]
                np.testing.assert_allclose(read, expected, rtol=1e-9, atol=1e-12)
            elif isinstance(response, Rating):
                (line,) = (
                    line
                    for line in later
                    if line.relation == "follows" and line.left[1][1] == response.columns[0]
                )
                assert [reader.value(part, {}) for part in line.right[2:]] == pytest.approx(
                    np.array(arguments[:2])
                )
            else:
                for name, values in zip(response.argument_names, arguments, strict=False):
                    for where, value in np.ndenumerate(values):
                        read = reader.look_up("is", "argument", name, *where)
                        assert read == pytest.approx(value) or (
                            read is None and name in ("contaminants", "longest")
                        )
        updated = {name: computed(node) for name, node in program.update}
        if not updated.get(VALID, constant(1)).all():
            break
        for name in printed_states:
            for where, value in np.ndenumerate(updated[name][..., 0]):
                read = reader.look_up("becomes", "state", name, *where)
                before = leaves["state", name][(*where, 0)]
                assert (before if read is None else read) == pytest.approx(value), name
        leaves |= {("state", name): value for name, value in updated.items()}


@pytest.mark.parametrize("name", [*(card.name for card in built_in_cards()), "pst_Q+diffusion", "orl+race"])
def test_every_models_equations_give_its_programs_numbers(name):
    definition = bdl.get_model(name)._definition
    columns = find_paradigm(definition.paradigm).step_columns()
    n_options = next(len(column.labels) for column in columns.values() if column.kind == "choice")
    check_equations(definition, columns, n_options)
    equations = equations_of(definition)
    assert BeautifulSoup(as_html([equations]), "html.parser").select("math")


class Unusual(bdl.Agent):
    """Uses the array operations and functions that no built-in model does, under awkward names."""

    parameters = {"alpha": bdl.Parameter("<b>$1 & more", (0, 1)), "weight_2": bdl.Parameter("a weight")}

    def start(self, p):
        return {"<i>{x}": pt.arange(self.n_options) / 10, "recent": pt.zeros(3), "grid": pt.eye(2)}

    def step(self, p, state, trial):
        value = state["<i>{x}"]
        bent = pt.tanh(value[::-1]) + pt.sigmoid(value * p["weight_2"]) + pt.softplus(value - value[1:].sum())
        logits = (
            bent
            + pt.special.softmax(value) * state["recent"][-1]
            + pt.logsumexp(state["grid"].reshape((4,))[1:])
        )
        choice = trial.choose("choice", logits=logits)
        net = trial.observe("net")
        return {
            "<i>{x}": pt.set_subtensor(value[choice], pt.clip(net, -0.5, 0.5) ** 3 + p["alpha"] ** 0.5),
            "recent": pt.concatenate([pt.stack([net]), state["recent"][:-1]]),
            "grid": p["alpha"] * pt.dot(state["grid"], state["grid"].T + net),
        }


@pytest.mark.parametrize("n_options", [4, 6])
def test_a_users_own_agent_is_typeset_for_any_number_of_options(n_options):
    columns = find_paradigm("gambling").with_options(n_options).step_columns()
    check_equations(bdl.get_model(Unusual)._definition, columns, n_options)


def test_a_rule_that_learns_from_its_own_probabilities_names_them():
    definition = bdl.get_model({rule: rule for rule in ("PU", "DEL", "TIC", "SURPRISE")})._definition
    check_equations(definition, find_paradigm("gambling").step_columns(), 4)
    learning = " ".join(row.text for row in equations_of(definition).stages["Learning"])
    assert "Pr(" in learning and "exp(" not in learning


def test_a_users_names_stay_text():
    equations = equations_of(bdl.get_model(Unusual)._definition)
    page = BeautifulSoup(as_html([equations]), "html.parser")
    assert not page.select("b, i")
    assert "<b>$1 & more" in page.text
    assert "<i>" not in latex_equations(equations)


def test_pvl_delta_reads_as_in_its_paper():
    stages = equations_of(bdl.get_model("pvl_delta")._definition).stages
    assert {heading: [row.text for row in rows] for heading, rows in stages.items()} == {
        "Start": ["E[j] = 0"],
        "Response": ["z[j] = (3^c - 1) * E[j]", "Pr(k = j) = exp(z[j]) / sum(exp(z[m]) over m)"],
        "Learning": [
            "u = -lambda * |x|^alpha if x < 0, else |x|^alpha",
            "delta = u - E[k]",
            "E[k] <- E[k] + A * delta",
        ],
    }
    assert stages["Response"][0].latex == r"z_{j} = (3^{c} - 1)\,E_{j}"


def test_a_fixed_parameter_takes_its_terms_away():
    def printed(name):
        equations = equations_of(bdl.get_model(name)._definition)
        return " ".join(row.text for rows in equations.stages.values() for row in rows)

    assert "pi * V[c]" in printed("gng_m3")
    assert "V" not in printed("gng_m2")
