"""Split detection and adjustment.

Closes have two scales: as traded, for comparison with strikes, and split-adjusted, for returns.
"""

from collections.abc import Mapping
from datetime import date

import numpy as np
import pandas as pd

from oilkernel.core.calendar import DAYS_PER_YEAR
from oilkernel.core.errors import InputError
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.market.io.datetimes import format_day_number, to_day_number
from oilkernel.market.metadata import Split
from oilkernel.market.underlying.parity import MAX_FORWARD_RATIO
from oilkernel.market.underlying.returns import MAX_CLOSURE_DAYS, MAX_LOG_DIVIDEND

KNOWN_SPLITS = frozendict(USO=frozendict({date(2020, 4, 29): 8.0}))
MAX_LISTING_DAYS = 3 * DAYS_PER_YEAR
MAX_OUTLIER_DAYS = 3  # consecutive days whose scale is treated as a data error, not a split
DECLARED_SOURCE = "data.splits"

# Absolute log returns.
MAX_UNCONFIRMED_RETURN = 0.35  # without options: below a 3-for-2 split and above USO's largest daily loss
MAX_CRASH_RETURN = 0.6  # below a 2-for-1 split; a larger return requires a matching implied volatility
MAX_STABLE_VOLATILITY_RETURN = 0.3  # if the old strikes are still listed but the volatility is unchanged
MIN_SPLIT_RETURN = 0.04  # an 11-for-10 split net of a large positive return
TYPICAL_Z_SCORE, MAX_Z_SCORE = 3, 6
DEFAULT_DAILY_SD = 0.03  # used if no put-call pair gives the volatility
MAX_SPLIT_VOLATILITY_RATIO = 1.1  # between consecutive days, in either direction
MIN_REVERSE_RATIO = 1.5  # a smaller reverse split is accepted only with adjusted strikes


def _add_reciprocals(*ratios: float) -> FloatArray:
    return np.array([*ratios, *(1 / ratio for ratio in ratios)])


COMMON_RATIOS = _add_reciprocals(1.25, 1.5, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 100)
RARE_RATIOS = _add_reciprocals(4 / 3, 5 / 3, 2.5, 9)
SPLIT_RATIOS = np.concatenate([COMMON_RATIOS, RARE_RATIOS, _add_reciprocals(1.1, 1.2)])


type SplitsByDay = dict[int, Split]


def make_split(day: int, ratio: float, source: str) -> SplitsByDay:
    """Return a mapping that contains one split."""
    return {int(day): Split(date=format_day_number(day), ratio=round(float(ratio), 6), source=source)}


def get_known_splits(underlying: str, declared: Mapping[date, float]) -> SplitsByDay:
    """Return the built-in splits of `underlying` and the `declared` ones.

    Without a ticker, all built-in splits are candidates, which the prices must then confirm.
    """
    has_ticker = bool(underlying) and not underlying.isdigit()
    tables = [table for ticker, table in KNOWN_SPLITS.items() if ticker == underlying or not has_ticker]
    splits: SplitsByDay = {}
    for table, source in [*((table, "known") for table in tables), (declared, DECLARED_SOURCE)]:
        for day, ratio in table.items():
            splits |= make_split(to_day_number(day), ratio, source)
    return splits


def find_splits_in_factor(prices: pd.DataFrame) -> SplitsByDay:
    """Return the splits for which the price file's `adjusted` column is already adjusted."""
    steps = np.log(prices["close"] / prices["adjusted"]).dropna().diff()
    splits: SplitsByDay = {}
    for day, step in steps[steps.abs() > MAX_LOG_DIVIDEND].items():
        if abs(step) > np.log(2) or abs(step - np.log(find_nearest_split_ratio(step))) < 0.02:
            splits |= make_split(day, np.exp(step), "the price file's factor")
    return splits


def apply_split(prices: pd.DataFrame, day: int, ratio: float) -> pd.DataFrame:
    """Return `prices` with `adjusted` multiplied by `ratio` before `day`."""
    return prices.assign(adjusted=prices["adjusted"] * np.where(prices.index < day, ratio, 1))


def apply_known_splits(
    prices: pd.DataFrame, known_splits: SplitsByDay, source_name: str
) -> tuple[pd.DataFrame, SplitsByDay]:
    """Adjust for the `known_splits` that `adjusted` still contains. Return the prices and the applied splits."""
    adjusted, splits = prices["adjusted"].dropna(), {}
    for day, split in known_splits.items():
        index = adjusted.index.searchsorted(day)
        if split.ratio == 1 or not 0 < index < len(adjusted):
            continue
        before, after = adjusted.iloc[index - 1], adjusted.iloc[index]
        log_return, log_split_ratio = np.log(after / before), np.log(split.ratio)
        if abs(log_return - log_split_ratio) < abs(log_return):
            prices, splits[day] = apply_split(prices, day, split.ratio), split
        elif split.source == DECLARED_SOURCE and abs(log_return + log_split_ratio) < abs(log_return) / 2:
            raise InputError(
                f"{source_name}: on {split.date} the close goes from {before:g} to {after:g}, but data.splits has "
                f"{split.ratio:g}. Set it to the new price over the old, {1 / split.ratio:g}."
            )
    return prices, splits


def estimate_close_scale(
    closes: pd.Series, implied_spots: pd.Series, known_splits: SplitsByDay, source_name: str
) -> tuple[pd.Series, SplitsByDay]:
    """Return the ratio of each close to the traded price, given `implied_spots`, and the splits that it implies."""
    log_ratios = np.log(closes.reindex(implied_spots.index) / implied_spots).dropna()
    if log_ratios.empty:
        return pd.Series(1.0, closes.index), {}
    log_ratios, splits = _remove_known_steps(log_ratios, known_splits)
    ratios = _estimate_persistent_ratios(log_ratios)
    scale = pd.Series(ratios.iloc[0], closes.index)
    for day, split in splits.items():
        scale[scale.index < day] *= split.ratio
    for index in np.flatnonzero(np.diff(ratios)) + 1:
        previous_day, next_day = ratios.index[index - 1 : index + 1]
        log_return = np.log(closes[next_day] / closes[previous_day])
        ratio_change = log_ratios[next_day] - log_ratios[previous_day]
        if abs(log_return) > abs(log_return - ratio_change):  # the closes jumped, not the implied spots
            shorter_segment = min(ratios.index[:index], ratios.index[index:], key=len)
            if len(shorter_segment) <= MAX_OUTLIER_DAYS:
                return estimate_close_scale(closes, implied_spots.drop(shorter_segment), known_splits, source_name)
            raise InputError(
                f"{source_name}: on {format_day_number(next_day)} the close goes from {closes[previous_day]:g} to "
                f"{closes[next_day]:g}, but the options show no such move. Pass closes that are all as traded, or all "
                "adjusted."
            )
        day = next((day for day in known_splits if previous_day < day <= next_day), next_day)
        ratio = ratios[previous_day] / ratios[next_day]
        scale[scale.index >= day] /= ratio
        splits |= make_split(day, ratio, "put-call parity")
    return scale, splits


def _remove_known_steps(log_ratios: pd.Series, known_splits: SplitsByDay) -> tuple[pd.Series, SplitsByDay]:
    """Subtract from `log_ratios` the known splits that they confirm but are too small to detect. Return both."""
    log_ratios, days, splits = log_ratios.copy(), log_ratios.index, {}
    for day, split in sorted(known_splits.items(), reverse=True):
        log_split_ratio = np.log(split.ratio)
        # On the first days after a split, the quotes may contain only the old contracts.
        is_old_scale = (log_ratios - log_split_ratio).abs() < min(0.1, abs(log_split_ratio) / 2)
        log_ratios[(days >= day) & (days < day + MAX_CLOSURE_DAYS) & is_old_scale] -= log_split_ratio
        before, after = log_ratios[days < day].tail(7), log_ratios[days >= day].head(7)
        step = before.median() - (after.median() if len(after) else 0)
        if abs(log_split_ratio) <= MAX_UNCONFIRMED_RETURN and abs(step - log_split_ratio) < abs(log_split_ratio) / 2:
            log_ratios[days < day] -= log_split_ratio
            splits[day] = split
    return log_ratios, splits


def _estimate_persistent_ratios(log_ratios: pd.Series) -> pd.Series:
    """Return piecewise constant split ratios. A median filter removes isolated outliers, since a split is permanent."""
    padded = pd.Series(np.pad(log_ratios, MAX_OUTLIER_DAYS, mode="edge"))
    smoothed = padded.rolling(2 * MAX_OUTLIER_DAYS + 1).median().dropna().set_axis(log_ratios.index)
    segments = (smoothed.diff().abs() > MAX_LOG_DIVIDEND).cumsum()
    return pd.Series(segments.map(smoothed.groupby(segments).median().map(_round_to_split_ratio)))


def _round_to_split_ratio(log_ratio: float) -> float:
    """Round to a product of split ratios. A small `log_ratio` is a split only within 1% of 5/4 or 4/3."""
    magnitude = np.exp(abs(log_ratio))
    if abs(log_ratio) > MAX_UNCONFIRMED_RETURN:
        rounded = round(2 * magnitude) / 2 if magnitude < 2.75 else round(magnitude)
    else:
        rounded = next((ratio for ratio in (5 / 4, 4 / 3) if abs(magnitude / ratio - 1) < 0.01), 1)
    return float(rounded if log_ratio > 0 else 1 / rounded)


def is_after_reverse_split(date: IntArray, splits: SplitsByDay) -> BoolArray:
    """Flag the days on which contracts from before a reverse split may still be listed."""
    mask = np.zeros(len(date), dtype=bool)
    for day, split in splits.items():
        mask |= (split.ratio > MAX_FORWARD_RATIO) & (date >= day) & (date < day + MAX_LISTING_DAYS)
    return mask


def find_nearest_split_ratio(log_ratio: float) -> float:
    """Return the element of `SPLIT_RATIOS` whose log is closest to `log_ratio`, or a power of 10 beyond them."""
    if abs(log_ratio) > np.log(SPLIT_RATIOS.max()):
        return float(10.0 ** round(log_ratio / np.log(10)))
    return float(SPLIT_RATIOS[np.abs(np.log(SPLIT_RATIOS) - log_ratio).argmin()])


def infer_split_ratio(log_return: float, sds: pd.Series, strikes: list[FloatArray]) -> float | None:
    """Return the split ratio in `log_return`: 1 for a real price move, or None if the options are inconclusive.

    The only evidence of a split is that the strikes are the old ones times its ratio. `sds` are the implied standard
    deviations of the return on the previous day and on the day itself, or NaN. `strikes` are those of the same two
    days, preceded by those of the quote day before.
    """
    (sd_before, sd_after), (earlier_strikes, old_strikes, new_strikes) = sds, strikes
    volatility_ratio = sd_after / sd_before
    # Strikes that are recomputed from each day's price, as in a moneyness grid, are no evidence of a split.
    has_contracts = (
        min(len(old_strikes), len(new_strikes)) > 0 and not _compute_survival_rate(earlier_strikes, old_strikes) < 0.5
    )
    if has_contracts and not volatility_ratio > 1.25:
        sd = DEFAULT_DAILY_SD if np.isnan(sd_before) else sd_before
        if ratio := _find_strike_ratio(log_return, sd, old_strikes, new_strikes):
            return ratio
    if abs(log_return) <= MAX_Z_SCORE * sds.max():
        return 1
    if volatility_ratio > MAX_SPLIT_VOLATILITY_RATIO:
        return 1 if abs(log_return) < MAX_CRASH_RETURN else None
    is_volatility_stable = volatility_ratio > 1 / MAX_SPLIT_VOLATILITY_RATIO
    if _compute_survival_rate(old_strikes, new_strikes) > 0.7:
        if is_volatility_stable and abs(log_return) > MAX_STABLE_VOLATILITY_RETURN:
            return None
    elif has_contracts and is_volatility_stable:
        # Other strikes at an unchanged volatility fit both a split and a real move in a file filtered by moneyness.
        candidates = [
            *COMMON_RATIOS[np.abs(np.log(COMMON_RATIOS) - log_return) < 3.5 * sd_before],
            *RARE_RATIOS[np.abs(np.log(RARE_RATIOS) - log_return) < 2 * sd_before],
        ]
        if any(not 1 < ratio < MIN_REVERSE_RATIO for ratio in candidates):
            return None
    return 1 if abs(log_return) <= MAX_UNCONFIRMED_RETURN else None


def _compute_survival_rate(old_strikes: FloatArray, new_strikes: FloatArray) -> float:
    """Return the fraction of `old_strikes` still listed, or NaN if too few are within the range of `new_strikes`.

    Strikes outside that range are ignored, because a file may be filtered by moneyness.
    """
    is_in_range = (old_strikes >= new_strikes.min(initial=np.inf)) & (old_strikes <= new_strikes.max(initial=0))
    return _compute_strike_overlap(old_strikes[is_in_range], new_strikes) if is_in_range.sum() >= 3 else np.nan


def _find_strike_ratio(log_return: float, sd: float, old_strikes: FloatArray, new_strikes: FloatArray) -> float | None:
    """Return the ratio near `log_return` that maps `old_strikes` to `new_strikes`, or None."""
    min_overlap = max(0.7, _compute_strike_overlap(old_strikes, new_strikes) + 0.3)
    candidates = [ratio for ratio in SPLIT_RATIOS if abs(np.log(ratio) - log_return) < min(0.2, MAX_Z_SCORE * sd)]
    min_new_overlap = 0.5  # the exchange also lists new standard strikes after a split
    if _has_round_spacing(new_strikes):
        min_new_overlap = 0.7  # if the price doubles, half of an unchanged strike grid is twice an old strike
        # Round strikes can be a multiple of the old ones by chance, so the return must exclude other ratios.
        plausible_ratios = [
            ratio for ratio in (1, *COMMON_RATIOS) if abs(np.log(ratio) - log_return) <= TYPICAL_Z_SCORE * sd
        ]
        candidates = [ratio for ratio in candidates if set(plausible_ratios) <= {ratio}]
    for ratio in sorted(candidates, key=lambda ratio: abs(np.log(ratio) - log_return)):
        if (
            _compute_strike_overlap(ratio * old_strikes, new_strikes) > min_overlap
            and _compute_strike_overlap(new_strikes, ratio * old_strikes) > min_new_overlap
        ):
            return float(ratio)
    return None


def _has_round_spacing(strikes: FloatArray) -> bool:
    """Return whether most strike increments are round, such as 0.5, 1 or 25. Those of adjusted strikes rarely are."""
    leading_digits = 10 ** (np.log10(np.diff(strikes)) % 1)
    return bool(np.isin(leading_digits.round(3), [1, 2, 2.5, 5, 10]).sum() > len(strikes) / 2)


def _compute_strike_overlap(strikes: FloatArray, reference_strikes: FloatArray) -> float:
    """Return the fraction of `strikes` found in `reference_strikes`, to the cent, as adjusted strikes are rounded."""
    return float((np.abs(strikes[:, None] - reference_strikes).min(axis=1) < 0.0051).mean())
