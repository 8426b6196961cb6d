"""Step 4: things in valid trials that their owner should look at before fitting."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayes_dl.data.reading.cells import code_of, varies
from bayes_dl.data.reading.conventions import YES, Conventions, Part, pair_numbers
from bayes_dl.data.reading.naming import column_option, option
from bayes_dl.data.trials import Trials
from bayes_dl.errors import Issue, Severity

SHORT_RUN = 20
MISSED_SHARE = 0.1
# Below this, two people can make the same choices, or keep to one option, by chance.
_TELLING_RUN = 10
# Amounts that are so many times larger or smaller than usual are taken to be in another unit.
_OTHER_UNIT = 8
_CODES = [999, 9999, 99999]
_PRACTICE = re.compile(r"(?<![a-z])(prac|train|demo|tutorial)", re.IGNORECASE)
# A column that says where the options lay, and not what each side would have paid.
_SIDE = re.compile("(?!.*(rew|prob|pay|out|val|amount|win|gain|loss)).*(left|side|position|swap|flip)")


def paradigm_issues(trials: Trials, conventions: Conventions) -> list[Issue]:  # BRIDGE
    texts = [*_unit(trials.to_frame(), trials.scale, conventions), *conventions.doubts(trials)]
    return [Issue("paradigm", Severity.WARNING, text) for text in texts]


def doubt_files(parts: Sequence[Part], conventions: Conventions) -> None:
    """What needs the files' own lines and spare columns, which the trials do not keep."""
    for role in dict.fromkeys(role for part in parts for role in part.amounts):
        having = [part for part in parts if role in part.amounts]
        _doubt_wild(having, role)
        column = conventions.paradigm.columns.get(role)
        for part in having if column is None or column.kind == "outcome" else ():
            _doubt_payoff(part, role)
    for part in parts:
        if "trial" not in {*part.roles, *conventions.naming.given}:
            _doubt_order(part)
        _doubt_practice(part)
        _doubt_sides(part, conventions)


def _doubt_order(part: Part) -> None:
    """With no trial column, a column of another name may show that the rows are out of order."""
    for _, name, cells in part.spare() if len(part.order) >= SHORT_RUN else ():
        if not all(text.isdecimal() and len(text) < 6 for text in cells):
            continue
        by_run = pd.Series(cells.astype(int)).groupby(part.run)
        counts = (by_run.nunique() == by_run.size()) & (by_run.max() - by_run.min() < by_run.size())
        # PsychoPy's `thisIndex` is the row in its table of conditions, which is shuffled on purpose.
        if counts.all() and not by_run.is_monotonic_increasing.all() and "thisIndex" not in name:
            doubt = (
                f"The rows of {part.sheet.name} are taken to be in order, but {name!r} numbers them "
                f"otherwise. If it counts the trials, give {column_option('trial', name)}."
            )
            part.sheet.doubt("order", doubt)


def _doubt_practice(part: Part) -> None:
    """A block or an id that is called practice, or a column that calls a part of a run so."""
    columns = {name: c for _, name, c in part.spare() if len(set(c)) <= 5 and varies(c, part.run)}
    columns["participant"] = part.values["participant"]
    if "block" in part.roles:
        columns[part.name("block")] = part.cells("block")
    for name, cells in columns.items():
        for text in dict.fromkeys(cells):
            if _PRACTICE.search(name if text.casefold() in YES.split() else text):
                doubt = (
                    f"In {name!r}, {text[:40]!r} looks like practice, but its trials count like any others."
                )
                part.sheet.doubt("practice", doubt, repr(text[:40]), part.runs(cells == text))


def _doubt_sides(part: Part, conventions: Conventions) -> None:
    """A key or a side says which option was chosen only if the options keep their places."""
    choice = conventions.naming.choice
    labels = [str(code_of(label)) for label in conventions.options.get(choice, ())]
    if not any("left" in label or len(label) == 1 for label in labels):
        return
    blocks = pair_numbers(part.run, part.values["block"])[part.played]
    for _, name, cells in part.spare():
        places = set(map(code_of, set(cells))) if _SIDE.match(name.lower()) else set()
        if 1 < len(places) <= 12 and not set(labels) <= places and varies(cells[part.played], blocks):
            doubt = (
                f"{part.name(choice)!r} looks like a key or a side, but {name!r} changes between trials. If "
                f"the options change places, the {choice} must be the one chosen, wherever it lay."
            )
            part.sheet.doubt("sides", doubt, "the choices")


def _doubt_wild(parts: Sequence[Part], role: str) -> None:
    """A rare amount far above all others, or a row of nines, is a slip or a code. One moves an estimate."""
    sizes = np.abs(np.concatenate([part.amounts[role] for part in parts]))
    if np.isfinite(sizes).sum() < SHORT_RUN or len(sizes := np.sort(sizes[sizes > 0])) < 5:
        return
    top = sizes[-max(3, len(sizes) // 50) :]
    wild = top[1:][np.logical_or.accumulate(top[1:] >= 8 * top[:-1])].tolist()
    if len(set(sizes)) < 100:
        wild += _CODES
    usual = sizes[~np.isin(sizes, wild)].max(initial=0)
    for part in parts:
        for row in np.flatnonzero(np.isin(np.abs(part.amounts[role]), wild)).tolist():
            cell = f"{part.amounts[role][row]:g} ({part.sheet.place(row)})"
            doubt = (
                f"In {part.name(role)!r}, whose other values are at most {usual:g} in size, {cell} stands "
                "out. Correct any slip or code, since one can move a person's estimates."
            )
            part.sheet.doubt(f"wild {role}", doubt, cell, part.runs([row]))


def _doubt_payoff(part: Part, role: str) -> None:
    name, values = part.name(role), np.unique(part.amounts[role][part.order])
    if values.tolist() == [1, 2] and len(part.order) >= _TELLING_RUN:
        part.sheet.doubt("codes", f"{name!r} is only 1 or 2. If those are codes, write what each one paid.")
    # A running total takes many values in a few kinds of step. With payoffs it is the other way round.
    changes = part.changes(part.amounts[role])
    steps = len(np.unique(changes[~np.isnan(changes)].round(6)))
    if steps > 1 and len(values) >= max(_TELLING_RUN, 2 * steps):
        part.sheet.doubt(
            "running",
            f"{name!r} in {part.sheet.name} looks like a running total: it moves in a few kinds of step. If "
            "it is one, replace it by its change on each trial.",
        )


def _unit(frame: pd.DataFrame, scale: float, conventions: Conventions) -> Iterator[str]:
    """Amounts in cents or in won would press a temperature or a sensitivity against its bound."""
    if (usual := conventions.usual_amount) is None:
        return
    sizes = frame[[name for name, column in conventions.paradigm.columns.items() if column.amount]].abs()
    typical = sizes[sizes > 0].stack().median()
    if abs(np.log(typical / scale / usual)) > np.log(_OTHER_UNIT):
        yield (
            f"At scale {scale:g} a typical amount is {typical / scale:.3g}, where the models' ranges and "
            f"priors expect about {usual:g}. Give {option('scale', f'{typical / usual:.3g}')}, or a round "
            "number near it."
        )
