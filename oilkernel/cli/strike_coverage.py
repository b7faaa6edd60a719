"""The strike coverage that the commands `check` and `day` print."""

from collections.abc import Iterable, Iterator

import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import InputError
from oilkernel.core.formatting import format_list, format_share
from oilkernel.core.specification import MOMENT_LABELS
from oilkernel.density.options import MomentOptions
from oilkernel.density.risk_neutral import RiskNeutralDensities
from oilkernel.density.strike_coverage import compute_strike_coverage, summarize_strike_coverage
from oilkernel.market.dataset import Market
from oilkernel.settings import Settings
from oilkernel.surface.fits import select_successful_fits
from oilkernel.surface.fitting import fit_daily_surfaces

MAX_FITTED_DAY_COUNT = 100


def describe_sample_coverage(market: Market, horizons: list[int], settings: Settings) -> Iterator[str]:
    """Yield the median strike coverage of evenly spaced days, fitted for this purpose."""
    if not horizons:
        return
    dates = market.quotes["date"].unique()
    sample = market.on(dates[:: -(-len(dates) // MAX_FITTED_DAY_COUNT)])
    try:
        fits = select_successful_fits(fit_daily_surfaces(sample.quotes, settings.fit))
        lines = list(describe_strike_coverage(sample, fits, horizons, settings.moments))
    except InputError as error:
        yield f"\nStrike coverage: not computed, as {error}"
        return
    yield f"\nStrike coverage, median of {len(fits):,} fitted days:" if len(fits) > 1 else "\nStrike coverage:"
    yield from lines


def describe_strike_coverage(
    market: Market, fits: pd.DataFrame, horizons: Iterable[int], options: MomentOptions
) -> Iterator[str]:
    """Yield each horizon's median strike range and extrapolated shares, and the moments that are not identified."""
    if fits.empty:
        raise InputError("no day has a fitted surface")
    for horizon in horizons:
        risk_neutral = RiskNeutralDensities.from_fits(fits, market.forwards, horizon / DAYS_PER_YEAR)
        coverage = compute_strike_coverage(risk_neutral, market.quotes, fits["date"], options.support)
        low, high, *shares = coverage.median()
        probability, *moment_shares = map(format_share, shares)
        yield f"  {horizon} days: the strikes span {low:+.1f} to {high:+.1f} standard deviations from the forward"
        yield f"    extrapolated: {probability} of the probability; {format_list(moment_shares)} of moments 2, 3 and 4"
        summary = summarize_strike_coverage(coverage, options)
        if labels := [MOMENT_LABELS[moment].lower() for moment in summary.loc[~summary["identified"], "moment"]]:
            yield f"    not identified by these strikes: {format_list(labels)}"
