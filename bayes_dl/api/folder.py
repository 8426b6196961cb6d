"""An output folder for one run at a time, in which only our own files are replaced, and never by halves."""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any, Self

import filelock
import pandas as pd

from bayes_dl.data.reading.step1_tables.sources import MANIFEST
from bayes_dl.data.text import atomic_path, despite_brief_locks, write_csv
from bayes_dl.errors import InputError, listing

FORMAT = 2
LOCK = ".bayes-dl.lock"
# What is written beside `comparison.csv` is `comparison.new.csv`, or `comparison.new2.csv` if that is taken.
_BESIDE = re.compile(r"\.new\d*(?=\.\w+$)")
CHANGED, IN_USE = "was changed outside bayes-dl", "is open in another program or read-only"

type Writer = Callable[[Path], object]


@despite_brief_locks
def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Folder:
    """Use it in a `with` block, which keeps other runs out. The system frees the lock if this one is killed.

    The manifest lists the contents that we wrote under each name, and holds `run`, a description of the run.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path, self.run = Path(path), dict[str, Any]()
        self._files: dict[str, list[str]] = {}
        self._lock: filelock.BaseFileLock | None = None
        # Writes and removals that met a locked file, and are tried again by `settle`.
        self._unwritten: dict[str, tuple[Writer, Callable[[], object] | None]] = {}
        self._unremoved: set[str] = set()
        self._warnings: dict[str, str] = {}

    def __enter__(self) -> Self:
        # A new folder waits for `claim`, so that bad input leaves nothing behind.
        with self._refusing_unwritable():
            if (self.path / MANIFEST).is_file():
                self._take()
        return self

    def __exit__(self, *error: object) -> None:
        if self._lock is not None:
            self._lock.release()
            self._lock = None

    @contextmanager
    def _refusing_unwritable(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write to the output folder {self.path}: {error.strerror}.") from None

    def _take(self) -> None:
        """Lock the folder, and only then read its manifest."""
        lock = filelock.FileLock(self.path / LOCK)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"Another run of bayes-dl is writing to {self.path}. "
                "Wait for it to end, or choose another output folder."
            ) from None
        try:
            self._read_manifest()
        except BaseException:
            lock.release()
            raise
        self._lock = lock

    def _read_manifest(self) -> None:
        if not (manifest := self.path / MANIFEST).is_file():
            return
        try:
            stored = json.loads(despite_brief_locks(Path.read_bytes)(manifest))
            newer, self._files, self.run = (
                stored["format"] > FORMAT,
                dict(stored["files"]),
                dict(stored["run"]),
            )
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{manifest} is damaged or not ours. Choose another output folder.") from None
        if newer:
            raise InputError(
                f"{self.path} was written by a newer bayes_dl. Upgrade, or choose another folder."
            )

    @property
    def warnings(self) -> list[str]:
        """One for each file that does not hold this run's results."""
        return list(self._warnings.values())

    def is_as_written(self, name: str) -> bool:
        """Whether the file holds what we last wrote under its name."""
        return [_digest(self.path / name)] == self._files.get(name, [])[-1:]

    def _is_foreign(self, name: str) -> bool:
        path = self.path / name
        if not path.exists():
            return path.is_symlink()
        # A saved fit of ours that no longer matches is damaged, since nobody edits those by hand.
        return not (
            path.is_file()
            and name in self._files
            and (path.suffix == ".nc" or _digest(path) in self._files[name])
        )

    def claim(self, names: Iterable[str]) -> None:
        """Fail now if the folder is in use or cannot be written, or one of these is someone else's file."""
        with self._refusing_unwritable():
            if self._lock is None:
                self.path.mkdir(parents=True, exist_ok=True)
                self._take()
            if foreign := [name for name in names if self._is_foreign(name)]:
                raise InputError(
                    f"{self.path} holds {listing(foreign)}, "
                    "which bayes-dl did not write or which changed since. "
                    "Nothing was overwritten. Move that away, or choose another output folder."
                )
            self._write_manifest()

    def _write_manifest(self) -> None:
        with atomic_path(self.path / MANIFEST) as temporary:
            temporary.write_text(
                json.dumps({"format": FORMAT, "run": self.run, "files": self._files}, indent=1)
            )

    def record(self) -> None:
        """Store `run`. If the manifest is locked just now, the next write stores it."""
        with self._explaining(MANIFEST), suppress(PermissionError):
            self._write_manifest()

    @contextmanager
    def _explaining(self, name: str) -> Iterator[None]:
        """A full disk or a lost drive ends the run, since nothing more could be kept."""
        try:
            yield
        except OSError as error:
            raise OSError(
                error.errno,
                f"Cannot write {self.path / name}: {error.strerror}. "
                "The fits that were saved are kept, and the same command carries on from them.",
            ) from None

    def write(self, name: str, writer: Writer, then: Callable[[], object] | None = None) -> None:
        """Have `writer` fill a temporary file and move it into place, or beside a file that is not ours.

        If the file is locked, that waits for `settle`. `then` is called once it is under its own name.
        """
        self._unwritten.pop(name, None)
        self._unremoved.discard(name)
        with self._explaining(name):
            try:
                self._place(name, writer, then)
            except PermissionError:
                self._unwritten[name] = writer, then

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        self.write(f"{name}.csv", lambda path: write_csv(table, path))

    def settle(self) -> None:
        """Try once more whatever met a locked file. What still fails gets a warning."""
        while self._unwritten:
            name, (writer, then) = self._unwritten.popitem()
            with self._explaining(name):
                try:
                    self._place(name, writer, then)
                except PermissionError:
                    self._place_beside(name, writer, IN_USE)
        for name in sorted(self._unremoved):
            if not self._remove(name):
                self._warnings[name] = f"{name} is left from an earlier run, because it {IN_USE}."
        self._unremoved.clear()
        with self._explaining(MANIFEST):
            self._write_manifest()

    def _place(self, name: str, writer: Writer, then: Callable[[], object] | None) -> None:
        if self._is_foreign(name):
            self._place_beside(name, writer, CHANGED)
            return
        self._replace(name, writer)
        self._warnings.pop(name, None)
        if then is not None:
            then()

    def _place_beside(self, name: str, writer: Writer, reason: str) -> None:
        path = PurePosixPath(name)
        marks = itertools.chain([""], itertools.count(2))
        others = (str(path.with_suffix(f".new{mark}{path.suffix}")) for mark in marks)
        other = next(n for n in others if not self._is_foreign(n) and n not in self._unremoved)
        self._replace(other, writer)
        self._warnings[name] = f"{name} {reason}, so it is left as it is. This run's results are in {other}."

    def _replace(self, name: str, writer: Writer) -> None:
        path = self.path / name
        path.parent.mkdir(exist_ok=True)
        with atomic_path(path) as temporary:
            writer(temporary)
            # Old and new contents are both on record before the move, so a kill leaves ours known.
            self._files[name] = [_digest(file) for file in (path, temporary) if file.exists()]
            self._write_manifest()

    def clear(self, names: Iterable[str]) -> None:
        """Remove our files of these names or in these folders, which a new run might not replace."""
        names = tuple(names)
        for name in list(self._files):
            inside = (self.path / name).resolve().is_relative_to(self.path.resolve())
            if inside and _BESIDE.sub("", name).startswith(names) and not self._remove(name):
                self._unremoved.add(name)
        for left in (*self.path.glob(".partial-*"), *self.path.glob("*/.partial-*")):
            with suppress(PermissionError):
                left.unlink(missing_ok=True)

    def _remove(self, name: str) -> bool:
        """False if the file is locked. One that the user has changed is theirs, and stays."""
        try:
            if not self._is_foreign(name):
                despite_brief_locks(Path.unlink)(self.path / name, missing_ok=True)
                del self._files[name]
        except PermissionError:
            return False
        return True
