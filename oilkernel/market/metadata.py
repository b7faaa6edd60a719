"""The description of a loaded market, stored as data/about.json.

Field names are JSON keys of existing results directories. This module must import no numerical library.
"""

from typing import Literal

from pydantic import BaseModel

MATERIAL_PREMIUM_POINTS = 0.5  # volatility points
FORWARD_SOURCES = frozendict(
    parity="put-call parity", smile="the smile", close="the close and the interest rate", future="the futures price"
)

type CloseSource = Literal["price file", "spot column", "put-call parity", "options' own futures"]


class InputFileMetadata(BaseModel):
    """The detected layout, units, columns and unreadable rows of one input file."""

    kind: str
    name: str
    layout: str
    units: str
    columns: dict[str, str]
    unreadable: list[str]
    simulated: bool


class Split(BaseModel):
    """A split of the underlying, and the source of the evidence for it."""

    date: str
    ratio: float
    """The price after the split divided by the price before it: 8 for a 1-for-8 reverse split."""
    source: str


class EarlyExerciseMetadata(BaseModel):
    """The size of the quotes' early-exercise premium, and whether it was removed."""

    removed: bool = False
    premiums: dict[str, float] = {}
    """The premium in at-the-money volatility points, maximized over expiries, for evenly spaced days including the
    last. Unless `removed`, it is 0 on days when European parity fits equally well."""
    phase_in_days: list[str] = []
    """The days on which only part of the premium was removed. None was removed before them."""

    @property
    def has_material_premium(self) -> bool:
        """Whether the premium exceeds `MATERIAL_PREMIUM_POINTS` on any sampled day."""
        return any(map(self.has_material_premium_on, self.premiums))

    def has_material_premium_on(self, day: str) -> bool:
        """Return whether the premium on `day`, an ISO date, exceeds `MATERIAL_PREMIUM_POINTS`."""
        return self.premiums.get(day, 0) > MATERIAL_PREMIUM_POINTS

    def format_summary(self) -> str:
        """Return a one-line summary for the command line."""
        if not self.premiums:
            return "Early exercise: the quotes are treated as European"
        day_count, max_premium = len(self.premiums), max(self.premiums.values())
        size = f"up to {max_premium:.2f} points of volatility at the money"
        scope = f" on {day_count} days spread over the sample" if day_count > 1 else ""
        if self.removed:
            scope += f"; phased in from {self.phase_in_days[0]}" if self.phase_in_days else ""
            return f"Early exercise: the quotes are treated as American, and their premium is removed ({size}{scope})"
        if not max_premium:
            return f"Early exercise: the quotes show no clear premium{scope}, and are treated as European"
        hint = "; sample.exercise=american removes it" if self.has_material_premium else ""
        return f"Early exercise: the quotes show a premium of {size}{scope}, which is not removed{hint}"


class MarketMetadata(BaseModel):
    """The sources, date range and validation results of a market."""

    underlying: str
    simulated: bool
    files: list[InputFileMetadata]
    closes_from: CloseSource
    splits: list[Split]
    rescaled_days: int
    """The number of days whose split-adjusted close was converted to the scale of the strikes."""
    undiscounted_days: int
    first_day: str
    last_day: str
    days: int
    kind: Literal["spot", "futures"] = "spot"
    forward_counts: dict[str, int] = {}
    """The number of expiries, summed over days, whose forward came from each of `FORWARD_SOURCES`."""
    futures_style_days: int = 0
    """The number of days whose premiums are not discounted, because put-call parity shows futures-style margin."""
    quoted_as: Literal["prices", "volatilities"] = "prices"
    findings: list[str] = []
    """One message for each change or exclusion made by the validation of closes and days."""
    exercise: EarlyExerciseMetadata = EarlyExerciseMetadata()

    def format_forward_summary(self) -> str:
        """Return a one-line summary of `forward_counts` for the command line."""
        counts = (f"{count:,} from {FORWARD_SOURCES[source]}" for source, count in self.forward_counts.items())
        return f"Forwards: {', '.join(counts)}"
