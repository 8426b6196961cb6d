"""The number of each trial within its run."""

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import each, is_blank, number, numbers
from bayes_dl.data.reading.conventions import Conventions, Part, run_numbers
from bayes_dl.data.reading.naming import column_option
from bayes_dl.data.reading.sheet import Sheet, too_long
from bayes_dl.data.reading.step3_values.covariates import values_of
from bayes_dl.data.trials import INPUT_TRIAL, MAX_TRIALS
from bayes_dl.errors import InputError


def number_trials(part: Part, conventions: Conventions) -> None:
    """Give a part its trial numbers and blocks."""
    sheet, values = part.sheet, part.values
    run = run_numbers(values["participant"], values["task"])
    _check_no_totals(part, np.bincount(run)[run] == 1, conventions)
    values["trial"], values[INPUT_TRIAL] = _trial_numbers(part, run, conventions)
    for role in ("block", "afresh"):
        cells = (
            sheet.cells[:, part.roles[role]] if role in part.roles else np.full(len(run), "", dtype=object)
        )
        values[role] = each(values_of(sheet, set(cells)).get, cells, object)
    if "afresh" in part.roles:
        part.refuse(
            ~values["afresh"].astype(bool),
            "afresh",
            "leaves open whether learning starts afresh. Fill it in.",
        )
        sheet.notes.append(f"Learning starts afresh at each change of {part.name('afresh')!r}.")


def _check_no_totals(part: Part, lone: Array, conventions: Conventions) -> None:
    """A "run" of one row, with amounts but no choice, is a row of totals or means."""
    choice, events = conventions.naming.choice, conventions.naming.events
    for row in np.flatnonzero(lone).tolist():
        filled = [r for r in events if r in part.roles and not is_blank(part.sheet.cells[row, part.roles[r]])]
        if filled and choice not in filled:
            raise InputError(
                f"{part.sheet.place(row)}: {part.values['participant'][row]!r} has only this row, with "
                f"amounts but no {choice}. Delete rows that are not trials, such as totals."
            )


def _trial_numbers(part: Part, run: Array, conventions: Conventions) -> tuple[Array, Array]:
    """Numbers from 1 that are distinct within each run and keep the file's gaps; and the file's own."""
    sheet, roles, participant = part.sheet, part.roles, part.values["participant"]
    blocks = roles.get("block", roles.get("afresh"))
    position = pd.Series(run).groupby(run).cumcount().to_numpy() + 1
    if position.max() > MAX_TRIALS:
        raise too_long(sheet.place(int((position > MAX_TRIALS).argmax())))
    if "trial" not in roles:
        sheet.notes.append("There is no trial column, so the order of the rows is the order of the trials.")
        if blocks is None:
            _check_unbroken(part, run, position)
        return position, position

    column = roles["trial"]
    advice = "Every trial needs its number. Delete rows that are not trials, such as units or totals."
    (values,) = numbers(sheet, [column], np.ones(len(run), dtype=bool), advice)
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
    if blocks is not None and _repeats(run, trial).any():
        trial = _through_blocks(sheet, blocks, run, trial)
        unsaid = conventions.blocks_may_restart and "afresh" not in {*roles, *conventions.naming.given}
        if unsaid and not _repeats(run, trial).any():
            sheet.doubts["afresh"] = (
                "Trial numbers restart in each block, but learning is taken to carry on. If each block has "
                f"new options, give {column_option('afresh', part.name('block'))}; if not, "
                f"{column_option('afresh', None)}."
            )
    if (repeats := _repeats(run, trial)).any():
        row = int(repeats.argmax())
        earlier = int(((run == run[row]) & (trial == trial[row])).argmax())
        raise _two_runs(
            part,
            f"{sheet.place(row, column)}: trial {sheet.cells[row, column]} of participant "
            f"{participant[row]!r} repeats {sheet.place(earlier)}.",
        )
    return trial, values.astype(np.int64)


def _repeats(run: Array, trial: Array) -> Array:
    return np.asarray(pd.DataFrame({"run": run, "trial": trial}).duplicated())


def _check_unbroken(part: Part, run: Array, position: Array) -> None:
    """Rows may be grouped by run or interleaved by trial. Otherwise, an id that returns may be a new run."""
    returns = np.r_[False, run[1:] != run[:-1]] & (position > 1)
    if returns.any() and (np.diff(position) < 0).any():
        row = int(returns.argmax())
        raise _two_runs(
            part,
            f"{part.sheet.place(row)}: participant {part.values['participant'][row]!r} appears again after "
            "other rows, and there are no trial numbers to tell whether this is the same run.",
        )


def _two_runs(part: Part, problem: str) -> InputError:
    if "traits" in part.sheet.doubts:
        return InputError(problem)  # They are different people, whom a session column would merge.
    people = f"If there are several people, give {column_option('participant')}."
    if "participant" in part.roles:
        joined = f"GROUP+{part.name('participant')}"
        people = f"If ids restart in each group, give {column_option('participant', joined)}."
    return InputError(
        f"{problem} {people} If one person has two runs, a task or session column would separate them: add "
        f"one, or name it with {column_option('session')}. If learning carried on, a block column would. "
        f"{part.sheet.found()}"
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
