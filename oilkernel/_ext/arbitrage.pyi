"""Detection of static arbitrages that are executable at the bid and ask."""

import numpy as np
from numpy.typing import NDArray

from oilkernel.core.validation import FloatArray, IntArray

def find_violations(
    strike: FloatArray,
    maturity: FloatArray,
    bid: FloatArray,
    ask: FloatArray,
    is_active: NDArray[np.uint8],
    maturities: FloatArray,
    hull: IntArray,
    out: IntArray,
) -> int:
    """Write the quote indices (sold, bought, bought) of each arbitrage to `out`, and return the row count."""
