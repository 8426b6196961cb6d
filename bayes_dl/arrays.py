"""Array types that every stage shares."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
