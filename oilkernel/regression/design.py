"""Construction of the regressions' design matrix."""

import numpy as np
import pandas as pd

from oilkernel.core.errors import InputError, ShortSampleError
from oilkernel.core.specification import DEFAULT_BLOCK_LENGTH, MOMENT_COLUMNS, POSITIVE_MOMENTS, QUANTILE_LEVELS
from oilkernel.core.validation import BoolArray
from oilkernel.market.underlying.returns import compute_daily_returns
from oilkernel.regression.controls import align_controls, align_sticky_changes, validate_control_rank
from oilkernel.regression.options import MIN_BLOCK_COUNT, RegressionOptions
from oilkernel.regression.terms import CONSTANT, Term

QUANTILES = np.array(QUANTILE_LEVELS)
MIN_REGRESSION_ROW_COUNT = 100
MIN_ROWS_PER_COLUMN = 5
_OMITS_SAME_DAY_MOMENTS = "omits_same_day_moments"
"""A key of the design's `attrs`, which Parquet stores. Same-day columns are responses, so they cannot be dropped."""


def build_design(
    moments: pd.DataFrame,
    prices: pd.DataFrame,
    options: RegressionOptions,
    controls: pd.DataFrame | None = None,
    sticky_changes: pd.DataFrame | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the unstandardized design, and the counts of dropped days by reason.

    The columns are date; rise, drop and each moment at every lag; then the controls. A row with a missing value is
    dropped. The first row's lags may precede `options.start`. `options.sticky_strike` requires `sticky_changes`, from
    `compute_sticky_changes`.
    """
    returns = compute_daily_returns(prices)
    days = pd.DatetimeIndex(returns.index)
    levels = _select_moments(moments, options).reindex(days)
    in_period = (days >= pd.Timestamp(options.start or days[0])) & (days <= pd.Timestamp(options.end or days[-1]))
    in_excluded_month = _mask_most_volatile_months(levels["vol"], in_period, options.drop_wildest_months)

    included = np.where(in_excluded_month[:, None], np.nan, _take_logs(levels) if options.logs else levels)
    if options.differences:
        included = np.diff(included, axis=0, prepend=np.nan)
    series = {"rise": np.maximum(returns.to_numpy(), 0), "drop": np.minimum(returns.to_numpy(), 0)}
    series |= dict(zip(levels.columns, included.T, strict=True))
    columns = {
        Term(name, lag).name: np.append(np.full(lag, np.nan), values)[: len(days)]
        for name, values in series.items()
        for lag in range(options.lags + 1)
    }
    drop_masks: dict[str, BoolArray] = {
        "outside regression.start to regression.end": ~in_period,
        "in the wildest months": in_excluded_month,
        "a return or a lag is missing": np.isnan(np.stack([*columns.values()])).any(axis=0),
    }
    if options.sticky_strike:
        sticky_controls = align_sticky_changes(days, sticky_changes)
        columns |= {str(name): column.to_numpy() for name, column in sticky_controls.items()}
        drop_masks["no sticky-strike prediction"] = sticky_controls.isna().to_numpy().any(axis=1)
    if controls is not None:
        for name, column in align_controls(days, controls).items():
            columns[str(name)], drop_masks[f"no recent value of {name}"] = column.to_numpy(), column.isna().to_numpy()

    row_mask, drop_counts = _apply_drop_masks(levels["vol"].notna().to_numpy(), drop_masks)
    design = pd.DataFrame({name: values[row_mask] for name, values in columns.items()})
    _validate_design(design, drop_counts)
    design.insert(0, "date", days[row_mask])
    return design if options.same_day_moments else omit_same_day_moments(design), drop_counts


def omit_same_day_moments(design: pd.DataFrame) -> pd.DataFrame:
    """Return a copy of `design` in which no equation has the same day's other moments as regressors."""
    design = design.copy(deep=False)
    design.attrs[_OMITS_SAME_DAY_MOMENTS] = True
    return design


def compute_min_row_count(column_count: int) -> int:
    """Return the minimum sample size of a regression with `column_count` columns."""
    return max(MIN_REGRESSION_ROW_COUNT, MIN_ROWS_PER_COLUMN * column_count)


def list_design_moments(design: pd.DataFrame) -> list[str]:
    """Return the moments that have an equation in `design`."""
    return [name for name in MOMENT_COLUMNS if Term(name, 0).name in design]


def build_equation(design: pd.DataFrame, moment: str) -> tuple[pd.DataFrame, pd.Series]:
    """Return standardized X and y. X has the constant, the returns, the lags of `moment`, and then the other terms."""
    response_name, values = Term(moment, 0).name, design.drop(columns="date")
    excluded = {response_name}
    if design.attrs.get(_OMITS_SAME_DAY_MOMENTS):
        excluded |= {Term(name, 0).name for name in MOMENT_COLUMNS}
    names, standardized = values.columns.tolist(), values.to_numpy(dtype=float)
    standardized = standardized - standardized.mean(axis=0)
    standardized /= standardized.std(axis=0, ddof=1)
    indices = {Term.from_name(name).relabel_own_lag(moment): i for i, name in enumerate(names) if name not in excluded}
    terms = sorted(indices, key=lambda term: term.is_control or term.series in MOMENT_COLUMNS)
    regressors = np.column_stack([np.ones(len(design)), standardized[:, [indices[term] for term in terms]]])
    X = pd.DataFrame(regressors, design.index, [term.name for term in (CONSTANT, *terms)], copy=False)
    return X, pd.Series(standardized[:, names.index(response_name)], design.index, name=response_name)


def _select_moments(moments: pd.DataFrame, options: RegressionOptions) -> pd.DataFrame:
    """Return the moments of `options.measure`, indexed by date.

    Risk-neutral moments are restricted to the days with physical moments, so that the two are comparable. They need
    no burn-in, so all days are used if those are too few, or if `options.start` or `options.end` precedes them.
    """
    names, by_date = [name for name in MOMENT_COLUMNS if name in moments], moments.set_index("date")
    physical = by_date[names].dropna()
    if options.measure == "physical":
        if physical.empty:
            raise ShortSampleError(
                f"none of the {len(moments):,} days has physical moments. Use a longer sample, or set "
                "regression.measure to risk_neutral, which needs no burn-in."
            )
        return physical
    risk_neutral = by_date[[f"{name}_q" for name in names]].set_axis(names, axis=1)
    is_too_short = len(physical) < MIN_BLOCK_COUNT * DEFAULT_BLOCK_LENGTH + options.lags + int(options.differences)
    if is_too_short or any(day and pd.Timestamp(day) < physical.index.min() for day in (options.start, options.end)):
        return risk_neutral
    return risk_neutral.loc[physical.index]


def _take_logs(levels: pd.DataFrame) -> pd.DataFrame:
    """Return `levels` with 100 times the log of each positive moment, so that a change of 1 is about 1%."""
    return levels.assign(**{name: 100 * np.log(levels[name]) for name in POSITIVE_MOMENTS if name in levels})


def _mask_most_volatile_months(volatility: pd.Series, in_period: BoolArray, month_count: int) -> BoolArray:
    if not month_count:
        return np.zeros(len(volatility), dtype=bool)
    months = pd.DatetimeIndex(volatility.index).to_period("M")
    most_volatile = volatility.where(in_period).groupby(months).mean().dropna().nlargest(month_count)
    return months.isin(most_volatile.index)


def _apply_drop_masks(row_mask: BoolArray, drop_masks: dict[str, BoolArray]) -> tuple[BoolArray, pd.DataFrame]:
    """Return the remaining rows' mask, and the counts (reason, days). A row counts for its first matching reason."""
    counts = {"with moments": row_mask.sum()}
    for reason, drop_mask in drop_masks.items():
        if drop_count := (row_mask & drop_mask).sum():
            counts[reason] = drop_count
        row_mask = row_mask & ~drop_mask
    counts["kept"] = row_mask.sum()
    return row_mask, pd.DataFrame({"reason": list(counts), "days": list(counts.values())})


def _validate_design(design: pd.DataFrame, drop_counts: pd.DataFrame) -> None:
    min_row_count = compute_min_row_count(design.shape[1])
    if len(design) < min_row_count:
        reasons = "".join(f"; {reason}: {days:,}" for reason, days in drop_counts.iloc[1:-1].to_numpy())
        raise ShortSampleError(
            f"the regressions require {min_row_count} days, and the sample has {len(design)} (days with moments: "
            f"{drop_counts['days'].iloc[0]:,}{reasons}). Use a longer sample of daily quotes."
        )
    for name in design.columns[np.ptp(design.to_numpy(), axis=0) == 0]:
        if not Term.from_name(name).is_control:
            raise InputError(f"the regressor {name} is constant, so the design is singular. Check the prices.")
    validate_control_rank(design)
