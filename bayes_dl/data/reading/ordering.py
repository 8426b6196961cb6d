"""The number of each trial within its run."""

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import each, is_blank, number, numbers
from bayes_dl.data.reading.conventions import Conventions, Part, pair_numbers
from bayes_dl.data.reading.covariates import values_of
from bayes_dl.data.reading.naming import column_option
from bayes_dl.data.reading.sheet import too_long
from bayes_dl.data.trials import INPUT_TRIAL, MAX_TRIALS
from bayes_dl.errors import InputError


def number_trials(part: Part, conventions: Conventions) -> None:
    """Give a part its trial numbers and blocks."""
    values = part.values
    _check_no_totals(part, conventions)
    values["trial"], values[INPUT_TRIAL] = _trial_numbers(part, conventions)
    for role in ("block", "afresh"):
        cells = part.cells(role) if role in part.roles else part.filled("")
        values[role] = each(values_of(part.sheet, set(cells)).get, cells, object)
    if "afresh" in part.roles:
        empty = ~values["afresh"].astype(bool)
        part.refuse(empty, "afresh", "leaves open whether learning starts afresh. Fill it in.")
        part.sheet.notes.append(f"Every model starts afresh at each change of {part.name('afresh')!r}.")


def _check_no_totals(part: Part, conventions: Conventions) -> None:
    """A "run" of one row, with amounts but no choice, is a row of totals or means."""
    choice, events = conventions.naming.choice, conventions.naming.events
    for row in np.flatnonzero(np.bincount(part.run)[part.run] == 1).tolist():
        filled = [r for r in events if r in part.roles and not is_blank(part.cells(r)[row])]
        if filled and choice not in filled:
            raise InputError(
                f"{part.sheet.place(row)}: {part.values['participant'][row]!r} has only this row, with "
                f"amounts but no {choice}. Delete rows that are not trials, such as totals."
            )


def _trial_numbers(part: Part, conventions: Conventions) -> tuple[Array, Array]:
    """Numbers from 1 that are distinct within each run and keep the file's gaps; and the file's own."""
    sheet, roles, run = part.sheet, part.roles, part.run
    blocks = next((role for role in ("block", "afresh") if role in roles), None)
    position = pd.Series(run).groupby(run).cumcount().to_numpy() + 1
    if position.max() > MAX_TRIALS:
        raise too_long(sheet.place(int((position > MAX_TRIALS).argmax())))
    if "trial" not in roles:
        sheet.notes.append("There is no trial column, so the order of the rows is the order of the trials.")
        # Rows may be grouped by run or interleaved by trial. Otherwise, an id that returns may be a new run.
        returns = np.r_[False, np.diff(run) != 0] & (position > 1)
        if not blocks and returns.any() and (np.diff(position) < 0).any():
            row = int(returns.argmax())
            raise _two_runs(
                part,
                f"{sheet.place(row)}: participant {part.values['participant'][row]!r} appears again after "
                "other rows, and there are no trial numbers to tell whether this is the same run.",
            )
        return position, position

    column = roles["trial"]
    advice = "Every trial needs its number. Delete rows that are not trials, such as units or totals."
    (values,) = numbers(sheet, [column], np.ones(len(run), dtype=bool), lambda *cell: advice)
    part.refuse(
        (values < 0) | (values > 1e9) | (values != np.floor(values)),
        "trial",
        f"is not a trial number (0, 1, 2, ...). Correct it, or give {column_option('trial', None)} to use "
        "the order of the rows.",
    )
    trial = values.astype(np.int64)
    if trial.min() == 0:
        sheet.notes.append("Trials count from 0 in the file, and from 1 here.")
        trial += 1
    if blocks and _repeats(run, trial).any():
        trial = _through_blocks(part, blocks, trial)
        unsaid = conventions.blocks_may_restart and "afresh" not in {*roles, *conventions.naming.given}
        if unsaid and not _repeats(run, trial).any():
            doubt = (
                "Trial numbers restart in each block, but learning is taken to carry on. If each block has "
                f"new options, give {column_option('afresh', part.name(blocks))}; if not, "
                f"{column_option('afresh', None)}."
            )
            sheet.doubt("afresh", doubt, "the blocks")
    if (repeats := _repeats(run, trial)).any():
        row = int(repeats.argmax())
        earlier = int(((run == run[row]) & (trial == trial[row])).argmax())
        raise _two_runs(
            part,
            f"{sheet.place(row, column)}: trial {sheet.cells[row, column]} of participant "
            f"{part.values['participant'][row]!r} repeats {sheet.place(earlier)}.",
        )
    return trial, values.astype(np.int64)


def _repeats(run: Array, trial: Array) -> Array:
    return pd.Index(pair_numbers(run, trial)).duplicated()


def _two_runs(part: Part, problem: str) -> InputError:
    if any(remark.code == "traits" for remark in part.sheet.remarks):
        return InputError(problem)  # They are different people, whom a session column would merge.
    people = f"If there are several people, give {column_option('participant')}."
    if "participant" in part.roles:
        joined = f"GROUP+{part.name('participant')}"
        people = f"If ids restart in each group, give {column_option('participant', joined)}."
    return InputError(
        f"{problem} {people} If one person has two runs, a task or session column would separate them: add "
        f"one, or name it with {column_option('session')}. If learning carried on, name the block with "
        f"{column_option('block')}. {part.sheet.found()}"
    )


def _through_blocks(part: Part, role: str, trial: Array) -> Array:
    """Where numbers restart in each block, count on from the end of the block before."""
    cells, run = part.cells(role), part.run
    part.refuse(cells == "", role, "names no block. Fill it in.")
    block, order = each(number, cells, float), "their numbers"
    if np.isnan(block).any():
        block, order = pair_numbers(run, cells), "the rows"
        part.refuse(
            (pd.Series(block).groupby(run).diff() < 0).to_numpy(),
            role,
            "comes back after another block, so their order is unknown. Number the blocks in the order in "
            "which they were played.",
        )
    part.sheet.notes.append(f"Trial numbers restart in each block. They now run on, in the order of {order}.")
    by_block = pd.Series(trial).groupby([run, block])
    lengths = by_block.max()
    before = (lengths.groupby(level=0).cumsum() - lengths).to_numpy()[by_block.ngroup().to_numpy()]
    return np.where(np.isin(run, run[_repeats(run, trial)]), trial + before, trial)
