"""The cleaned market: quotes, prices of the underlying, and drop counts."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from oilkernel.core.result import Result
from oilkernel.core.validation import find_group_offsets
from oilkernel.market.metadata import MarketMetadata

TRADING_DAYS_PER_QUARTER = 63


@dataclass(frozen=True, repr=False, eq=False)
class Market(Result):
    """Filtered option quotes with the underlying's prices, as returned by `load_market`."""

    quotes: pd.DataFrame
    """Sorted by date, expiry and strike. Other columns: type, bid, ask, maturity (years), spot, forward, discount,
    call (the mid, converted to a call price) and half_spread."""
    prices: pd.DataFrame
    """date, close (as traded), adjusted and the one-month rate, on every trading day. NaN where unknown.
    For futures, close is the front contract; days_i and future_i are the i-th expiry's days and futures price."""
    ledger: pd.DataFrame
    """Columns reason and rows: the row counts for `raw`, each drop reason, and `kept`."""
    skipped: pd.DataFrame
    """Columns date and reason, for each day that has quotes but is excluded."""
    provenance: MarketMetadata

    @property
    def title(self) -> str:
        metadata = self.provenance
        name = "Simulated" if metadata.simulated else metadata.underlying or "Cleaned"
        return f"{name} option quotes: {metadata.days:,} days from {metadata.first_day} to {metadata.last_day}"

    def to_frame(self) -> pd.DataFrame:
        return self.quotes

    def _build_summary(self) -> pd.DataFrame:
        return self.ledger.set_index("reason")

    @property
    def forwards(self) -> pd.DataFrame:
        """One row per date and expiry: maturity, discount, carry (log of forward over spot) and usual_carry.

        `usual_carry` is the trailing quarter's median annualized carry, which is robust to a dividend or a late quote.
        """
        rows = find_group_offsets(self.quotes["date"].to_numpy(), self.quotes["maturity"].to_numpy())[:-1]
        date, maturity, discount, forward, spot = (
            self.quotes[name].to_numpy()[rows] for name in ("date", "maturity", "discount", "forward", "spot")
        )
        carry, day_offsets = np.log(forward / spot), find_group_offsets(date)
        last_expiry_carry = pd.Series((carry / maturity)[day_offsets[1:] - 1])
        median_carry = last_expiry_carry.rolling(TRADING_DAYS_PER_QUARTER, min_periods=1).median().to_numpy()
        columns = {"date": date, "maturity": maturity, "discount": discount, "carry": carry}
        return pd.DataFrame(columns | {"usual_carry": np.repeat(median_carry, np.diff(day_offsets))})

    def on(self, dates: object) -> Market:
        """Return a copy of the market with only the quotes of `dates`. A timestamp selects its local date."""
        days = [pd.Timestamp(value).date() for value in pd.Series(dates)]
        row_mask = self.quotes["date"].isin(np.array(days, dtype="datetime64[D]"))
        return replace(self, quotes=self.quotes[row_mask].reset_index(drop=True))
