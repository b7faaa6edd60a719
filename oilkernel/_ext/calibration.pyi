"""The daily Heston-Kou fit: a coarse minimisation from each starting point, then refinement of the best minimum."""

from oilkernel.core.validation import FloatArray, IntArray

NODE_BLOCK_SIZE: int

class QuadratureRule:
    """A quadrature rule tabulated by surface/heston_kou/fitting.py."""

    def __init__(
        self, *, nodes: FloatArray, table: FloatArray, linear_threshold: float, rows_per_unit: float
    ) -> None: ...

class CalibrationQuotes:
    """The quotes of all days, in units of the discounted forward."""

    def __init__(
        self,
        *,
        day_offsets: IntArray,
        expiry_offsets: IntArray,
        maturity: FloatArray,
        black_sd: FloatArray,
        log_strike: FloatArray,
        black_error: FloatArray,
        half_spread: FloatArray,
    ) -> None: ...

class MultistartOptimizer:
    """A bounded multistart Levenberg-Marquardt optimiser, configured once for all days."""

    def __init__(
        self,
        *,
        starts: FloatArray,
        lower: FloatArray,
        upper: FloatArray,
        penalty: float,
        coarse_rule: QuadratureRule,
        fine_rule: QuadratureRule,
    ) -> None: ...
    def fit(
        self,
        quotes: CalibrationQuotes,
        *,
        first_day: int,
        prior: FloatArray,
        z: FloatArray,
        parameters: FloatArray,
        evaluations: IntArray,
        converged: IntArray,
    ) -> None:
        """Fit one day per row of `prior`, starting at `first_day`."""
