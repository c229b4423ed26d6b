"""Statistics on plain arrays. Nothing here knows what a suite is."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]
Flags = NDArray[np.bool_]
Interval = tuple[float, float]
