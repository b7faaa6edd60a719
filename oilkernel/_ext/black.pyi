"""Black's formula and its inverse, with full relative accuracy in the far wings and at small variances."""

from oilkernel.core.validation import FloatArray

def compute_normalized_prices(log_strike: FloatArray, sd: FloatArray, out: FloatArray) -> None:
    """Compute out-of-the-money prices divided by their upper bounds."""

def invert_normalized_prices(log_strike: FloatArray, price: FloatArray, out: FloatArray) -> None:
    """Compute the total standard deviations at which `compute_normalized_prices` gives `price`."""
