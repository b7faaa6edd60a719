"""Property test: validation alters nothing in a randomly generated market that has no data error."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from oilkernel import load_market
from oilkernel.market.underlying.returns import compute_daily_returns
from tests.market.panels import list_expiries, make_price_frame, make_trading_dates

RATE = 0.04
FEATURES = ("crash", "borrow squeeze", "dividend", "scheduled event", "filtered strikes", "one option type")


def generate_valid_market(seed):
    """Return quotes, prices and the true forwards. Each feature is present with probability 1/2, one of them always."""
    rng = np.random.default_rng(seed)
    features = {FEATURES[seed % len(FEATURES)], *(feature for feature in FEATURES if rng.random() < 0.5)}
    dates = make_trading_dates("2022-01-03", 300)[rng.integers(200) :][: rng.integers(25, 80)]
    crash_day, squeeze_day, ex_date, event_day = rng.choice(dates[3:-3], 4, replace=False)
    volatility = pd.Series(rng.uniform(0.2, 0.5), dates)
    returns = volatility / np.sqrt(252) * rng.standard_normal(len(dates))
    if "crash" in features:
        returns[crash_day] = rng.choice([-1, -1, 0.6]) * rng.uniform(0.1, 0.3)
        volatility[crash_day:] *= rng.uniform(1.12, 2)
    event_sd = rng.uniform(0.05, 0.15) * ("scheduled event" in features)
    returns[event_day] += event_sd * rng.uniform(-1, 1)
    dividend = rng.uniform(0.01, 0.1) * ("dividend" in features)
    total_return = 100 * np.exp(returns.cumsum())
    close = total_return * np.where(dates < ex_date, 1, 1 - dividend)
    is_squeezed = (dates >= squeeze_day) & (dates < squeeze_day + np.timedelta64(rng.integers(7, 25), "D"))
    borrow_cost = pd.Series(rng.uniform(0.3, 1) * is_squeezed * ("borrow squeeze" in features), dates)

    rows = list_expiries(dates, rng.choice(["W-FRI", "WOM-3FRI"]), max_days=45)
    rows = rows[rows["years"] >= 5 / 365]
    date, expiry, years = rows["date"], rows["expiry"], rows["years"]
    forward = date.map(close) * np.exp((RATE - date.map(borrow_cost)) * years)
    forwards = rows.assign(
        forward=forward * (1 - dividend * ((date < ex_date) & (ex_date <= expiry))),
        sd=np.sqrt(date.map(volatility) ** 2 * years + event_sd**2 * ((date < event_day) & (event_day <= expiry))),
    )
    rows = forwards.merge(pd.DataFrame({"strike": np.arange(10.0, 300, 2)}), how="cross")
    max_moneyness = rng.uniform(0.2, 0.3) if "filtered strikes" in features else 0.7
    rows = rows[(rows["strike"] / rows["date"].map(close) - 1).abs() < max_moneyness]
    d = np.log(rows["forward"] / rows["strike"]) / rows["sd"] + rows["sd"] / 2
    call = rows["forward"] * ndtr(d) - rows["strike"] * ndtr(d - rows["sd"])
    values = {"C": call, "P": call - rows["forward"] + rows["strike"]}
    sides = []
    for side in [rng.choice(list(values))] if "one option type" in features else values:
        mid = values[side] * np.exp(-RATE * rows["years"])
        bid, ask = (0.995 * mid - 0.01).clip(lower=0).round(2), (1.005 * mid + 0.01).round(2)
        sides.append(rows[["date", "expiry", "strike"]].assign(type=side, bid=bid, ask=ask))
    adjusted = {"adj_close": total_return * (1 - dividend)} if rng.random() < 0.5 else {}
    quotes = pd.concat(sides, ignore_index=True)
    if "filtered strikes" in features and len(sides) == 2 and rng.random() < 0.5:  # only out of the money
        quotes = quotes[(quotes["type"] == "C") == (quotes["strike"] > quotes["date"].map(close))]
    return quotes, make_price_frame(close, **adjusted), forwards


@pytest.mark.parametrize("seed", range(18))
@pytest.mark.slow
def test_valid_market_is_not_altered(seed):
    quotes, prices, forwards = generate_valid_market(seed)
    market = load_market(quotes, prices, prices[["date"]].assign(rate=100 * RATE), max_days=45, exercise="european")
    assert (market.provenance.kind, market.provenance.splits, market.provenance.findings) == ("spot", [], [])
    assert not market.skipped["reason"].str.contains("corrupt|stale|close").any()
    np.testing.assert_allclose(market.prices["close"], prices["close"])
    expected_returns = np.log(prices.get("adj_close", prices["close"])).diff()
    np.testing.assert_allclose(compute_daily_returns(market.prices), expected_returns, atol=1e-12)
    expiries = market.quotes.drop_duplicates(["date", "expiry"]).merge(forwards, on=["date", "expiry"])
    assert (np.log(expiries["forward_x"] / expiries["forward_y"]).abs() / expiries["sd"]).mean() < 0.05
