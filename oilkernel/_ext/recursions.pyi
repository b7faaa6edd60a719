"""The simulator's daily recursions."""

from oilkernel.core.validation import FloatArray

def apply_ar1_recursion(values: FloatArray, persistence: float) -> None:
    """Convert the innovations in `values` to an AR(1) process in place."""

def apply_square_root_recursion(
    long_run_mean: FloatArray,
    shock: FloatArray,
    reversion_speed: float,
    time_step: float,
    floor_fraction: float,
    out: FloatArray,
) -> None:
    """Simulate a floored square-root (CIR) process by the Euler scheme."""
