"""Fits and comparisons of nested volatility models on one return series."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from oilkernel.core.result import Result
from oilkernel.core.validation import FloatArray

MIN_MECHANISM_RETURN_COUNT = 250
NEWS_GRID = np.linspace(-4, 4, 81)  # in standard deviations


@dataclass(frozen=True)
class VolatilityFit:
    """One model's estimates, for percent returns."""

    estimates: pd.Series
    covariance: FloatArray
    """The sandwich estimator, which is robust to non-normal returns."""
    log_likelihood: float
    news_impact: FloatArray
    """The next day's variance at each point of NEWS_GRID, when the current variance is the sample variance."""
    boundary: str | None = None
    """The active constraints, such as "alpha + beta at one", under which standard inference is invalid."""


@dataclass(frozen=True, repr=False, eq=False)
class VolatilityModels(Result):
    """A family of nested volatility models and the tests between them."""

    name: str
    return_count: int
    sd: float
    """The sample standard deviation of the returns, in percent."""
    fits: Mapping[str, VolatilityFit]
    failures: Mapping[str, str]
    """The failure reason of each model that has no fit."""
    robust_p: Mapping[tuple[str, str], float]
    """The robust p-value by (null, alternative)."""

    @property
    def title(self) -> str:
        lines = [f"{self.name} on {self.return_count:,} percent returns, with robust standard errors"]
        lines += [f"No fit for {model}: {reason}" for model, reason in self.failures.items()]
        lines += [
            f"On the boundary, so its standard errors are unreliable: {model} has {fit.boundary}"
            for model, fit in self.fits.items()
            if fit.boundary
        ]
        return "\n".join(lines)

    def to_frame(self) -> pd.DataFrame:
        """Return the columns `model`, `parameter`, `estimate`, `se`, `log_likelihood` and `boundary`."""
        rows = [
            (model, parameter, estimate, se, fit.log_likelihood, fit.boundary)
            for model, fit in self.fits.items()
            for (parameter, estimate), se in zip(
                fit.estimates.items(), np.sqrt(np.abs(np.diag(fit.covariance))), strict=True
            )
        ]
        columns = ["model", "parameter", "estimate", "se", "log_likelihood", "boundary"]
        return pd.DataFrame(rows, columns=columns).astype({"boundary": "str"})

    def _build_summary(self) -> pd.DataFrame:
        return self.to_frame().drop(columns="boundary")

    @property
    def tests(self) -> pd.DataFrame:
        """One test per nested pair of models. `ratio_p` assumes normal errors; `robust_p` does not."""
        rows = []
        for (null, alternative), robust_p in self.robust_p.items():
            row: dict[str, object] = {"null": null, "alternative": alternative}
            if null in self.fits and alternative in self.fits:
                restricted, unrestricted = self.fits[null], self.fits[alternative]
                # theta and gamma1 determine each other, so they count as one degree of freedom.
                dof = len(unrestricted.estimates.index.difference([*restricted.estimates.index, "theta"]))
                ratio = max(2 * (unrestricted.log_likelihood - restricted.log_likelihood), 0)
                row |= {"likelihood_ratio": ratio, "ratio_p": chdtrc(dof, ratio), "robust_p": robust_p}
            rows.append(row)
        return pd.DataFrame(rows, columns=["null", "alternative", "likelihood_ratio", "ratio_p", "robust_p"])

    @property
    def news_impact(self) -> pd.DataFrame:
        """The next day's volatility (percent per day) under each model, as a function of `news` (percent)."""
        curves = {model: np.sqrt(np.maximum(fit.news_impact, 0)) for model, fit in self.fits.items()}
        return pd.DataFrame({"news": NEWS_GRID * self.sd, **curves})
