"""What was worked out from each saved fit, kept so that a later run or report need not do it again.

This only saves time. A result is found by a digest of all that it came from, the package's code included, so
it cannot be out of date. One that is missing or damaged is worked out again.
"""

import gzip
import hashlib
import json
import zlib
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import bayes_dl
from bayes_dl.data.text import atomic_path
from bayes_dl.errors import Issue, Severity
from bayes_dl.evaluation.criteria.criterion import Score
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.estimates.effects import Effect, Kind
from bayes_dl.evaluation.estimates.robustness import Answer, Question, Summary
from bayes_dl.evaluation.table_spec import Evaluation
from bayes_dl.inference.record import Problem
from bayes_dl.inference.storage import trials_fingerprint
from bayes_dl.stats.estimate import Estimate
from bayes_dl.study.folder import Folder
from bayes_dl.study.jobs import Job, JobResult
from bayes_dl.study.manifest import Entry
from bayes_dl.study.typed_json import TypedJson

FOLDER = ".bayes-dl-cache"
_JSON = TypedJson(
    JobResult, Evaluation, Scores, Score, Estimate, Issue, Severity, Question, Answer, Summary, Effect, Kind
)


@cache
def _code_digest() -> str:
    """The version would not do, since it stays the same while someone works on the package."""
    digest = hashlib.sha256()
    for path in sorted(Path(bayes_dl.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _path(folder: Folder, entry: Entry, job: Job) -> Path | None:
    """Name the file of a job's result, or give None if the result is not to be kept."""
    if not isinstance(job.problem, Problem) or folder.run.saved.get(entry.file) != entry.fingerprint:
        return None
    # A user's own paradigm has code too, whose changes cannot be seen from here.
    paradigms = [trials.paradigm for trials in (job.problem.trials, *job.targets)]
    if not all(type(paradigm).__module__.startswith("bayes_dl.") for paradigm in paradigms):
        return None
    fit = [entry.fingerprint, folder.digest_of(entry.file)]
    asked = [job.label, job.thorough, job.covariates, [trials_fingerprint(t) for t in job.targets]]
    name = hashlib.sha256(json.dumps([_code_digest(), fit, asked]).encode()).hexdigest()
    return folder.path / FOLDER / f"{name}.json.gz"


class Evaluated:
    """The kept results of a folder's jobs."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._in_use: set[Path] = set()

    def recall(self, entry: Entry, job: Job) -> JobResult | None:
        """Return what the job gave before, from the fit that is now in the folder."""
        try:
            path = _path(self._folder, entry, job)
            if path is None:
                return None
            result: JobResult = _JSON.unpacked(json.loads(gzip.decompress(path.read_bytes())))
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
            return None
        assert result.scores and isinstance(job.problem, Problem)
        self._in_use.add(path)
        return replace(result, scores=replace(result.scores, problem=job.problem))

    def keep(self, entry: Entry, job: Job, result: JobResult) -> None:
        """Keep the result of a job whose fit is saved. A failure is not kept, so that it is tried again."""
        # A covariate can bring a type into the tables that JSON cannot hold, such as a date.
        with suppress(OSError, TypeError):
            path = _path(self._folder, entry, job)
            if path is None or result.scores is None:
                return
            bare = replace(result, record=None, scores=replace(result.scores, problem=None))  # type: ignore[arg-type]
            path.parent.mkdir(exist_ok=True)
            with atomic_path(path) as temporary:
                temporary.write_bytes(gzip.compress(json.dumps(_JSON.packed(bare)).encode(), compresslevel=1))
            self._in_use.add(path)

    def discard_the_rest(self) -> None:
        """Remove the results that this run has not used. They may be of people who have left the study."""
        for path in set((self._folder.path / FOLDER).glob("*.gz")) - self._in_use:
            with suppress(OSError):
                path.unlink()
