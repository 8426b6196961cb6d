"""An output folder in which only our own files are ever replaced, and never by halves."""

import hashlib
import json
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayes_dl.data.text import atomic_path, write_csv
from bayes_dl.errors import InputError, listing

MANIFEST = "bayes-dl.json"
FORMAT = 1


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Folder:
    """The manifest lists the contents that we wrote under each name, and holds a description of the run."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path, self.run = Path(path), dict[str, Any]()
        self._files: dict[str, list[str]] = {}
        if (manifest := self.path / MANIFEST).is_file():
            try:
                stored = json.loads(manifest.read_bytes())
                newer, self._files, self.run = (
                    stored["format"] > FORMAT,
                    dict(stored["files"]),
                    dict(stored["run"]),
                )
            except (OSError, ValueError, LookupError, TypeError):
                raise InputError(
                    f"{manifest} is damaged or not ours. Choose another output folder."
                ) from None
            if newer:
                raise InputError(
                    f"{self.path} was written by a newer bayes_dl. Upgrade, or choose another folder."
                )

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
        """Fail now if the folder cannot be written, or if one of these names holds someone else's file."""
        try:
            if foreign := [name for name in names if self._is_foreign(name)]:
                raise InputError(
                    f"{self.path} holds {listing(foreign)}, "
                    "which bayes-dl did not write or which changed since. "
                    "Nothing was overwritten. Move that away, or choose another output folder."
                )
            self.path.mkdir(parents=True, exist_ok=True)
            self.record()
        except OSError as error:
            raise InputError(f"Cannot write to the output folder {self.path}: {error.strerror}.") from None

    def record(self) -> None:
        with atomic_path(self.path / MANIFEST) as temporary:
            temporary.write_text(
                json.dumps({"format": FORMAT, "run": self.run, "files": self._files}, indent=1)
            )

    def write(self, name: str, writer: Callable[[Path], object]) -> bool:
        """Have `writer` fill a temporary file, then move it into place. False if the name is not ours."""
        if self._is_foreign(name):
            return False
        (self.path / name).parent.mkdir(exist_ok=True)
        with atomic_path(self.path / name) as temporary:
            writer(temporary)
            # Old and new contents are both on record before the move, so a kill leaves ours known.
            old = [_digest(self.path / name)] if (self.path / name).exists() else []
            self._files[name] = [*old, _digest(temporary)]
            self.record()
        return True

    def write_table(self, name: str, table: pd.DataFrame) -> bool:
        return self.write(f"{name}.csv", lambda path: write_csv(table, path))

    def clear(self, names: Iterable[str]) -> None:
        """Remove our files of these names or in these folders, which a new run might not replace."""
        names = tuple(names)
        for name in list(self._files):
            inside = (self.path / name).resolve().is_relative_to(self.path.resolve())
            if inside and name.startswith(names) and not self._is_foreign(name):
                (self.path / name).unlink(missing_ok=True)
        for left in (*self.path.glob(".partial-*"), *self.path.glob("*/.partial-*")):
            left.unlink(missing_ok=True)
