"""The number of each trial within its run."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.cells import each, number, numbers
from bayes_dl.data.roles import column_option
from bayes_dl.data.sheet import Sheet, too_long
from bayes_dl.data.trials import MAX_TRIALS
from bayes_dl.errors import InputError


def trial_numbers(
    sheet: Sheet, roles: Mapping[str, int], run: Array, participant: Array
) -> tuple[Array, Array]:
    """Numbers from 1 that are distinct within each run and keep the file's gaps; and the file's own."""
    position = pd.Series(run).groupby(run).cumcount().to_numpy() + 1
    if position.max() > MAX_TRIALS:
        raise too_long(sheet.place(int((position > MAX_TRIALS).argmax())))
    if "trial" not in roles:
        sheet.notes.append("There is no trial column, so the order of the rows is the order of the trials.")
        if "block" not in roles:
            _check_unbroken(sheet, run, position, participant)
        return position, position

    column = roles["trial"]
    advice = "Every trial needs its number. Delete rows that are not trials, such as units or totals."
    (values,) = numbers(sheet, [column], np.ones(len(run), dtype=bool), advice)
    if (bad := (values < 0) | (values > 1e9) | (values != np.floor(values))).any():
        cell = int(bad.argmax()), column
        raise InputError(
            f"{sheet.place(*cell)}: {sheet.shown(*cell)} is not a trial number (0, 1, 2, ...). Correct it, "
            f"or give {column_option('trial', None)} to use the order of the rows."
        )
    trial = values.astype(np.int64)
    if trial.min() == 0:
        sheet.notes.append("Trials count from 0 in the file, and from 1 here.")
        trial += 1
    if "block" in roles and _repeats(run, trial).any():
        trial = _through_blocks(sheet, roles["block"], run, trial)
    if (repeats := _repeats(run, trial)).any():
        row = int(repeats.argmax())
        earlier = int(((run == run[row]) & (trial == trial[row])).argmax())
        absent = f" If there are several people, give {column_option('participant')}. {sheet.found()}"
        raise InputError(
            f"{sheet.place(row, column)}: trial {sheet.cells[row, column]} of participant "
            f"{participant[row]!r} repeats {sheet.place(earlier)}. If these are two runs, a task or session "
            f"column would separate them: add one, or name it with {column_option('session')}. If learning "
            f"carried on, a block column would.{absent * ('participant' not in roles)}"
        )
    return trial, values.astype(np.int64)


def _repeats(run: Array, trial: Array) -> Array:
    return np.asarray(pd.DataFrame({"run": run, "trial": trial}).duplicated())


def _check_unbroken(sheet: Sheet, run: Array, position: Array, participant: Array) -> None:
    """Rows may be grouped by run or interleaved by trial. Otherwise, an id that returns may be a new run."""
    returns = np.r_[False, run[1:] != run[:-1]] & (position > 1)
    if returns.any() and (np.diff(position) < 0).any():
        row = int(returns.argmax())
        raise InputError(
            f"{sheet.place(row)}: participant {participant[row]!r} appears again after other rows, and there "
            "are no trial numbers to tell whether this is the same run. Add a trial, task or session column."
        )


def _through_blocks(sheet: Sheet, column: int, run: Array, trial: Array) -> Array:
    """Where numbers restart in each block, count on from the end of the block before."""
    cells = sheet.cells[:, column]
    if not all(cells):
        raise InputError(
            f"{sheet.place(int((cells == '').argmax()), column)}: the block is empty. Fill it in."
        )
    block = each(lambda text: np.nan if (value := number(text)) is None else value, cells, float)
    numbered = not np.isnan(block).any()
    if not numbered:
        block = (
            pd.DataFrame({"run": run, "name": cells}).groupby(["run", "name"], sort=False).ngroup().to_numpy()
        )
        if (back := pd.Series(block).groupby(run).diff() < 0).any():
            raise InputError(
                f"{sheet.place(int(back.argmax()), column)}: the blocks have names and their rows are mixed, "
                "so their order is unknown. Number the blocks in the order in which they were played."
            )
    order = "their numbers" if numbered else "the rows"
    sheet.notes.append(f"Trial numbers restart in each block. They now run on, in the order of {order}.")
    by_block = pd.Series(trial).groupby([run, block])
    lengths = by_block.max()
    before = (lengths.groupby(level=0).cumsum() - lengths).to_numpy()[by_block.ngroup().to_numpy()]
    return np.where(np.isin(run, run[_repeats(run, trial)]), trial + before, trial)
