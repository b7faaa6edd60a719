"""Conversion of standardized coefficients to slopes in the moments' own units."""

import pandas as pd

from oilkernel.regression.terms import Term

RETURN_TERMS = ("rise_0", "drop_0", "rise_1", "drop_1")
"""The return terms that the hypotheses test."""
RETURN_UNIT = 0.01


def compute_slope_scale(design: pd.DataFrame, moment: str, term_name: str | None) -> float:
    """Return the factor that converts a standardized coefficient in the equation of `moment` to a slope.

    A return's slope is the moment's change after a move of 1% in that direction, so it is positive if the move raises
    the moment. An own lag's slope is per unit. With `term_name` None, as for H4, it is per standard deviation.
    """
    moment_sd = _compute_sd(design, Term(moment, 0))
    if term_name is None:
        return moment_sd
    term = Term.from_name(term_name)
    if term.series == "own":
        return moment_sd / _compute_sd(design, Term(moment, term.lag))
    return (-RETURN_UNIT if term.series == "drop" else RETURN_UNIT) * moment_sd / _compute_sd(design, term)


def _compute_sd(design: pd.DataFrame, term: Term) -> float:
    return float(design[term.name].to_numpy().std(ddof=1))
