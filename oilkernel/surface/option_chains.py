"""Cleaned quotes as the ragged arrays that the compiled kernels take."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oilkernel.core.black import compute_implied_sd
from oilkernel.core.validation import BoolArray, FloatArray, IntArray, expand_group_indices, find_group_offsets
from oilkernel.surface.base import SurfaceBatch


@dataclass(frozen=True)
class OptionChains:
    """Quotes grouped by day and expiry. Prices are in units of the discounted forward."""

    date: NDArray[np.datetime64]
    """Per day."""
    day_offsets: IntArray
    """Day d has the expiries day_offsets[d]:day_offsets[d + 1]."""
    expiry_offsets: IntArray
    """Expiry e has the quotes expiry_offsets[e]:expiry_offsets[e + 1]."""
    maturity: FloatArray
    """In years, per expiry. The remaining fields are per quote."""
    log_strike: FloatArray
    time_value: FloatArray
    half_spread: FloatArray
    discounted_forward: FloatArray

    @classmethod
    def from_quotes(cls, quotes: pd.DataFrame) -> Self:
        """Convert rows of `Market.quotes`, which are sorted by date, maturity and strike."""
        date, maturity, strike, forward, discount, call, half_spread = (
            quotes[name].to_numpy()
            for name in ["date", "maturity", "strike", "forward", "discount", "call", "half_spread"]
        )
        expiry_offsets = find_group_offsets(date, maturity)
        expiry_starts, discounted_forward, moneyness = expiry_offsets[:-1], forward * discount, strike / forward
        day_offsets = find_group_offsets(date[expiry_starts])
        return cls(
            date=date[expiry_starts[day_offsets[:-1]]],
            day_offsets=day_offsets,
            expiry_offsets=expiry_offsets,
            maturity=maturity[expiry_starts],
            log_strike=np.log(moneyness),
            time_value=call / discounted_forward - np.maximum(1 - moneyness, 0),
            half_spread=half_spread / discounted_forward,
            discounted_forward=discounted_forward,
        )

    @property
    def quote_offsets(self) -> IntArray:
        """The index of each day's first quote, followed by the quote count."""
        return self.expiry_offsets[self.day_offsets]

    def select_days(self, day_mask: BoolArray) -> OptionChains:
        """Return the chains of the days where `day_mask` is true."""
        if day_mask.all():
            return self
        expiry_mask = np.repeat(day_mask, np.diff(self.day_offsets))
        quote_mask = np.repeat(expiry_mask, np.diff(self.expiry_offsets))
        quote_arrays = self.log_strike, self.time_value, self.half_spread, self.discounted_forward
        return OptionChains(
            self.date[day_mask],
            np.append(0, np.cumsum(np.diff(self.day_offsets)[day_mask])),
            np.append(0, np.cumsum(np.diff(self.expiry_offsets)[expiry_mask])),
            self.maturity[expiry_mask],
            *(values[quote_mask] for values in quote_arrays),
        )

    def compute_model_time_values(self, surfaces: SurfaceBatch, first_day: int = 0) -> FloatArray:
        """Price the quotes of `len(surfaces)` consecutive days, starting at index `first_day`."""
        day_offsets = self.day_offsets[first_day : first_day + len(surfaces) + 1]
        offsets = self.expiry_offsets[day_offsets[0] : day_offsets[-1] + 1]
        maturity = self.maturity[day_offsets[0] : day_offsets[-1]]
        return surfaces[expand_group_indices(day_offsets)].compute_time_values(
            maturity, offsets - offsets[0], self.log_strike[offsets[0] : offsets[-1]]
        )

    def measure_nearest_quotes(self) -> tuple[FloatArray, FloatArray]:
        """Return the implied standard deviation and |log_strike| of each expiry's quote nearest the forward."""
        starts, counts = self.expiry_offsets[:-1], np.diff(self.expiry_offsets)
        distance = np.where(self.time_value > 0, np.abs(self.log_strike), np.inf)
        minimizers = np.flatnonzero(distance == np.repeat(np.minimum.reduceat(distance, starts), counts))
        nearest = minimizers[np.searchsorted(minimizers, starts)]
        time_value = np.maximum(self.time_value[nearest], self.half_spread[nearest])
        return compute_implied_sd(self.log_strike[nearest], time_value), distance[nearest]

    def compute_quoted_volatility(self) -> FloatArray:
        """Compute each day's median, over expiries, of the implied volatility of the quote nearest the forward."""
        volatility = np.nan_to_num(self.measure_nearest_quotes()[0] / np.sqrt(self.maturity), nan=np.inf)
        ordered = volatility[np.lexsort((volatility, expand_group_indices(self.day_offsets)))]
        offset_sum = self.day_offsets[:-1] + self.day_offsets[1:]
        return np.asarray(np.clip((ordered[(offset_sum - 1) // 2] + ordered[offset_sum // 2]) / 2, 0.02, 6))
