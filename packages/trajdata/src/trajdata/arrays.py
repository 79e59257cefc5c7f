"""Names for the array types that the package passes around."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
# An object array of ``str``: a fixed-width dtype would pad every id to the longest.
Texts: TypeAlias = NDArray[np.object_]
