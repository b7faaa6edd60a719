"""Exact quantile regression on a sample and on its block-bootstrap resamples."""

from oilkernel.core.validation import FloatArray, IntArray

class QuantileSolver:
    """One thread's solver and workspace for a whitened `design` (row, column), with X'X close to n I."""

    def __init__(self, design: FloatArray, step_scale: FloatArray) -> None: ...
    def fit(
        self,
        *,
        response: FloatArray,
        jittered_response: FloatArray,
        block_starts: IntArray,
        block_length: int,
        quantiles: FloatArray,
        ranks: IntArray,
        intercept: FloatArray,
        persistence: FloatArray,
        score_gain: FloatArray,
        coefficients: FloatArray,
        scores: FloatArray,
    ) -> bool:
        """Fit each resample, and return False if the optimality of any fit could not be verified."""
