"""How PyTensor compiles our graphs. A fault in its cache, or in a C compiler, should cost only time."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, cast


def make_pytensor_importable() -> None:
    """PyTensor refuses to be imported if it cannot write to its folder, so it then gets a temporary one."""
    folder, flags = Path.home() / ".pytensor", os.environ.get("PYTENSOR_FLAGS", "")
    if sys.platform == "win32" and "LOCALAPPDATA" in os.environ:
        folder = Path(os.environ["LOCALAPPDATA"]) / "PyTensor"
    places = [folder, *folder.glob("*/")] if folder.exists() else [folder.parent]
    if "pytensor" in sys.modules or "compiledir" in flags or all(os.access(p, os.W_OK) for p in places):
        return
    temporary = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={temporary}".lstrip(",")


def without_c_compiler() -> AbstractContextManager[Any]:
    """Our graphs need none, but PyTensor would build its helpers with any C compiler that it finds."""
    import pytensor

    return cast(AbstractContextManager[Any], pytensor.config.change_flags(cxx=""))


def compile_with_fallback[T](compile_graph: Callable[[], T]) -> T:
    import pytensor

    with without_c_compiler():
        try:
            return compile_graph()
        except (EOFError, UnpicklingError, PermissionError):
            with pytensor.config.change_flags(numba__cache=False):
                return compile_graph()


despite_damaged_cache = compile_with_fallback  # BRIDGE


def compile_scan[T](compile_by: Callable[[str], T]) -> T:
    """Compile a scan of fixed length by JAX, which takes seconds where numba takes most of a minute.

    Numba is left with it where JAX has no wheel, or lacks one of the graph's special functions.
    """
    with suppress(ImportError, NotImplementedError):
        return compile_with_fallback(partial(compile_by, "jax"))
    return compile_with_fallback(partial(compile_by, "numba"))
