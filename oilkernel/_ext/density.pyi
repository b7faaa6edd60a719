"""The Heston-Kou density and distribution function of log(S_T / F)."""

from oilkernel.core.validation import FloatArray

def pdf(parameters: FloatArray, maturity: FloatArray, x: FloatArray, tolerance: float, out: FloatArray) -> None:
    """Evaluate the density to an absolute `tolerance`."""

def cdf(parameters: FloatArray, maturity: FloatArray, x: FloatArray, tolerance: float, out: FloatArray) -> None:
    """Evaluate the distribution function to an absolute `tolerance`."""

def log_pdf(parameters: FloatArray, maturity: FloatArray, x: FloatArray, tolerance: float, out: FloatArray) -> None:
    """Evaluate the log density, with relative accuracy in the far tails."""
