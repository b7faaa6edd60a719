"""European option values under Heston-Kou, from Lewis's integral along Re s = 1/2."""

from oilkernel.core.validation import FloatArray, IntArray

def integrate_time_values(
    *,
    parameters: FloatArray,
    maturity: FloatArray,
    offsets: IntArray,
    log_strike: FloatArray,
    tolerance: float,
    out: FloatArray,
) -> None:
    """Compute out-of-the-money prices divided by the discounted forward."""

def integrate_price_gradient(
    *, parameters: FloatArray, maturity: float, log_strike: FloatArray, tolerance: float, out: FloatArray
) -> bool:
    """Compute the time values' parameter derivatives. Return False if more than MAX_NODES nodes are required."""

class HestonKouPricer:
    """A call and put pricer for one model."""

    def __init__(self, parameters: FloatArray) -> None: ...
    def price_in_place(
        self,
        payoff_sign: float,
        strikes: FloatArray,
        maturity: float,
        forward: float,
        discount: float,
        tolerance: float,
    ) -> bool:
        """Overwrite the contiguous float64 array `strikes` with prices."""
