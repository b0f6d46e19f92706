"""Type aliases."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
#: How many columns there are, and the position and number of levels of each categorical one.
type Columns = tuple[int, list[tuple[int, int]]]
