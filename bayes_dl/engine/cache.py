"""Kernels have no cache, but PyTensor has one. A read-only or damaged one should cost only time."""

import atexit
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from pickle import UnpicklingError


def make_pytensor_importable() -> None:
    """PyTensor refuses to be imported if it cannot write to its folder, so it then gets a temporary one."""
    folder, flags = Path.home() / ".pytensor", os.environ.get("PYTENSOR_FLAGS", "")
    places = [folder, *folder.glob("*/")] if folder.exists() else [folder.parent]
    if "pytensor" in sys.modules or "compiledir" in flags or all(os.access(p, os.W_OK) for p in places):
        return
    temporary = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={temporary}".lstrip(",")


def despite_damaged_cache[T](compile_graph: Callable[[], T]) -> T:
    import pytensor

    try:
        return compile_graph()
    except (EOFError, UnpicklingError, PermissionError):
        with pytensor.config.change_flags(numba__cache=False):
            return compile_graph()
