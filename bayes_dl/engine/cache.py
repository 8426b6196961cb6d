"""How PyTensor compiles our graphs. A fault in its cache, or in a C compiler, should cost only time."""

import atexit
import os
import shlex
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast


def make_pytensor_importable() -> None:
    """Give PyTensor a temporary folder if it cannot write to its own, or it refuses to be imported."""
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "pytensor" in sys.modules or "compiledir" in flags:
        return
    folder = Path.home() / ".pytensor"
    if sys.platform == "win32" and "LOCALAPPDATA" in os.environ:
        folder = Path(os.environ["LOCALAPPDATA"]) / "PyTensor"
    places = [folder, *folder.glob("*/")] if folder.exists() else [folder.parent]
    if all(os.access(place, os.W_OK) for place in places):
        return
    temporary = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    # PyTensor splits its flags as a POSIX shell would, on every platform.
    os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={_quoted(temporary)}".lstrip(",")


def _quoted(path: str) -> str:
    """Quote a path for PyTensor's flags. A shell needs no quotes round a comma, but there it ends a flag."""
    return "','".join(shlex.quote(part) for part in path.split(","))


def without_c_compiler() -> AbstractContextManager[Any]:
    """Keep PyTensor from building its helpers with any C compiler that it finds. Our graphs need none."""
    import pytensor

    return cast(AbstractContextManager[Any], pytensor.config.change_flags(cxx=""))


def compile_with_fallback[T](compile_graph: Callable[[], T]) -> T:
    """Compile a graph, and do so again without the cache on disk if that is damaged or read-only."""
    import pytensor

    with without_c_compiler():
        try:
            return compile_graph()
        except (EOFError, UnpicklingError, PermissionError):
            with pytensor.config.change_flags(numba__cache=False):
                return compile_graph()


def compile_scan[T](compile_by: Callable[[str], T]) -> T:
    """Compile a scan of fixed length by JAX, which takes seconds where numba takes most of a minute.

    Numba is left with it where JAX is not installed, or lacks one of the graph's special functions.
    """
    try:
        return compile_with_fallback(partial(compile_by, "jax"))
    except ImportError:
        reason = 'With JAX it takes seconds: pip install "bayes-dl[jax]".'
    except NotImplementedError:
        reason = "JAX, which is quicker, lacks one of the model's functions."
    warnings.warn(f"The scan is compiled by numba, which can take a minute. {reason}", stacklevel=2)
    return compile_with_fallback(partial(compile_by, "numba"))
