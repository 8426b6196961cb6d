"""Users' text in spreadsheets, file names and terminals, and writes that never leave half a file."""

import hashlib
import re
import secrets
import shlex
import sys
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import pandas as pd
import tenacity

# Text that already has apostrophes before the sign gets one more, so that the escape can be undone.
_FORMULA = re.compile(r"['\s]*[=+\-@]")
# Control characters, line separators, the marks that reorder text, and undecodable bytes in file names.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d", re.IGNORECASE)
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=-]+")

# On Windows, a virus scanner or OneDrive holds a new file for a moment, which shows as a PermissionError.
retry_on_lock = tenacity.retry(
    retry=tenacity.retry_if_exception_type(PermissionError),
    wait=tenacity.wait_exponential(multiplier=0.02),
    stop=tenacity.stop_after_attempt(8),  # 2.5 s in all
    reraise=True,
)


@contextmanager
def atomic_path(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path beside `path`, with the same suffix, that replaces it if the block succeeds."""
    target = Path(path)
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{target.suffix}")
    try:
        yield temporary
        retry_on_lock(Path.replace)(temporary, target)
    finally:
        retry_on_lock(Path.unlink)(temporary, missing_ok=True)


def write_csv(frame: pd.DataFrame, path: str | PathLike[str]) -> None:
    """Write a table atomically, so that a spreadsheet shows its text as text. `read` undoes the escape.

    Text that starts with = + - or @ gets an apostrophe, and a byte-order mark tells Excel that the file is
    UTF-8. The index is written only if it has a name.
    """
    table = frame.reset_index(drop=all(name is None for name in frame.index.names))
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, table.iloc[:, position].astype(object).map(escaped).array)
    with atomic_path(path) as temporary:
        # With CRLF endings, the writer quotes cells that hold either kind of line break.
        table.rename(columns=escaped).to_csv(
            temporary, index=False, encoding="utf-8-sig", lineterminator="\r\n"
        )


def escaped(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def unescaped(cell: str) -> str:
    """Give a cell's text as it was before `write_csv`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def file_name(text: str) -> str:
    """Make one part of a file's name that is safe on every system, and differs for every text.

    Plain lower-case text stays as it is. Anything else ends in `~` and a hash of the exact text, because
    macOS and Windows ignore case: `PU-DEL-TIC` becomes `PU-DEL-TIC~` and 12 digits. There is never a dot,
    so parts joined by dots stay distinct too.
    """
    if _PLAIN_NAME.fullmatch(text) and text == text.lower() and not _WINDOWS_DEVICE.fullmatch(text):
        return text
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", letters).strip("_-")[:40] or "name"
    digest = hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:12]
    return f"{readable}~{digest}"


def shell_word(text: str) -> str:
    """Quote one argument of a command that we suggest, for this system's shells."""
    if sys.platform != "win32":
        return shlex.quote(text)
    if _PLAIN_ON_WINDOWS.fullmatch(text):
        return text
    # cmd and PowerShell share only double quotes. A backslash before the last one would escape it.
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", text.replace('"', '""')) + '"'


def folded(text: str) -> str:
    """Give the same for spellings that differ only in case, Unicode form or a final full stop."""
    return unicodedata.normalize("NFKC", text).casefold().rstrip(".")


def printable(text: object) -> str:
    """Put text on one line, with anything that a terminal would obey written out, as in `\\x1b`."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))
