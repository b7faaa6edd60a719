"""Options for reading input files and selecting the sample, and the kinds of input file.

The Snakefile imports this module during planning, so it must not import NumPy or pandas.
"""

from datetime import date
from typing import Literal, Self
lazy from zoneinfo import available_timezones

from pydantic import Field, PositiveFloat, field_validator, model_validator

from oilkernel.core.options import Options

UTF_8 = "utf-8"

InputKind = Literal["quotes", "prices", "rates", "market", "index", "controls", "rivals", "events"]
INPUT_KINDS: frozendict[InputKind, str] = frozendict(
    {
        "quotes": "option quotes",
        "prices": "closing prices of the underlying",
        "rates": "interest rates",
        "market": "closing prices of a stock index",
        "index": "a volatility index, such as OVX",
        "controls": "additional regressors, by date",
        "rivals": "forecasts of your own benchmark models, for the forecast evaluation",
        "events": "dates and labels of events, for the event study",
    }
)
"""The description of each kind of input file, by its name on the command line and in the `files` settings."""

ContractField = Literal["expiry", "type", "strike", "underlying", "symbol", "flag", "contract", "morning"]
SideField = Literal["call_bid", "call_ask", "put_bid", "put_ask", "call_settlement", "put_settlement"]
GridField = Literal["implied_volatility", "days", "moneyness", "delta", "forward"]
QuoteField = Literal[
    "date", "time", "bid", "ask", "price", "settlement", "volume", "spot", "future", ContractField, SideField, GridField
]
PriceField = Literal["date", "close", "adjusted", "divisor", "multiplier", "underlying"]


class ReadingOptions(Options):
    """Options for parsing input files, for what their headers do not specify: the `data` settings."""

    kind: Literal["spot", "futures"] | None = Field(
        default=None,
        description="Whether the options are written on a spot asset or on futures. If unset, it is inferred from "
        "the files.",
    )
    underlying: str | None = Field(
        default=None, description="The ticker or product code to read. It is required if the files contain several."
    )
    columns: dict[QuoteField, str] = Field(
        default={}, description="The header of each column of the quotes that is not recognized automatically."
    )
    strike_scale: PositiveFloat | None = Field(
        default=None,
        description="The factor by which the file's strikes are multiplied, such as 100 for strikes in cents. If "
        "unset, it is inferred.",
    )
    price_columns: dict[PriceField, str] = Field(
        default={}, description="The same as `data.columns`, for the underlying's closing prices."
    )
    market_columns: dict[PriceField, str] = Field(
        default={}, description="The same as `data.columns`, for the stock index."
    )
    index_columns: dict[Literal["date", "close"], str] = Field(
        default={}, description="The same as `data.columns`, for the volatility index."
    )
    rate_columns: dict[Literal["date", "rate", "days"], str] = Field(
        default={}, description="The same as `data.columns`, for the interest rates."
    )
    control_columns: dict[Literal["date"], str] = Field(
        default={}, description="The same as `data.columns`, for the controls."
    )
    rival_columns: dict[Literal["date", "horizon", "model", "log_score", "pit"], str] = Field(
        default={}, description="The same as `data.columns`, for the forecasts of your benchmark models."
    )
    event_columns: dict[Literal["date", "label"], str] = Field(
        default={}, description="The same as `data.columns`, for the events."
    )
    encoding: str | dict[InputKind, str] = Field(
        default=UTF_8,
        description="The encoding of all text files, such as `cp1252`, or that of each kind of file, as in "
        "`{quotes: utf-16}`.",
    )
    rate_unit: Literal["percent", "decimal"] = Field(default="percent", description="The unit of the interest rates.")
    volatility_unit: Literal["percent", "decimal"] | None = Field(
        default=None,
        description="The unit of a grid's implied volatilities. If unset, it is inferred from the layout or the "
        "values.",
    )
    grid_axis: Literal["moneyness", "delta", "strike"] | None = Field(
        default=None,
        description="The meaning of a wide grid's numeric column headers. If unset, it is inferred from the values.",
    )
    date_order: Literal["day_first", "month_first"] | None = Field(
        default=None,
        description="The order of day and month in a date such as 03/04/2021. If unset, it is inferred from the file.",
    )
    date_origin: date | None = Field(
        default=None,
        description="The origin of dates that are stored as numbers, such as 1960-01-01 for SAS and Stata. If "
        "unset, it is inferred from the file.",
    )
    time_zone: str | None = Field(
        default=None,
        description="The exchange's time zone, such as `America/New_York`, to which UTC timestamps are converted. "
        "It is required if their trading day is ambiguous.",
    )
    decimal_mark: Literal["point", "comma"] | None = Field(
        default=None, description="The decimal separator. If unset, it is inferred from the file."
    )
    quote_date: date | None = Field(
        default=None, description="The date of an option chain whose file has none. `--date` sets it."
    )
    expiry: date | None = Field(
        default=None,
        description="The expiry of an option chain whose file has none, or the only expiry to use. `--expiry` sets it.",
    )
    splits: dict[date, PositiveFloat] = Field(
        default={},
        description="The ratio of the new price to the old on each split date. A ratio of 1 declares a real price "
        "move.",
    )
    validate_closes: bool = Field(
        default=True,
        description="Whether the dates and the level of the closing prices are validated against put-call parity.",
    )

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | dict[InputKind, str]) -> str | dict[InputKind, str]:
        for name in [encoding] if isinstance(encoding, str) else encoding.values():
            try:
                "a".encode(name)
            except LookupError:
                raise ValueError(f"unknown text encoding '{name}'; try utf-16 or cp1252") from None
        return encoding

    @field_validator("time_zone")
    @classmethod
    def _check_time_zone(cls, time_zone: str | None) -> str | None:
        if time_zone is not None and time_zone not in available_timezones():
            raise ValueError(f"unknown time zone '{time_zone}'; use an IANA name, such as America/New_York")
        return time_zone

    def get_encoding(self, input_kind: InputKind) -> str:
        """Return the text encoding of the files of `input_kind`."""
        return self.encoding if isinstance(self.encoding, str) else self.encoding.get(input_kind, UTF_8)


class SampleOptions(Options):
    """Options for selecting the dates, maturities and quotes of the sample: the `sample` settings."""

    start: date | None = Field(
        default=None,
        description="The first date of the sample. If unset, it is the first quote date, or for the target "
        "`public` the original study's first date.",
    )
    end: date | None = Field(
        default=None,
        description="The last date of the sample; no later data is used. If unset, it is the last quote date, or "
        "for the target `public` the original study's last date.",
    )
    min_days: int = Field(
        default=5,
        ge=1,
        description="The shortest maturity to keep, in calendar days. It is lowered to the shortest horizon if "
        "necessary.",
    )
    max_days: int = Field(
        default=35,
        le=1100,
        description="The longest maturity to keep, in calendar days. It is raised to the longest horizon if necessary.",
    )
    puts: Literal["out_of_the_money", "in_the_money"] = Field(
        default="out_of_the_money",
        description="Which puts are used. `out_of_the_money` keeps out-of-the-money calls and puts; `in_the_money` "
        "keeps all calls and the in-the-money puts.",
    )
    exercise: Literal["auto", "european", "american"] = Field(
        default="auto",
        description="The treatment of the early-exercise premium. `american` removes it, `european` leaves it, and "
        "`auto` removes it if the quotes show one.",
    )
    parity_strikes: int = Field(
        default=6, ge=1, description="The number of strikes from which put-call parity estimates each forward."
    )
    min_quotes: int = Field(default=6, ge=1, description="The number of usable quotes below which a day is skipped.")
    spread_of_price: float = Field(
        default=0.02,
        ge=0,
        description="The half-spread assumed for an option that has a single price, as a fraction of that price.",
    )
    spread_of_spot: PositiveFloat = Field(
        default=0.0002, description="The lower bound of that half-spread, as a fraction of the underlying's price."
    )
    volatility_error: PositiveFloat = Field(
        default=0.5,
        description="The smallest measurement error of a point in an implied-volatility grid, in volatility points.",
    )

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.min_days > self.max_days:
            raise ValueError(f"min_days is above max_days ({self.min_days} > {self.max_days})")
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start is after end ({self.start} > {self.end})")
        return self

    def widen_window(self, horizons: list[int]) -> Self:
        """Return a copy whose maturity window includes `horizons`."""
        days = [self.min_days, self.max_days, *horizons]
        return self.model_copy(update={"min_days": min(days), "max_days": max(days)})
