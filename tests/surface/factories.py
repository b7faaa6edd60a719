"""Synthetic option quotes from a known distribution."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import norm

DATE = pd.Timestamp("2024-05-08")


@dataclass(frozen=True)
class LognormalMixture:
    """A `Surface` whose forward moves by +`jump` or -`jump` with equal probability, and then diffuses."""

    volatility: float
    jump: float = 0.0

    def _standardize(self, x, maturity):
        sd = self.volatility * np.sqrt(maturity)
        return [(np.asarray(x) - np.log1p(move)) / sd + sd / 2 for move in (-self.jump, self.jump)], sd

    def pdf(self, x, maturity):
        scores, sd = self._standardize(x, maturity)
        return np.mean(norm.pdf(scores), axis=0) / sd

    def cdf(self, x, maturity):
        return np.mean(norm.cdf(self._standardize(x, maturity)[0]), axis=0)

    def call(self, strikes, maturity):
        (down, up), sd = self._standardize(np.log(strikes), maturity)
        asset_leg = (1 - self.jump) * norm.sf(down - sd) + (1 + self.jump) * norm.sf(up - sd)
        return (asset_leg - strikes * (norm.sf(down) + norm.sf(up))) / 2


def make_surface_quotes(surface, days=(5, 16, 30), strikes=range(70, 131), min_half_spread=0.01, date=DATE):
    """Return raw quotes for a spot of 100. The half-spread is `min_half_spread` plus 1% of the time value."""
    strikes, frames = np.array(strikes, dtype=float), []
    for days_to_expiry in days:
        call = 100 * surface.call(strikes / 100, days_to_expiry / 365)
        half_spread = min_half_spread + 0.01 * (call - np.maximum(100 - strikes, 0))
        for side, mid in {"C": call, "P": call - 100 + strikes}.items():
            quotes = {
                "type": side,
                "strike": strikes,
                "bid": np.maximum(mid - half_spread, 0),
                "ask": mid + half_spread,
            }
            frames.append(pd.DataFrame({"date": date, "expiry": date + pd.Timedelta(days=days_to_expiry), **quotes}))
    return pd.concat(frames, ignore_index=True).assign(spot=100.0)


def count_modes(log_density):
    """Count the local maxima along the last axis."""
    is_increasing = np.diff(log_density) > 0
    return (is_increasing[..., :-1] & ~is_increasing[..., 1:]).sum(axis=-1)
