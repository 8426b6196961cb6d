"""Keeping a second run out of a results folder, also on drives that cannot lock a file."""

import errno
from contextlib import suppress
from pathlib import Path

import filelock

from bayes_dl.errors import InputError
from bayes_dl.inference.progress import say

LOCK = ".bayes-dl.lock"
LEASE = ".bayes-dl.lease"
# How flock fails on the shared drives of many clusters.
CANNOT_LOCK = (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS)
# A run renews its lease three times in this span. One that has not is taken to be dead.
LEASE_SECONDS = 30.0


def lock_folder(folder: Path) -> filelock.BaseFileLock:
    """Take the folder for this run. Neither kind of lock outlives a run that is killed."""
    try:
        return _take(folder)
    except filelock.Timeout:
        raise InputError(
            f"Another run of bayes-dl is writing to {folder}. "
            "Wait for it to end, or choose another output folder."
        ) from None


def _take(folder: Path) -> filelock.BaseFileLock:
    # filelock's own fallback covers ENOSYS alone, and keeps the lock of a run killed on another node.
    lock = filelock.FileLock(folder / LOCK, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except OSError as error:
        if error.errno not in CANNOT_LOCK:
            raise
        return _lease(folder)
    return lock


def _lease(folder: Path) -> filelock.BaseFileLock:
    lease = filelock.SoftFileLease(folder / LEASE, lease_duration=LEASE_SECONDS)
    with suppress(filelock.Timeout):
        lease.acquire(timeout=LEASE_SECONDS / 30)
        return lease
    say(f"Waiting up to {LEASE_SECONDS:.0f} seconds to see whether the last run in {folder} has ended.")
    lease.acquire(timeout=LEASE_SECONDS * 1.1)
    return lease
