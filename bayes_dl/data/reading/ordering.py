"""The number of each trial within its run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayes_dl.arrays import Array
from bayes_dl.data.reading.cells import as_numbers, each, is_blank, number, numbers
from bayes_dl.data.reading.conventions import Conventions, Part, pair_numbers
from bayes_dl.data.reading.covariates import values_of
from bayes_dl.data.reading.file_names import bids_fields
from bayes_dl.data.reading.naming import column_option, in_expression, rows_option
from bayes_dl.data.reading.sheet import too_long
from bayes_dl.data.trials import INPUT_TRIAL, MAX_TRIALS
from bayes_dl.errors import InputError

_IN_ROW_ORDER = column_option("trial", None)


def number_trials(parts: Sequence[Part], conventions: Conventions) -> None:
    """Give each part its trial numbers and blocks, and let the numbers run on through a run's files."""
    for part in parts:
        values = part.values
        _check_no_totals(part, conventions)
        if "trial" in part.roles:
            values["trial"], values[INPUT_TRIAL] = _from_column(part, conventions)
        else:
            values["trial"] = _from_row_order(part)
            values[INPUT_TRIAL] = values["trial"]
        for role in ("block", "afresh"):
            cells = part.cells(role) if role in part.roles else part.filled("")
            values[role] = each(values_of(part.sheet, set(cells)).get, cells, object)
        if "afresh" in part.roles:
            is_empty = ~values["afresh"].astype(bool)
            part.refuse(is_empty, "afresh", "leaves open whether learning starts afresh. Fill it in.")
            part.sheet.note(f"Every model starts afresh at each change of {part.name('afresh')!r}.")
    _join_segments([part for part in parts if part.sheet.segment is not None], conventions)


def _check_no_totals(part: Part, conventions: Conventions) -> None:
    """A "run" of one row, with amounts but no choice, is a row of totals or means."""
    choice = conventions.naming.choice
    events = [role for role in conventions.naming.events if role in part.roles]
    for row in np.flatnonzero(np.bincount(part.run)[part.run] == 1).tolist():
        filled = [role for role in events if not is_blank(part.cells(role)[row])]
        if filled and choice not in filled:
            person = part.values["participant"][row]
            raise InputError(
                f"{part.sheet.place(row)}: {person!r} has only this row, with amounts but no {choice}. Leave "
                "out rows that are not trials, such as totals, with "
                f"{rows_option(f'participant != {person!r}')}."
            )


def _positions(part: Part) -> Array:
    """Count each run's rows from 1."""
    positions = pd.Series(part.run).groupby(part.run).cumcount().to_numpy() + 1
    if positions.max() > MAX_TRIALS:
        raise too_long(part.sheet.place(int((positions > MAX_TRIALS).argmax())))
    return np.asarray(positions)


def _from_row_order(part: Part) -> Array:
    sheet = part.sheet
    positions = _positions(part)
    if sheet.path and bids_fields(sheet.path) and "onset" in sheet.header:
        # Some events files list one condition after another.
        onsets = as_numbers(sheet, sheet.cells[:, sheet.header.index("onset")])
        if onsets is not None and not np.isnan(onsets).any():
            sheet.note("There is no trial column, so the order of the onsets is the order of the trials.")
            return np.asarray(pd.Series(onsets).groupby(part.run).rank(method="first"), dtype=np.int64)
    sheet.note("There is no trial column, so the order of the rows is the order of the trials.")
    # Rows may be grouped by run or interleaved by trial. Otherwise, an id that returns may be a new run.
    returns = np.r_[False, np.diff(part.run) != 0] & (positions > 1)
    if _block_role(part) is None and returns.any() and (np.diff(positions) < 0).any():
        row = int(returns.argmax())
        raise _two_runs(
            part,
            f"{sheet.place(row)}: participant {part.values['participant'][row]!r} appears again after "
            "other rows, and there are no trial numbers to tell whether this is the same run.",
        )
    return positions


def _block_role(part: Part) -> str | None:
    return next((role for role in ("block", "afresh") if role in part.roles), None)


def _from_column(part: Part, conventions: Conventions) -> tuple[Array, Array]:
    """Give numbers from 1 that are distinct within each run and keep the file's gaps; and the file's own."""
    sheet = part.sheet
    _positions(part)
    advice = (
        f"Every trial needs its number. Leave out rows that are not trials with {rows_option('CONDITION')}. "
        f"If the column does not count trials and the rows are in order, give {_IN_ROW_ORDER}."
    )
    (values,) = numbers(sheet, [part.roles["trial"]], np.ones(len(part.run), dtype=bool), lambda *_: advice)
    part.refuse(
        (values < 0) | (values > 1e9) | (values != np.floor(values)),
        "trial",
        f"is not a trial number (0, 1, 2, ...). Correct it, or give {_IN_ROW_ORDER} to use the order of the "
        "rows.",
    )
    trial = values.astype(np.int64)
    if trial.min() == 0:
        sheet.note("Trials count from 0 in the file, and from 1 here.")
        trial += 1
    blocks = _block_role(part)
    is_restarting = blocks is not None and _repeats(part.run, trial).any()
    if blocks is not None and is_restarting:
        trial = _through_blocks(part, blocks, trial)
    if _repeats(part.run, trial).any():
        raise _repeated_numbers(part, trial, conventions)
    if blocks is not None and is_restarting:
        _ask_if_afresh(part, "Trial numbers restart in each block", part.name(blocks), conventions)
    return trial, values.astype(np.int64)


def _ask_if_afresh(part: Part, reason: str, column: str, conventions: Conventions) -> None:
    if conventions.blocks_may_restart and "afresh" not in part.roles:
        text = (
            f"{reason}, but learning is taken to carry on. If each block has new options, give "
            f"{column_option('afresh', column)}; if not, {column_option('afresh', None)}."
        )
        part.sheet.warn("blocks_restart", text, "the blocks")


def _repeats(run: Array, trial: Array) -> Array:
    return pd.Index(pair_numbers(run, trial)).duplicated()


def _counts_within(run: Array, trial: Array, groups: Array) -> bool:
    """Whether groups take turns in the rows, while the numbers rise within each and not over all."""
    group = pair_numbers(run, groups)
    turns = np.count_nonzero(np.diff(group)) - group.max()
    rise_within = not (pd.Series(trial).groupby(group).diff() <= 0).any()
    is_sorted_by_trial = not (pd.Series(trial).groupby(run).diff() < 0).any()
    return bool(turns >= 10 and rise_within and not is_sorted_by_trial)


def _repeated_numbers(part: Part, trial: Array, conventions: Conventions) -> InputError:
    """Say why a trial's number may repeat, with only the advice that the pattern of the repeats bears out."""
    sheet = part.sheet
    run = part.run
    repeats = _repeats(run, trial)
    row = int(repeats.argmax())
    earlier = int(((run == run[row]) & (trial == trial[row])).argmax())
    problem = (
        f"{sheet.place(row, part.roles['trial'])}: trial {part.cells('trial')[row]} of participant "
        f"{part.values['participant'][row]!r} repeats {sheet.place(earlier)}."
    )
    shown = [role for role, column in conventions.paradigm.columns.items() if column.kind == "shown"]
    columns = {part.name(role): part.cells(role) for role in shown if role in part.roles}
    columns |= {name: cells for _, name, cells in part.spare() if len(set(cells)) <= len(cells) / 4}
    for name, cells in columns.items():
        if _counts_within(run, trial, cells):
            return InputError(
                f"{problem} The numbers count the trials of each {name!r}, which take turns. If the rows are "
                f"in the order in which they were played, give {_IN_ROW_ORDER}."
            )
    is_adjacent = np.r_[False, (np.diff(run) == 0) & (np.diff(trial) == 0)]
    if is_adjacent.sum() < 0.9 * repeats.sum():
        return _two_runs(part, problem)
    condition = "CONDITION"
    for name, cells in columns.items():
        if cells[row] != cells[earlier] and len(set(cells)) <= 12:
            condition = f"{in_expression(name)} == {cells[row]!r}"
            break
    return InputError(
        f"{problem} A row must be a whole trial. If each trial has several, keep the one with the choice and "
        f"its outcome, as with {rows_option(condition)}. If they are of different runs, name the column that "
        f"tells them apart with {column_option('session')}. {sheet.found()}"
    )


def _two_runs(part: Part, problem: str) -> InputError:
    if any(remark.code == "traits_change" for remark in part.sheet.remarks):
        return InputError(problem)  # They are different people, whom a session column would merge.
    people = f"If there are several people, give {column_option('participant')}."
    if "participant" in part.roles:
        joined = f"GROUP+{part.name('participant')}"
        people = f"If ids restart in each group, give {column_option('participant', joined)}."
    in_order = f", or give {_IN_ROW_ORDER} if the rows are in order" if "trial" in part.roles else ""
    return InputError(
        f"{problem} {people} If one person has two runs, a task or session column would separate them: add "
        f"one, or name it with {column_option('session')}. If it is one run, in which learning carried on, "
        f"name the block with {column_option('block')}{in_order}. Practice can be left out with "
        f"{rows_option('CONDITION')}. {part.sheet.found()}"
    )


def _through_blocks(part: Part, role: str, trial: Array) -> Array:
    """Where numbers restart in each block, count on from the end of the block before."""
    cells = part.cells(role)
    run = part.run
    part.refuse(cells == "", role, "names no block. Fill it in.")
    take_turns = _counts_within(run, trial, cells)
    turns = (
        f"The values of {part.name(role)!r} in {part.sheet.name} take turns, as pairs or cues do and blocks "
        "do not. Sorting each run by them would change the order of its trials. If the rows are in the order "
        f"in which they were played, give {_IN_ROW_ORDER}."
    )
    block = each(number, cells, float)
    order = "their numbers"
    if np.isnan(block).any():
        if take_turns:
            raise InputError(turns)
        block = pair_numbers(run, cells)
        order = "the rows"
        part.refuse(
            (pd.Series(block).groupby(run).diff() < 0).to_numpy(),
            role,
            "comes back after another block, so their order is unknown. Number the blocks in the order in "
            f"which they were played, or give {_IN_ROW_ORDER} if the rows are in that order.",
        )
    if take_turns:
        part.sheet.contradict("blocks_take_turns", turns)
    part.sheet.note(f"Trial numbers restart in each block. They now run on, in the order of {order}.")
    by_block = pd.Series(trial).groupby([run, block])
    lengths = by_block.max()
    before = (lengths.groupby(level=0).cumsum() - lengths).to_numpy()[by_block.ngroup().to_numpy()]
    return np.where(np.isin(run, run[_repeats(run, trial)]), trial + before, trial)


def _join_segments(parts: Sequence[Part], conventions: Conventions) -> None:
    """Number on through the files of one run, such as the scanner runs of a BIDS dataset."""
    # For each run so far: its last segment, and its last trial as we and as the file number it.
    ends: dict[tuple[str, str], tuple[int, int, int]] = {}
    joined = False
    for part in sorted(parts, key=lambda part: part.sheet.segment or 0):
        segment = part.sheet.segment or 0
        trial = part.values["trial"].copy()
        in_file = part.values[INPUT_TRIAL]
        for position, run in enumerate(part.runs()):
            rows = part.run == position
            if run in ends:
                joined = True
                before, last, last_in_file = ends[run]
                counts_on = in_file[rows].min() > last_in_file
                first = last + in_file[rows].min() - last_in_file if counts_on else last + trial[rows].min()
                trial[rows] += first - trial[rows].min()
                if segment > before + 1:
                    text = (
                        f"Between runs {before} and {segment} of {run[0]} a file is missing, and learning "
                        "carries on."
                    )
                    part.sheet.warn("run_missing", text, run[0], (run,))
            ends[run] = segment, int(trial[rows].max()), int(in_file[rows].max())
        part.values["trial"] = trial
        if "trial" not in part.roles:
            part.values[INPUT_TRIAL] = trial
    if joined:
        for part in parts:
            part.sheet.note(
                "The files of each participant and task are joined, in the order of their numbers."
            )
            column = "run" if "run" in part.sheet.header else "block"
            _ask_if_afresh(part, "Each person's files are joined as blocks", column, conventions)
