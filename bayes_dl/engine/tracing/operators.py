"""While an author's method runs, Python's operators on PyTensor variables mean what they seem to, or refuse.

PyTensor's own `==` asks whether two variables are one object, so `2 * (x == 0)` would silently be 0. A dict
looks a variable up in the same way, and `x[i].set(new)` on a line of its own silently does nothing. A
subclass could not mend these, because the first `pt.exp` would return a plain variable again. So this module,
and no other, patches PyTensor's classes. It does so under a lock and undoes it, and other threads and the
libraries themselves see no change.
"""

import dis
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType
from typing import Any

import pytensor.tensor as pt
from pytensor.tensor.subtensor import AdvancedIncSubtensor, IncSubtensor
from pytensor.tensor.variable import TensorVariable

from bayes_dl.errors import InputError

# These treat variables as objects, and must go on doing so.
_LIBRARIES = ("pytensor.", "pymc.", "bayes_dl.engine.")
_LOCK = threading.RLock()


def _is_library(frame: FrameType) -> bool:
    return f"{frame.f_globals.get('__name__', '')}.".startswith(_LIBRARIES)


def _is_authors(frame: FrameType) -> bool:
    """A stricter test than `_is_library`, for what the libraries also do by way of NumPy or Python's own."""
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return not (_is_library(frame) or package == "numpy" or package in sys.stdlib_module_names)


def _drops_the_result(frame: FrameType) -> bool:
    """Return whether the call that this frame is making is a statement of its own."""
    later = (step for step in dis.get_instructions(frame.f_code) if step.offset > frame.f_lasti)
    return next(later).opname == "POP_TOP"


@contextmanager
def natural_operators(aliases: dict[Any, Any]) -> Iterator[None]:
    """Patch the operators for this thread. `aliases` receives each whole number that stands for a float."""
    thread = threading.get_ident()

    def in_this_thread() -> bool:
        return threading.get_ident() == thread

    def comparing(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def compare(variable: Any, other: Any) -> Any:
            if not in_this_thread() or _is_library(sys._getframe(1)) or other is None:
                return NotImplemented
            if isinstance(other, str):
                raise InputError(f"A value is compared with {other!r}, but a model sees labels as 0, 1, ....")
            return operation(variable, other)

        return compare

    def hashing(original: Callable[[Any], int]) -> Callable[[Any], int]:
        def hash_of(variable: Any) -> int:
            if in_this_thread() and _is_authors(sys._getframe(1)):
                raise InputError(
                    "It looks a value of the trial up in a dict or set, which would never find it. Index an "
                    "array instead, as in pt.stack([a, b])[choice], or use pt.switch(choice == 0, a, b)."
                )
            return original(variable)

        return hash_of

    def as_index(index: Any) -> Any:
        if isinstance(index, list) and any(isinstance(item, TensorVariable) for item in index):
            index = pt.stack(index)
        if not (isinstance(index, TensorVariable) and index.dtype.startswith("float")):
            return index
        # This is not a cast, which would round a wrong index into range.
        alias = index.type.clone(dtype="int64")()
        aliases[alias] = index
        return alias

    def indexing(original: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def subscript(variable: Any, key: Any) -> Any:
            if in_this_thread():
                key = tuple(map(as_index, key)) if isinstance(key, tuple) else as_index(key)
            return original(variable, key)

        return subscript

    def setting(original: Callable[..., Any]) -> Callable[..., Any]:
        def make_node(*arguments: Any) -> Any:
            if in_this_thread():
                _refuse_dropped_result(sys._getframe(1))
            return original(*arguments)

        return make_node

    with _LOCK:
        patches = {
            (TensorVariable, "__eq__"): comparing(pt.eq),
            (TensorVariable, "__ne__"): comparing(pt.neq),
            (TensorVariable, "__hash__"): hashing(TensorVariable.__hash__),
            (TensorVariable, "__getitem__"): indexing(TensorVariable.__getitem__),
            (IncSubtensor, "make_node"): setting(IncSubtensor.make_node),
            (AdvancedIncSubtensor, "make_node"): setting(AdvancedIncSubtensor.make_node),
        }
        with _patched(patches):
            yield


def _refuse_dropped_result(frame: FrameType | None) -> None:
    while frame is not None and not _is_authors(frame):
        frame = frame.f_back
    if frame is not None and _drops_the_result(frame):
        raise InputError(
            f"Line {frame.f_lineno} changes nothing: set and inc return a new array, and leave the old one "
            "as it is. Keep the result, as in value = value[i].set(new)."
        )


@contextmanager
def _patched(patches: Mapping[tuple[Any, str], Any]) -> Iterator[None]:
    earlier = {(owner, name): vars(owner).get(name) for owner, name in patches}
    for (owner, name), method in patches.items():
        setattr(owner, name, method)
    try:
        yield
    finally:
        for (owner, name), method in earlier.items():
            if method is None:
                delattr(owner, name)
            else:
                setattr(owner, name, method)
