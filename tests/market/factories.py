"""Factories for small synthetic markets, priced with Black's formula, and assertions on loaded markets."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from oilkernel.market.filters.drop_counts import DropCounter
from oilkernel.market.options import ReadingOptions, SampleOptions
from oilkernel.market.readers.quotes import QuoteReader


def make_chain_quotes(date="2023-03-14", spot=50.0, days=(10, 31), carry=0.0, rate=0.0, volatility=0.4, strikes=None):
    """Return one date's calls and puts in the generic layout, with bid and ask one cent from the mid."""
    strikes = np.round(spot * np.linspace(0.9, 1.1, 11), 2) if strikes is None else np.asarray(strikes, dtype=float)
    frames = []
    for days_to_expiry in days:
        years = days_to_expiry / 365
        forward, sd = spot * np.exp(carry * years), volatility * np.sqrt(years)
        d = np.log(forward / strikes) / sd + sd / 2
        call = forward * norm.cdf(d) - strikes * norm.cdf(d - sd)
        expiry = f"{pd.Timestamp(date) + pd.Timedelta(days=days_to_expiry):%Y-%m-%d}"
        for option_type, value in {"C": call, "P": call - forward + strikes}.items():
            mid = np.round(value * np.exp(-rate * years), 2)
            quotes = {"bid": np.round(np.maximum(mid - 0.01, 0), 2), "ask": np.round(mid + 0.01, 2)}
            frames.append(
                pd.DataFrame({"date": date, "expiry": expiry, "type": option_type, "strike": strikes, **quotes})
            )
    return pd.concat(frames, ignore_index=True).assign(spot=spot)


def make_two_day_quotes():
    """Return the quotes of two consecutive dates, with the same two expiries."""
    return pd.concat([make_chain_quotes(), make_chain_quotes("2023-03-15", 51.0, (9, 30))], ignore_index=True)


def make_close_frame(close_by_date):
    """Return a price frame from a mapping of dates to closes."""
    return pd.DataFrame({"date": list(close_by_date), "close": list(close_by_date.values())})


def get_nonzero_drop_counts(market):
    """Return the nonzero drop counts by reason, except `other_side`, and assert that the totals are consistent."""
    rows = market.ledger.set_index("reason")["rows"]
    assert rows["raw"] == rows.drop("raw").sum()
    assert rows["kept"] == len(market.quotes)
    return rows[rows > 0].drop(["raw", "kept", "other_side"], errors="ignore").to_dict()


def assert_same_quotes(actual, expected):
    """Assert that two markets have the same cleaned quotes."""
    pd.testing.assert_frame_equal(actual.quotes, expected.quotes, rtol=1e-12)


def read_unfiltered_quotes(source, **options):
    """Return the quotes with their spot prices, before filtering, and the reader's drop counts."""
    reader = QuoteReader(ReadingOptions(**options), SampleOptions(), DropCounter())
    quotes = reader.read(source).sort_values(["date", "days", "strike", "is_call"])
    counts = reader.drop_counter.tabulate_totals(0).set_index("reason")["rows"].drop("raw")
    return quotes.assign(spot=quotes["date"].map(reader.get_spot_prices())).to_dict("list"), counts[
        counts > 0
    ].to_dict()


def format_date_column(column, date_format, frame):
    """Return the dates in `frame[column]` as text in `date_format`."""
    return pd.to_datetime(frame[column]).dt.strftime(date_format)


def reformat_dates(date_format, frame):
    """Return `frame` with its dates and expiries as text in `date_format`."""
    return frame.assign(**{column: format_date_column(column, date_format, frame) for column in ("date", "expiry")})


def format_occ_symbols(frame, root="OIL"):
    """Return the OCC symbol of each quote in `frame`."""
    strike = (1000 * frame["strike"]).round().astype(int).astype(str).str.zfill(8)
    return root + format_date_column("expiry", "%y%m%d", frame) + frame["type"] + strike


def pivot_side_by_side(frame):
    """Return one row per call and put pair, with the suffix `_put` on the put's columns."""
    return frame[frame["type"] == "C"].merge(
        frame[frame["type"] == "P"], on=["date", "expiry", "strike", "spot"], suffixes=("", "_put")
    )
