"""What was worked out from each saved fit, kept so that a later run or report need not do it again.

This only saves time. A result is found by a digest of what it came from: the fit, the trials that it
predicts, the options, and the package's code and libraries. A missing or damaged one is worked out again.
"""

import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bayes_dl._source import source_digest
from bayes_dl.data.text import atomic_path
from bayes_dl.errors import Issue, Severity
from bayes_dl.evaluation.criteria.criterion import Score
from bayes_dl.evaluation.criteria.scores import Scores
from bayes_dl.evaluation.estimates.effects import Effect, Kind
from bayes_dl.evaluation.estimates.robustness import Answer, Question, Summary
from bayes_dl.evaluation.table_spec import Evaluation
from bayes_dl.inference.fitting import versions
from bayes_dl.inference.record import Problem
from bayes_dl.inference.storage import trials_fingerprint
from bayes_dl.stats.estimate import Estimate
from bayes_dl.study.folder import Folder
from bayes_dl.study.jobs import Job, JobResult
from bayes_dl.study.manifest import Entry
from bayes_dl.study.typed_json import TypedJson

FOLDER = ".bayes-dl-cache"
_OUR_NAME = re.compile(r"[0-9a-f]{64}\.json\.gz")
_JSON = TypedJson(
    JobResult, Evaluation, Scores, Score, Estimate, Issue, Severity, Question, Answer, Summary, Effect, Kind
)


def _path(folder: Folder, entry: Entry, job: Job, code: str | None) -> Path | None:
    """Name the file of a job's result, or give None if the result is not to be kept."""
    is_saved = folder.run.saved.get(entry.file) == entry.fingerprint
    if code is None or not is_saved or not isinstance(job.problem, Problem):
        return None
    # A user's own paradigm has code too, whose changes cannot be seen from here.
    paradigms = [trials.paradigm for trials in (job.problem.trials, *job.targets)]
    if not all(type(paradigm).__module__.startswith("bayes_dl.") for paradigm in paradigms):
        return None
    fit = [entry.fingerprint, folder.digest_of(entry.file)]
    asked = [job.label, job.thorough, job.covariates, [trials_fingerprint(target) for target in job.targets]]
    name = hashlib.sha256(json.dumps([code, versions(), fit, asked]).encode()).hexdigest()
    return folder.path / FOLDER / f"{name}.json.gz"


def recall(folder: Folder, jobs: Mapping[Entry, Job]) -> dict[Entry, JobResult]:
    """Return what these jobs gave before, from the fits that are now in the folder.

    All other kept results are removed, since they may be of people who have left the study.
    """
    code = source_digest()
    unused = {path for path in (folder.path / FOLDER).glob("*") if _OUR_NAME.fullmatch(path.name)}
    results = {}
    for entry, job in jobs.items():
        with suppress(OSError, EOFError, zlib.error, ValueError, LookupError, TypeError):
            path = _path(folder, entry, job, code)
            if path is not None:
                result = _JSON.unpacked(json.loads(gzip.decompress(path.read_bytes())))
                results[entry] = replace(result, scores=replace(result.scores, problem=job.problem))
                unused.discard(path)
    for path in unused:
        with suppress(OSError):
            path.unlink()
    return results


def keep(folder: Folder, entry: Entry, job: Job, result: JobResult) -> None:
    """Keep the result of a job whose fit is saved. A failure is not kept, so that it is tried again."""
    # A covariate can bring a type into the tables that JSON cannot hold, such as a date.
    with suppress(OSError, TypeError):
        path = _path(folder, entry, job, source_digest())
        if path is None or result.scores is None:
            return
        bare = replace(result, record=None, scores=replace(result.scores, problem=None))  # type: ignore[arg-type]
        path.parent.mkdir(exist_ok=True)
        with atomic_path(path) as temporary:
            temporary.write_bytes(gzip.compress(json.dumps(_JSON.packed(bare)).encode(), compresslevel=1))
