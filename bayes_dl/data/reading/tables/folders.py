"""Which of a folder's files hold trials: in a plain folder, in subfolders, in BIDS, and as JATOS exports."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bayes_dl.data.reading.cells import code_of, each
from bayes_dl.data.reading.file_names import Pattern, bids_fields
from bayes_dl.data.reading.naming import Naming, option, pattern_option, rows_option
from bayes_dl.data.reading.sheet import NoTable, Sheet
from bayes_dl.data.reading.tables.formats import EXCEL, OTHERS, TEXT
from bayes_dl.data.reading.tables.matrices import is_index
from bayes_dl.errors import InputError, listing

# In a results folder, this file lists the files that we wrote.
MANIFEST = "bayes-dl.json"
# Subfolders are searched so deep, which also ends any loop of links.
_DEPTH = 4
_PROSE = re.compile(r"read_?me|licen[cs]e|citation|codebook|notes?$", re.IGNORECASE)
_BIDS_EVENTS = re.compile(r"_(events|beh)\.tsv(\.gz)?$")
_JATOS_PERSON = re.compile(r"study_result_\d+")
_JATOS_COMPONENT = re.compile(r"comp[-_]result_\d+")
# Files that are read before any others of the same name, since R, MATLAB and the like hold the same again.
_EXPORTS = (*TEXT, ".xlsx", ".xlsm")


@dataclass
class Contents:
    """What was found in folders.

    Attributes:
        skipped: The names of what was not read.
        people: The tables that list a BIDS dataset's participants.
        advice: What to add to any refusal of these sheets.
    """

    sheets: list[Sheet] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    people: list[Path] = field(default_factory=list)
    advice: str = ""


@dataclass
class Folder:
    """One search of a folder.

    Attributes:
        load: Gives a file's prepared tables. Its second argument says whether the file is in a BIDS dataset.
        others: The user's other tables, such as that of covariates, which may lie among the trials.
    """

    path: Path
    load: Callable[[Path, bool], list[Sheet]]
    naming: Naming
    pattern: Pattern | None
    others: Sequence[Path]
    refused: dict[Path, InputError] = field(default_factory=dict)

    def read(self) -> Contents:
        """Read the tables of trials that lie directly inside, or if there are none, those further down."""
        entries = self._entries(self.path)
        folders = [entry for entry in entries if entry.is_dir()]
        events = self._bids_events(folders)
        if events:
            return self._bids(events)
        if any(_JATOS_PERSON.fullmatch(folder.name) for folder in folders):
            return self._jatos([folder for folder in folders if _JATOS_PERSON.fullmatch(folder.name)])

        files = self._data_files([entry for entry in entries if not entry.is_dir()])
        sheets, kept = self._load_all(files)
        if kept:
            return self._checked(entries, files, sheets, kept)
        deeper = [file for folder in folders for file in self._files_under(folder, _DEPTH)]
        deep_files = self._data_files(deeper)
        deep_sheets, kept = self._load_all(deep_files)
        if kept:
            self._name_people(kept)
            top = [entry for entry in entries if not entry.is_dir()]
            return self._checked([*top, *deeper], deep_files, deep_sheets, kept)
        return self._without_trials(entries, sheets + deep_sheets)

    def _entries(self, folder: Path) -> list[Path]:
        """List a folder with `p2` before `p10`. Hidden files and Excel's lock files are nobody's data."""
        try:
            entries = sorted(folder.iterdir(), key=lambda entry: (_padded(entry.name), entry))
        except OSError as error:
            raise InputError(f"{folder} cannot be opened: {error.strerror}.") from None
        others = {path.resolve() for path in self.others}
        visible = [entry for entry in entries if not entry.name.startswith((".", "~$", "__MACOSX"))]
        return [entry for entry in visible if not others or entry.resolve() not in others]

    def _files_under(self, folder: Path, depth: int) -> list[Path]:
        if depth == 0 or (folder / MANIFEST).exists():
            return []
        files = []
        for entry in self._entries(folder):
            files += self._files_under(entry, depth - 1) if entry.is_dir() else [entry]
        return files

    def _data_files(self, files: list[Path]) -> list[Path]:
        """Leave out our own results, READMEs, and files that have been exported under the same name."""
        results = _our_results(self.path)
        files = [
            file for file in files if self._relative(file) not in results and not _PROSE.match(file.stem)
        ]
        exported = {_namesake(file) for file in self._fitting(files) if file.suffix.lower() in _EXPORTS}
        return [file for file in files if file.suffix.lower() in _EXPORTS or _namesake(file) not in exported]

    def _fitting(self, files: Iterable[Path]) -> list[Path]:
        return [file for file in files if self.pattern is None or self.pattern.fits(file)]

    def _relative(self, file: Path) -> str:
        return file.relative_to(self.path).as_posix()

    def _sheets_of(self, file: Path, excused: type[InputError], in_bids_dataset: bool = False) -> list[Sheet]:
        """Load a file, and keep an error of the excused kind for later."""
        try:
            sheets = self.load(file, in_bids_dataset)
        except excused as error:
            self.refused[file] = error
            return []
        for sheet in sheets:
            sheet.short_path = file.name if in_bids_dataset else self._relative(file)
        return sheets

    def _load_all(self, files: list[Path]) -> tuple[list[Sheet], list[Sheet]]:
        """Give the tables in these files, and those among them that hold trials."""
        sheets: list[Sheet] = []
        # Beside tables of trials, files of R or MATLAB are mostly analyses, or the same data again.
        for suffixes in (TEXT + EXCEL, OTHERS):
            for file in self._fitting(files):
                if file.suffix.lower() in suffixes:
                    sheets += self._sheets_of(file, NoTable)
            kept = _trials_among(sheets, self.naming)
            if kept:
                return sheets, kept
        return sheets, []

    def _checked(
        self, entries: list[Path], files: list[Path], sheets: list[Sheet], kept: list[Sheet]
    ) -> Contents:
        """A file that is like the others may be somebody's only data, so it never goes in silence."""
        read = {sheet.path for sheet in kept if sheet.path}
        shapes = set(map(_shape, read))
        names = set(map(_namesake, read))
        unread = [file for file in files if _namesake(file) not in names]
        missed = [file for file in self._fitting(unread) if _shape(file) in shapes]
        for file in missed:
            if file in self.refused:
                raise self.refused[file]
        taken = set(kept)
        expected = {*missed, *read}
        odd = [sheet for sheet in sheets if sheet not in taken and sheet.path in expected]
        if odd:
            return Contents(kept + odd)  # The next step says which column they lack.
        smallest = min((sheet.cells.size for sheet in kept if not sheet.is_left_out), default=0)
        for sheet in sheets:
            if sheet.path and _namesake(sheet.path) not in names and sheet.cells.size >= smallest / 2:
                missed.append(sheet.path)
        missed = [file for file in missed if file.suffix.lower() in TEXT + EXCEL + OTHERS]
        if missed:
            text = (
                "Left out, though named like the other files or as large: "
                f"{listing(map(self._relative, missed))}. To read trials from those, list the files. A table "
                f"of people can be given as {option('covariates', 'FILE')}."
            )
            self._warn(kept, "files_left_out", text)
        # A pattern that leaves out many files is meant to. One that leaves out a few may have met a slip.
        suffixes = {file.suffix.lower() for file in read}
        unfit = [file for file in unread if file.suffix.lower() in suffixes and not self._fitting([file])]
        if 0 < len(unfit) <= len(read) / 4:
            text = f"Left out, as their names do not fit the pattern: {listing(map(self._relative, unfit))}."
            self._warn(kept, "files_unlike_pattern", text)
        return Contents(kept, [self._relative(entry) for entry in entries if entry not in read])

    def _warn(self, sheets: list[Sheet], code: str, text: str) -> None:
        for sheet in sheets:  # It holds for as long as anybody from this folder is left.
            sheet.warn(code, text, self.path.name)

    def _without_trials(self, entries: list[Path], sheets: list[Sheet]) -> Contents:
        """Explain the files of the commonest kind of name, which are the likeliest to be the trials."""
        files = [*self.refused, *(sheet.path for sheet in sheets if sheet.path)]
        if not files:
            found = listing(entry.name for entry in entries) or "nothing"
            if self.pattern:
                raise InputError(
                    f"No table in {self.path} fits the pattern {self.pattern.text!r}. Found: {found}."
                )
            raise InputError(
                f"The folder {self.path} holds no table that can be read. Found: {found}. Give one of those "
                "to learn how to export it."
            )
        shapes = Counter(map(_shape, files))
        likeliest = max(files, key=lambda file: shapes[_shape(file)])
        if likeliest in self.refused:
            raise self.refused[likeliest]
        # The next step says which column they lack.
        return Contents(sorted(sheets, key=lambda sheet: sheet.path != likeliest))

    def _name_people(self, sheets: list[Sheet]) -> None:
        """Where files in subfolders have no ids, a subfolder with one file of trials is one person."""
        paths = {sheet: sheet.path.relative_to(self.path).parts for sheet in sheets if sheet.path}
        if len({parts[:-1] for parts in paths.values()}) == 1:
            return  # All lie in one folder, so their own names tell them apart.
        level = next(i for i in range(_DEPTH + 1) if len({parts[i] for parts in paths.values()}) > 1)
        tables_in = Counter(parts[level] for parts in paths.values())
        for sheet, parts in paths.items():
            if max(tables_in.values()) == 1 and level < len(parts) - 1:
                sheet.stem = parts[level]
                sheet.is_one_person = True
            else:
                sheet.stem = None
                sheet.id_advice = (
                    "A subfolder holds several tables of trials, so say whether people are the subfolders or "
                    f"the files, as with {pattern_option('{participant}/*_{run}.csv')} or "
                    "'{group}/{participant}.csv'."
                )

    def _bids_events(self, folders: list[Path]) -> list[Path]:
        subjects = [folder for folder in folders if folder.name.startswith("sub-")]
        files = [file for folder in subjects for file in self._files_under(folder, _DEPTH)]
        return self._fitting(file for file in files if _BIDS_EVENTS.search(file.name) and bids_fields(file))

    def _bids(self, files: list[Path]) -> Contents:
        """Read the events of each task that has choices. A dataset often has other tasks as well."""
        by_kind: dict[tuple[str, str], list[Sheet]] = {}
        for file in files:
            by_kind.setdefault(_bids_kind(file), []).extend(self._sheets_of(file, InputError, True))
        chosen = {kind: sheets for kind, sheets in by_kind.items() if _trials_among(sheets, self.naming)}
        if not chosen:
            return self._without_trials(files, [sheet for sheets in by_kind.values() for sheet in sheets])
        for task, suffix in list(chosen):
            if suffix == "beh" and (task, "events") in chosen:
                del chosen[task, suffix]
        for file, error in self.refused.items():
            is_wanted = not all(sheet.is_left_out for sheet in chosen.get(_bids_kind(file), ()))
            if is_wanted:
                raise error
        contents = Contents([sheet for sheets in chosen.values() for sheet in sheets])
        contents.skipped = [f"*task-{task}*_{end}.tsv" for task, end in by_kind if (task, end) not in chosen]
        people = self.path / "participants.tsv"
        if people in self._entries(self.path):
            contents.people.append(people)
        tasks = [task for (task, _), sheets in chosen.items() if not all(s.is_left_out for s in sheets)]
        if len(tasks) > 1:
            example = rows_option(f"task == {tasks[0]!r}")
            contents.advice = f"The dataset has the tasks {listing(tasks)}. To read only one, give {example}."
        return contents

    def _jatos(self, people: list[Path]) -> Contents:
        """Read an unpacked archive: a folder for each study result, and in it one for each component."""
        contents = Contents()
        without_trials = []
        for person in people:
            components = [entry for entry in self._entries(person) if _JATOS_COMPONENT.fullmatch(entry.name)]
            found = []
            for component in components:
                files = self._fitting(self._data_files(self._files_under(component, _DEPTH)))
                tables = [file for file in files if file.suffix.lower() in TEXT + EXCEL + OTHERS]
                sheets = [sheet for file in tables for sheet in self._sheets_of(file, InputError)]
                found += _trials_among(sheets, self.naming)
                contents.sheets += sheets
            for sheet in found:
                sheet.stem = person.name
                sheet.is_one_person = True
            if not found:
                without_trials.append(person.name)
        kept = [sheet for sheet in contents.sheets if sheet.is_one_person]
        if not kept:
            # The task has more records than a consent form or a questionnaire.
            if contents.sheets and not self.refused:
                return Contents([max(contents.sheets, key=lambda sheet: len(sheet.cells))])
            return self._without_trials(people, [])
        damaged = [
            self._relative(file) for file, error in self.refused.items() if not isinstance(error, NoTable)
        ]
        if without_trials:
            self._warn(
                kept, "ids_without_trials", f"These results hold no trials: {listing(without_trials)}."
            )
        if damaged:
            self._warn(kept, "files_left_out", f"Left out, as they are empty or damaged: {listing(damaged)}.")
        return Contents(kept)


def _padded(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def _shape(file: Path) -> str:
    """Give what the names of `p1.csv` and `P23.txt` have in common."""
    return re.sub(r"\d+", "0", file.stem.casefold())


def _namesake(file: Path) -> Path:
    """Give the same for one table that is saved in two formats."""
    return file.with_suffix("")


def _bids_kind(file: Path) -> tuple[str, str]:
    return bids_fields(file).get("task", ""), "events" if "_events." in file.name else "beh"


def _our_results(folder: Path) -> set[str]:
    """Results may be written beside the data, and must not be read back as trials."""
    try:
        return {MANIFEST, *json.loads((folder / MANIFEST).read_bytes())["files"]}
    except (OSError, ValueError, LookupError, TypeError):
        return set()


def _trials_among(sheets: Sequence[Sheet], naming: Naming) -> list[Sheet]:
    """Give those with choices, and those that go with matrices. Of a table in two formats, give the first."""
    has_matrices = any(naming.matrices(sheet.header) for sheet in sheets)
    kept = []
    namesakes: dict[Path | None, list[Sheet]] = {}
    for sheet in sheets:
        has_choices = sheet.is_left_out or naming.choice in naming.candidates(sheet.header)
        if has_choices or naming.matrices(sheet.header) or (has_matrices and is_index(sheet)):
            others = namesakes.setdefault(_namesake(sheet.path) if sheet.path else None, [])
            if not any(other.path != sheet.path and _content(other) == _content(sheet) for other in others):
                others.append(sheet)
                kept.append(sheet)
    return kept


def _content(sheet: Sheet) -> list[object]:
    columns = zip(sheet.header, sheet.cells.T, strict=True)
    return [(name, list(each(code_of, cells, object))) for name, cells in columns if name]
