"""An output folder for one run at a time, in which only our own files are replaced, and never by halves."""

import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Self

import filelock
import pandas as pd

from bayes_dl.data.reading.tables.folders import MANIFEST
from bayes_dl.data.text import atomic_path, retry_on_lock, write_csv
from bayes_dl.errors import InputError, Issue, Severity, listing
from bayes_dl.inference.migrations import upgraded_run
from bayes_dl.inference.netcdf import FORMAT
from bayes_dl.study.lock import lock_folder
from bayes_dl.study.manifest import Run

# What is written beside `comparison.csv` is `comparison.new.csv`, or `comparison.new2.csv` if that is taken.
_BESIDE = re.compile(r"\.new\d*(?=\.\w+$)")
CHANGED = "was changed outside bayes-dl"
IN_USE = "is open in another program or read-only"

type Writer = Callable[[Path], object]


@retry_on_lock
def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Folder:
    """Use it in a `with` block, which keeps other runs out.

    Its manifest lists the contents that we wrote under each name, and describes the run.

    Attributes:
        earlier_run: The run that the manifest described when the folder was opened, if any.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.earlier_run: Run | None = None
        self._run: Run | None = None
        self._files: dict[str, list[str]] = {}
        self._lock: filelock.BaseFileLock | None = None
        # Writes and removals that met a locked file, and are tried again by `retry_pending`.
        self._unwritten: dict[str, tuple[Writer, Callable[[], object] | None]] = {}
        self._unremoved: set[str] = set()
        # By file name, why that file does not hold this run's results.
        self._out_of_date: dict[str, str] = {}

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
        lock = lock_folder(self.path)
        try:
            self._read_manifest()
        except BaseException:
            lock.release()
            raise
        self._lock = lock

    def _read_manifest(self) -> None:
        manifest = self.path / MANIFEST
        if not manifest.is_file():
            return
        try:
            stored = json.loads(retry_on_lock(Path.read_bytes)(manifest))
            newer = stored["format"] > FORMAT
            if not newer:
                self._files = dict(stored["files"])
                self.earlier_run = Run.from_json(upgraded_run(stored["run"])) if stored["run"] else None
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{manifest} is damaged or not ours. Choose another output folder.") from None
        if newer:
            raise InputError(
                f"{self.path} was written by a newer bayes_dl. Upgrade, or choose another folder."
            )

    @property
    def run(self) -> Run:
        """The present run, which is set before any result is written."""
        assert self._run is not None
        return self._run

    @run.setter
    def run(self, run: Run) -> None:
        self._run = run

    @property
    def issues(self) -> list[Issue]:
        """One for each file that does not hold this run's results."""
        return [Issue("file_out_of_date", Severity.SERIOUS, text) for text in self._out_of_date.values()]

    def digest_of(self, name: str) -> str:
        """Give the digest of what a file holds now."""
        return _digest(self.path / name)

    def is_as_written(self, name: str) -> bool:
        """Whether the file holds what we last wrote under its name."""
        return [self.digest_of(name)] == self._files.get(name, [])[-1:]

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
            foreign = [name for name in names if self._is_foreign(name)]
            if foreign:
                raise InputError(
                    f"{self.path} holds {listing(foreign)}, "
                    "which bayes-dl did not write or which changed since. "
                    "Nothing was overwritten. Move that away, or choose another output folder."
                )
            self._write_manifest()

    def _write_manifest(self) -> None:
        run = self._run or self.earlier_run
        manifest = {"format": FORMAT, "run": asdict(run) if run else {}, "files": self._files}
        with atomic_path(self.path / MANIFEST) as temporary:
            temporary.write_text(json.dumps(manifest, indent=1))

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

        If the file is locked, that waits for `retry_pending`. `then` is called once it is under its own name.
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

    def retry_pending(self) -> None:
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
                self._out_of_date[name] = f"{name} is left from an earlier run, because it {IN_USE}."
        self._unremoved.clear()
        with self._explaining(MANIFEST):
            self._write_manifest()

    def _place(self, name: str, writer: Writer, then: Callable[[], object] | None) -> None:
        if self._is_foreign(name):
            self._place_beside(name, writer, CHANGED)
            return
        self._replace(name, writer)
        self._out_of_date.pop(name, None)
        if then is not None:
            then()

    def _place_beside(self, name: str, writer: Writer, reason: str) -> None:
        path = PurePosixPath(name)
        marks = itertools.chain([""], itertools.count(2))
        others = (str(path.with_suffix(f".new{mark}{path.suffix}")) for mark in marks)
        other = next(n for n in others if not self._is_foreign(n) and n not in self._unremoved)
        self._replace(other, writer)
        self._out_of_date[name] = (
            f"{name} {reason}, so it is left as it is. This run's results are in {other}."
        )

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
                retry_on_lock(Path.unlink)(self.path / name, missing_ok=True)
                del self._files[name]
        except PermissionError:
            return False
        return True
