"""The fits in a results folder: which of them can be trusted, and saving new ones."""

from functools import partial

from bayes_dl.errors import InputError
from bayes_dl.inference.mixture.record import MixtureRecord
from bayes_dl.inference.record import FitRecord
from bayes_dl.inference.storage import fingerprint, load_record, save_record
from bayes_dl.study.folder import Folder
from bayes_dl.study.manifest import Entry


class SwappedFit(InputError):
    """A saved fit has been replaced by one of another analysis."""


def saved_fit(folder: Folder, entry: Entry) -> FitRecord | MixtureRecord | None:
    """Load an entry's fit. None if its file is missing, damaged, or left over from an earlier run."""
    try:
        record = load_record(folder.path / entry.file)
    except InputError:
        return None
    # Stored fingerprints come first, since a later version may compute others for the same problem.
    confirmed = folder.run.saved.get(entry.file) == entry.fingerprint
    if confirmed and folder.is_as_written(entry.file):
        return record
    if fingerprint(record.problem) == entry.fingerprint:
        return record
    if confirmed:
        raise SwappedFit(
            f"{folder.path / entry.file} is not the fit that this analysis saved: it is of other data, "
            "another model or other settings, so it cannot be compared with the rest. "
            "Put the right one back, or run `bayes-dl analyze` again."
        )
    return None


def keep_fit(folder: Folder, entry: Entry, record: FitRecord | MixtureRecord | None) -> None:
    """Save a new fit, or with None confirm the one that is there."""
    saved = folder.run.saved
    # A kill in the middle leaves the file unclaimed, and never under the wrong fingerprint.
    saved.pop(entry.file, None)
    confirm = partial(saved.update, {entry.file: entry.fingerprint})
    try:
        if record is None:
            confirm()
        else:
            folder.write(entry.file, partial(save_record, record), then=confirm)
    finally:
        folder.record()
