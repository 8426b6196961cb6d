"""Wisconsin card sorting: the pile that the card matches on each attribute, the choice, and the feedback.

The picture is how often a card is sorted by an attribute that the last one was. After "wrong" that is
perseveration, and after "right" it is keeping to the rule.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from bayes_dl.authoring import (
    CHOICE_NAMES,
    NO,
    YES,
    Agent,
    Array,
    Conventions,
    Expression,
    InputError,
    Observed,
    Paradigm,
    Parameter,
    Part,
    Picture,
    Player,
    Runs,
    Sheet,
    Summary,
    Task,
    Trial,
    UnknownSchedule,
    Values,
    code_of,
    count,
    has_previous,
    key,
    listing,
    option,
    previous,
    pt,
    seen_runs,
    shares_by_block,
    shell_word,
    towards,
    varies,
)

ATTRIBUTES = ("colour", "form", "number")
PILES = 4
_ATTRIBUTE_WORDS = {
    "colour": re.compile("colou?r"),
    "form": re.compile("shape|(?<!per)(?<!plat)form(?!at)"),
    "number": re.compile("num|count|quantity"),
}
# The standard test has colour, form and number twice over. Each rule holds until ten are right in a row.
IN_A_ROW = 10
RULES = 6
# The share of recorded feedback that the standard rules must explain for them to be taken as the schedule.
AGREEMENT = 0.98
# The standard order of the 64 cards, each as the piles that it matches in colour, form and number.
_ORDER = """
    211 134 412 141 224 331 414 143 234 342 421 113 432 321 213 444
    122 343 114 341 422 233 322 413 124 312 433 144 222 131 244 121
    443 334 221 314 442 323 241 434 111 423 344 212 123 332 441 313
    232 324 411 223 142 214 431 243 132 311 133 242 424 333 112 231
"""
# The same as (card, attribute), with piles from 0.
STANDARD_CARDS = np.array([[int(pile) - 1 for pile in card] for card in _ORDER.split()])


class CardSortingFiles(Conventions):
    """How files of card sorting are written."""

    names = {
        "colour": "color",
        "form": "shape",
        "number": "",
        "choice": f"{CHOICE_NAMES} pile",
        "correct": "outcome feedback accuracy acc",
    }
    optional = ATTRIBUTES
    codes = {"correct": (f"{NO} -1 incorrect", f"{YES} correct")}
    prefixes = "pile|card"
    takes = ("cards",)

    def complete(self, parts: Sequence[Part]) -> None:
        answers = self.settings.get("cards")
        cards = np.tile(STANDARD_CARDS, (2, 1)) if answers is None else self._cards_in(answers)
        ignored = False
        for part in parts:
            absent = [role for role in ATTRIBUTES if role not in part.roles]
            if len(absent) == len(ATTRIBUTES):
                _deal_by_trial(part, cards, "the standard order" if answers is None else answers.name)
                ignored |= _has_other_cards(part)
            elif absent:
                raise self.no_column(part.sheet, absent[0], f"pile that the card matches in {absent[0]}")
            elif answers is not None:
                raise InputError(
                    f"{part.sheet.name} has the cards in its own columns. Leave cards (--cards) out."
                )
        if not ignored:
            _check_feedback(parts)

    def _cards_in(self, sheet: Sheet) -> Array:
        """An answer sheet has a row for each attribute, as hBayesDM's does, or a column."""
        table = np.vstack([np.array(sheet.header, dtype=object), sheet.cells])
        for lines in (table, table.T):
            piles = {self.naming.role_of(line[0]): list(map(code_of, line[1:])) for line in lines}
            if all(role in piles and set(piles[role]) <= {1, 2, 3, 4} for role in ATTRIBUTES):
                return np.array([piles[role] for role in ATTRIBUTES]).T - 1
        raise InputError(
            f"{sheet.name} is no answer sheet. It needs rows or columns named colour, form and number, with "
            "the pile (1 to 4) that each card matches."
        )


def _deal_by_trial(part: Part, cards: Array, source: str) -> None:
    trial = part.values["trial"]
    if trial.max() > len(cards):
        raise InputError(
            f"{part.sheet.place(int(trial.argmax()))} is trial {trial.max()}, but there are {len(cards)} "
            f"cards. Give all of them with {option('cards', 'FILE')}, or in the columns colour, form "
            "and number."
        )
    part.values |= dict(zip(ATTRIBUTES, cards[trial - 1].T.astype(float), strict=True))
    part.sheet.note(f"The cards are those of {source}, by the number of the trial.")


def _has_other_cards(part: Part) -> bool:
    """Refuse a file whose spare columns describe other cards than those that were dealt by the trial."""
    played = part.played
    names: dict[str, str] = {}
    agreeing = set()
    for attribute, words in _ATTRIBUTE_WORDS.items():
        # A column of the card has a value for each pile, and one of the rule has three.
        for _, name, cells in sorted(part.spare(), key=lambda column: len(set(column[2][played])) != PILES):
            # Other columns may say whether the sort matched in an attribute, or describe the chosen pile.
            if not words.search(key(name)) or not 3 <= len(set(cells[played])) <= PILES:
                continue
            if not varies(part.values[attribute][played], cells[played]):
                agreeing.add(attribute)
            elif varies(cells[played], part.values["choice"][played]):
                names.setdefault(attribute, name)
    names = {attribute: name for attribute, name in names.items() if attribute not in agreeing}
    if len(names) < 2:
        return False
    flag = shell_word(",".join(f"{attribute}={name}" for attribute, name in names.items()))
    text = (
        f"{part.sheet.name} describes its cards in {listing(map(repr, names.values()))}, and they are not "
        f"those that were assumed. Give columns={names} (--columns {flag}), and list each one's labels in "
        "the order of the piles, as in options={'colour': ['red', 'green', 'yellow', 'blue'], ...}."
    )
    part.sheet.contradict("cards_ignored", text)
    return True


def _impossible(part: Part) -> Array:
    """Mark the rows that are right on a pile that matches nothing, or wrong on one that matches in all."""
    matches = sum(part.values[name] == part.values["choice"] for name in ATTRIBUTES)
    return np.asarray(part.played & (matches == np.where(part.values["correct"] == 1, 0, len(ATTRIBUTES))))


def _check_feedback(parts: Sequence[Part]) -> None:
    """A few impossible rows are an examiner's slips. Many mean that the cards or the codes are others."""
    impossible = [np.flatnonzero(_impossible(part)).tolist() for part in parts]
    total = sum(map(len, impossible))
    systematic = total > max(2, (1 - AGREEMENT) * sum(part.played.sum() for part in parts))
    advice = "Correct the row. Until then, the models learn nothing from it."
    if systematic:
        advice = (
            f"That is so on {count(total, 'trial')}. Check the trial numbers and the codes of the piles and "
            f"the feedback, and give another order of cards with {option('cards', 'FILE')}. If the file "
            "has the cards, name their columns as colour, form and number with columns= (--columns), and "
            "list each one's labels in the order of the piles with options= (--options)."
        )
    for part, rows in zip(parts, impossible, strict=True):
        record = part.sheet.contradict if systematic else part.sheet.warn
        for row in rows:
            right = part.values["correct"][row] == 1
            problem = (
                "right, but the pile matches in nothing" if right else "wrong, but the pile matches in all"
            )
            text = (
                f"{part.sheet.place(row)}: no rule gives the feedback for that card. The sort of participant "
                f"{part.values['participant'][row]!r} on trial {part.values['trial'][row]} is {problem}. "
                f"{advice}"
            )
            record("impossible_feedback", text, part.sheet.place(row), part.runs([row]))


class CardSorting(Paradigm):
    option_word = "pile"
    conventions = CardSortingFiles
    model_folder = "card_sorting"

    def tasks(self) -> list[Task]:
        description = "the standard cards; six rules, each until ten right in a row"
        script = partial(_sort, STANDARD_CARDS)
        return [PARADIGM.task(script, n_trials=128, description=description, open_ended=True)]

    def infer_task(self, trials: Observed) -> Task:
        runs = seen_runs(trials)
        cards = np.stack([runs.values[name] for name in ATTRIBUTES], axis=2).astype(int)
        examiner = _Examiner(len(runs))
        judged = np.column_stack(
            [examiner.judge(cards[:, t], runs.values["choice"][:, t]) for t in range(runs.width)]
        )
        if (judged == runs.values["correct"])[runs.played].mean() < AGREEMENT:
            raise UnknownSchedule(
                f"The schedule of {trials.tasks[0]} cannot be inferred: its feedback does not follow the "
                f"rules {', '.join(ATTRIBUTES)}, each until {IN_A_ROW} right in a row."
            )
        longest = runs.lengths.argmax()
        paradigm = self if self.columns == PARADIGM.columns else PARADIGM
        return paradigm.task(
            partial(_sort, cards[longest, : runs.lengths[longest]]),
            name=trials.tasks[0],
            n_trials=max(2, runs.width),
            description=(
                "the cards of the longest run in the data, under the standard rules, "
                "which explain its feedback"
            ),
            open_ended=True,
        )

    def behaviour(self, runs: Runs, chosen: Mapping[str, Array], block: int) -> Summary:
        values = runs.values
        repeats = np.zeros(runs.row.shape, dtype=bool)
        for name in ATTRIBUTES:
            repeats |= (chosen["choice"] == values[name]) & previous(values["choice"] == values[name])
        follows = has_previous(runs)
        right = previous(values["correct"] == 1)
        after = {"after a right sort": follows & right, "after a wrong sort": follows & ~right}
        return shares_by_block(runs, dict.fromkeys(after, repeats), block, after)


PARADIGM = CardSorting(
    "card_sorting",
    {
        **dict.fromkeys(ATTRIBUTES, Paradigm.shown(PILES)),
        "choice": Paradigm.choice(PILES),
        "correct": Paradigm.outcome(["wrong", "right"]),
    },
    picture=Picture("Cards sorted as the last one was"),
)


class _Examiner:
    def __init__(self, people: int) -> None:
        self.rules_done = np.zeros(people, dtype=int)
        self.streak = np.zeros(people, dtype=int)

    def judge(self, cards: Array, pile: Array) -> Array:
        """Return whether each person's pile is right, for cards (person, attribute)."""
        right = pile == cards[np.arange(len(pile)), self.rules_done % len(ATTRIBUTES)]
        self.streak = (self.streak + 1) * right
        self.rules_done += self.streak // IN_A_ROW
        self.streak %= IN_A_ROW
        return np.asarray(right)


def _sort(order: Array, player: Player, rng: np.random.Generator) -> None:
    examiner = _Examiner(player.size)
    for trial in range(player.n_trials):
        card = order[trial % len(order)]
        pile = player.choose("choice", **dict(zip(ATTRIBUTES, card, strict=True)))
        right = examiner.judge(np.tile(card, (player.size, 1)), pile)
        player.finish(correct=right, ends_run=examiner.rules_done >= RULES)


def _normalised(weights: Expression) -> Expression:
    return weights / weights.sum()


def _floored(shares: Expression) -> Expression:
    return 0.9998 * shares + 0.0001


class SequentialAttention(Agent):
    """Attention a starts even. M_kj is 1 if the card matches pile j on attribute k (Bishara et al. 2010).

    P is proportional to f(sum_k a_k^d M_kj), where f keeps shares off 0 and 1. After "right", a moves at r
    towards the normalised a_k M_kc; after "wrong", at p towards the normalised a_k (1 - M_kc). Then f.
    """

    title = "sequential learning of attention"
    parameters = {
        "r": Parameter("shift of attention after a right sort", (0, 1)),
        "p": Parameter("shift of attention after a wrong sort", (0, 1)),
        "d": Parameter("consistency", (0, 5)),
    }

    def chances(self, p: Values, attention: Expression, matches: Expression, trial: Trial) -> Expression:
        return _normalised(_floored(attention ** p["d"] @ matches))

    def start(self, p: Values) -> Values:
        return {"attention": _normalised(pt.ones(len(ATTRIBUTES)))}

    def step(self, p: Values, state: Values, trial: Trial) -> Values:
        attention = state["attention"]
        card = pt.stack([trial.observe(name) for name in ATTRIBUTES])
        matches = 1.0 * pt.eq(card[:, None], pt.arange(PILES))
        pile = trial.choose("choice", probabilities=self.chances(p, attention, matches, trial))
        right = trial.observe("correct")
        agrees = 1.0 * pt.eq(matches[:, pile], right)
        # Feedback that no rule explains points to no attribute, and leaves attention where it is.
        signal = _normalised(attention * pt.switch(agrees.sum() > 0, agrees, 1.0))
        return {
            "attention": _floored(_normalised(towards(attention, signal, pt.switch(right, p["r"], p["p"]))))
        }


class SequentialAttentionAsInHBayesDM(SequentialAttention):
    """Trial 1 has no floor, so a first card put on a pile that matches nothing has probability 0."""

    title = "sequential learning of attention, as in hBayesDM"

    def chances(self, p: Values, attention: Expression, matches: Expression, trial: Trial) -> Expression:
        return pt.switch(trial.t > 0, super().chances(p, attention, matches, trial), attention @ matches)
