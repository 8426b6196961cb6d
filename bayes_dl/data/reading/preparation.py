"""The one step of preparation: fields of the file's name, missing codes, rows to keep and derived columns.

It comes before roles are assigned, so all that follows sees an ordinary table with a row for each trial.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from bayes_dl.data.expressions import Columns, Expression, UnknownColumn, Values
from bayes_dl.data.findings import Finding, note
from bayes_dl.data.reading.cells import code_of, each, is_blank, readings, unclear_number
from bayes_dl.data.reading.file_names import Pattern, bids_fields
from bayes_dl.data.reading.naming import Naming, columns_called, key
from bayes_dl.data.reading.sheet import NoTable, Sheet
from bayes_dl.errors import InputError, Severity, count, listing, unknown

# What follows the name of a file's own column, once a new one has taken its place.
IN_FILE = "_in_file"
# Files of one participant and task that differ in one of these fields are joined, in its order.
_SEGMENT_FIELDS = ("run", "block")


class Preparation:
    """What the user asks to be done to each table.

    Attributes:
        naming: The user's, with the roles that new columns take.
        missing_in: By role, the codes that mark a missed trial in its column alone.
    """

    def __init__(
        self,
        naming: Naming,
        *,
        rows: str | None = None,
        derive: Mapping[str, str] | None = None,
        pattern: str | None = None,
        missing: Mapping[str, frozenset[object]] | None = None,
    ) -> None:
        if not isinstance(derive, Mapping | None):
            raise InputError("derive (--derive) maps names to expressions, as in {'press': 'rt > 0'}.")
        self._own_naming = naming
        self.rows = None if rows is None else Expression(rows, "rows (--rows)")
        self.derived = {
            self._name(name): Expression(text, f"derive (--derive) of {name}")
            for name, text in (derive or {}).items()
        }
        self.pattern = None if pattern is None else Pattern(pattern)
        self._missing = dict(missing or {})
        self.missing_in: dict[str, frozenset[object]] = {}
        for name in list(self._missing):
            role = naming.role_called(name)
            if role in naming.events:
                self.missing_in[role] = self._missing.pop(name)
        self._found_missing: set[str] = set()
        self._rows_seen = 0
        self._rows_kept = 0
        self._ids_seen: dict[str, bool] = {}
        self._was_named = False

        fields = [self._name(name) for name in self.pattern.fields] if self.pattern else []
        taken = {name: name for name in (*fields, *self.derived) if name in naming.roles}
        for role in taken.keys() & naming.given.keys():
            self._check_both_count(role)
        mentioned = {key(name) for expression in self._expressions for name in expression.names}
        self.naming = replace(naming, given={**naming.given, **taken}, mentioned=frozenset(mentioned))

    def _name(self, name: object) -> str:
        text = str(name).strip()
        if not text:
            raise InputError("In derive (--derive), give each new column a name.")
        return self._own_naming.role_called(text) or text

    @property
    def _expressions(self) -> list[Expression]:
        return [*filter(None, [self.rows]), *self.derived.values()]

    def _check_both_count(self, role: str) -> None:
        """A role may be named in `columns` and be derived only if it is derived from that column."""
        column = self._own_naming.given[role]
        read = {key(name) for name in self.derived[role].names} if role in self.derived else set()
        if column is None or (key(column) != key(role) and not read & {key(role), key(column)}):
            option = "derive (--derive)" if role in self.derived else "pattern (--pattern)"
            raise InputError(f"Both columns (--columns) and {option} give the {role}. Leave one of them out.")

    def add_fields(self, sheet: Sheet, *, in_bids_dataset: bool = False) -> None:
        """Add the columns that stand in the name of a sheet's file.

        A BIDS name gives only what the file lacks, unless the file was found in a BIDS dataset.
        """
        if sheet.path is None:
            return
        asked = self.pattern.fields_of(sheet.path) if self.pattern else {}
        asked = {self._name(name): value for name, value in asked.items()}
        self._was_named = True
        fields = {}
        for name, value in bids_fields(sheet.path).items():
            own = self._own_columns(sheet, name)
            gives_way = own and not (in_bids_dataset and name == "participant")
            if name not in self.naming.given and not gives_way:
                fields[name] = value
        if fields:
            sheet.note(f"The BIDS name of each file gives its {listing(fields)}.")
        for name, value in (fields | asked).items():
            for i in self._own_columns(sheet, name):
                values = [text for text in dict.fromkeys(sheet.cells[:, i]) if not is_blank(text)]
                if len(values) > 1:
                    raise InputError(
                        f"By its name, {sheet.name} is of the {name} {value!r}, but its column "
                        f"{sheet.header[i]!r} holds {listing(values)}. Use either the name or the column."
                    )
                sheet.header[i] += IN_FILE
            sheet.add_column(name, value)
        places = [(bids_fields(sheet.path) | asked).get(name, "") for name in _SEGMENT_FIELDS]
        sheet.segment = next((int(place) for place in places if place.isdecimal()), None)

    def _own_columns(self, sheet: Sheet, name: str) -> list[int]:
        if name in self._own_naming.roles:
            return self._own_naming.candidates(sheet.header).get(name, [])
        return columns_called(name, sheet.header)

    def apply(self, sheet: Sheet) -> None:
        """Empty the cells that have a missing code, keep the rows, and add the derived columns."""
        sheet.is_prepared = True
        self.blank_missing(sheet)
        if self.rows and len(sheet.cells):
            self._keep_rows(sheet, self.rows)
        if sheet.is_left_out:
            return
        table = _Table(sheet, self._own_naming, self.derived)
        new = {name: table.derived(name) for name in self.derived}
        for name, values in new.items():
            for i in columns_called(name, sheet.header):
                sheet.header[i] += IN_FILE
            cells = values.as_texts()
            sheet.exact.update(text for text in set(cells[values.texts == ""]) if "." in text)
            sheet.add_column(name, cells)

    def blank_missing(self, sheet: Sheet, *, has_trials: bool = True) -> None:
        """A code in the column of an event marks a missed trial. In any other, it marks an empty cell."""
        roles = {}
        if has_trials:
            roles = {i: role for role, found in self.naming.candidates(sheet.header).items() for i in found}
        for name, codes in self._missing.items():
            for i in columns_called(name, sheet.header):
                self._found_missing.add(name)
                if roles.get(i) in self.naming.events:
                    self.missing_in[roles[i]] = codes | self.missing_in.get(roles[i], frozenset())
                else:
                    is_missing = {text: code_of(text) in codes for text in set(sheet.cells[:, i])}
                    sheet.cells[each(is_missing.__getitem__, sheet.cells[:, i], bool), i] = ""

    def _keep_rows(self, sheet: Sheet, condition: Expression) -> None:
        kept = condition.holds(_Table(sheet, self._own_naming, self.derived).columns(condition))
        self._rows_seen += len(kept)
        self._rows_kept += int(kept.sum())
        for i in self.naming.candidates(sheet.header).get("participant", [])[:1]:
            self._ids_seen = dict.fromkeys(sheet.cells[:, i], False) | self._ids_seen
            self._ids_seen |= dict.fromkeys(sheet.cells[kept, i], True)
        sheet.keep(kept)
        sheet.is_left_out = not kept.any()

    def check_effect(self) -> None:
        """Once every table is prepared, refuse what has done nothing, or has left nothing."""
        if self.pattern and not self._was_named:
            raise InputError("pattern (--pattern) is for the names of files, and a DataFrame has none.")
        if self.rows and self._rows_seen and not self._rows_kept:
            absent = "".join(f" No cell is {text!r}." for text in self.rows.never_found)
            raise self.rows.error(f"It holds for no row.{absent}")

    def findings(self, header: list[str]) -> list[Finding]:
        """Say what was done. `header` is that of a table of trials, for a message."""
        for name in self._missing.keys() - self._found_missing:
            raise unknown("column in missing (--missing),", name, filter(None, header))
        found = []
        if self.pattern and self.pattern.fields:
            found.append(note(f"The names of the files are read as {self.pattern.text}."))
        if self.rows:
            text = f"Kept the {self._rows_kept:,} of {self._rows_seen:,} rows where {self.rows.text}."
            found.append(note(text, "rows_kept"))
            lost = [name for name, has_rows in self._ids_seen.items() if name and not has_rows]
            if lost:
                found.append(note(f"That leaves out {count(len(lost), 'id')}: {listing(lost, 100)}."))
        found += [note(f"Derived {name} = {expression.text}.") for name, expression in self.derived.items()]
        for expression in self._expressions:
            for text in expression.never_found:
                problem = f"No cell is {text!r}. Check its spelling and its capitals."
                found.append(Finding("text_not_found", Severity.WARNING, str(expression.error(problem))))
        return found


class _Table:
    """A sheet as expressions see it.

    A name is that of the file's own column, or else of an earlier derived one, or else a role. Failing all,
    `row` is the number of the row, from 1.
    """

    def __init__(self, sheet: Sheet, naming: Naming, expressions: Mapping[str, Expression]) -> None:
        self.sheet = sheet
        self.naming = naming
        self.expressions = expressions
        self._derived: dict[str, Values] = {}

    def derived(self, name: str) -> Values:
        if name not in self._derived:
            expression = self.expressions[name]
            self._derived[name] = expression.values(self.columns(expression))
        return self._derived[name]

    def columns(self, expression: Expression) -> Columns:
        earlier = []
        for name, other in self.expressions.items():
            if other is expression:
                break
            earlier.append(name)

        @cache
        def get(name: str) -> Values:
            try:
                return self._get(name, earlier, expression.texts)
            except UnknownColumn as error:
                # In a folder, a table that lacks the column may just be something else than trials.
                raise NoTable(f"{self.sheet.name}: {expression.error(str(error))}") from None

        return Columns(len(self.sheet.cells), get, self.sheet.place)

    def _get(self, name: str, earlier: list[str], words: frozenset[str]) -> Values:
        header = self.sheet.header
        found = columns_called(name, header)
        derived = columns_called(name, earlier)
        if derived and not found:
            return self.derived(earlier[derived[0]])
        found = found or self.naming.candidates(header).get(name, [])
        if len(found) > 1:
            raise InputError(f"{self.sheet.name}: {name!r} could be {listing(header[i] for i in found)}.")
        if found:
            return self._values(found[0], words)
        if name == "row":
            return Values.of_numbers(np.arange(1, len(self.sheet.cells) + 1))
        error = unknown("column", name, [*filter(None, header), *earlier])
        raise UnknownColumn(f"{error} Text needs 'quotes'.")

    def _values(self, column: int, words: frozenset[str]) -> Values:
        """Parse a column. "None" and "NA" are empty cells, unless they are among the `words` looked for."""
        cells = self.sheet.cells[:, column]
        codes, texts = pd.factorize(cells)
        is_empty = np.array([is_blank(text) and text not in words for text in texts], dtype=bool)
        reading, *rivals = readings(self.sheet, texts[~is_empty])
        if rivals:
            text = next(text for text in reading if reading[text] != rivals[0][text])
            raise unclear_number(self.sheet.place(int((cells == text).argmax()), column), text)
        numbers = np.array([reading.get(text) for text in texts], dtype=float)
        values = Values.of_texts(np.where(is_empty, "", texts), numbers)
        return Values(values.numbers[codes], values.texts[codes])
