"""Declarative definitions of the supported file layouts. `header` matches files against them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from oilkernel.market.options import InputKind

POINT_FIELD_PREFIX = "point_"


@dataclass(frozen=True)
class Layout:
    """The column names and conventions of one vendor's files."""

    name: str
    columns: str
    """Space-separated entries `field=alias|alias`, or `field` alone. Aliases are in `normalize_header` form."""
    required_headers: Sequence[str] = ()
    """Headers that must be present, which distinguish this layout from a similar one."""
    is_fallback: bool = False
    """Whether it ranks below every other layout that matches as many key fields."""
    month_first: bool = True
    """Whether the vendor writes March 4 as 03/04. If false, the order is unspecified."""
    strike_scale: float = 1
    fixed_point_scale: float = 1
    """The multiplier of prices that are exported as integers."""
    uses_sas_dates: bool = False
    """Whether ambiguous day counts start in 1960."""
    mapped_fields: Sequence[str] = ()
    """The fields that the user mapped. Their columns are not read as any other field."""
    type_codes: Mapping[str, str] = frozendict()
    """The vendor's option type codes, mapped to C and P."""
    is_futures: bool = False
    """Whether its options are always options on futures."""
    preamble_patterns: Mapping[str, str] = frozendict()
    """Regular expressions for the fields that appear once, above the header."""
    point_pattern: str = ""
    """For a wide grid, the regular expression of its volatilities' headers, in upper case with underscores for spaces.
    They become the fields `point_N`. Its groups are `moneyness`, `delta` or `coordinate` (any axis), and optionally
    `tenor` and `type`."""
    volatility_unit: Literal["percent", "decimal"] | None = None

    @property
    def is_grid(self) -> bool:
        """Whether it has implied volatilities instead of prices."""
        return bool(self.point_pattern) or ("implied_volatility" in self.aliases and "bid" not in self.aliases)

    def match_point_header(self, header: str) -> dict[str, str] | None:
        """Return the groups of `point_pattern` in `header`, or None if it does not match."""
        if not self.point_pattern:
            return None
        match = re.fullmatch(self.point_pattern, "_".join(header.upper().split()))
        return match.groupdict() if match else None

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """The accepted headers of each field, in order of preference."""
        entries = (entry.partition("=") for entry in self.columns.split())
        return {field: (aliases or field).split("|") for field, _, aliases in entries}


_EMPTY_LAYOUT = Layout("", "")


@dataclass(frozen=True, eq=False)
class InputSchema:
    """The required fields and supported layouts of one kind of input file."""

    name: str
    input_kind: InputKind
    columns_setting: str
    """The setting that maps fields to the user's column names."""
    required_field_sets: Sequence[str]
    """Alternative sets of space-separated fields. A file must have all fields of one set."""
    layouts: Sequence[Layout]
    """The generic layout, followed by the vendors' layouts."""
    common_layout: Layout = _EMPTY_LAYOUT
    """Columns that are accepted in every layout."""
    key_fields: str = ""
    """The space-separated fields by whose count matching layouts are ranked first."""
    reads_extra_columns: bool = False
    """Whether each unmatched column is also read, as the field `value_N`."""

    def override_columns(self, header_by_field: Mapping[Any, str]) -> InputSchema:
        """Return a schema that requires the user's columns, added to the generic layout or else to a vendor's."""
        if not header_by_field:
            return self
        overrides = " ".join(f"{field}={normalize_header(header)}" for field, header in header_by_field.items())
        field_sets = []
        for fields in map(str.split, self.required_field_sets):
            unused_fields = {"price", "settlement"} if "bid" in fields else set()  # a bid and ask take precedence
            field_sets.append(" ".join(dict.fromkeys(fields + [f for f in header_by_field if f not in unused_fields])))
        generic, *vendors = (
            replace(layout, columns=f"{layout.columns} {overrides}", mapped_fields=list(header_by_field))
            for layout in self.layouts
        )
        # A vendor that its required headers identify keeps its rank, and therefore its units.
        fallbacks = (replace(layout, is_fallback=not layout.required_headers) for layout in vendors)
        layouts = [replace(generic, name=self.columns_setting), *fallbacks]
        return replace(self, required_field_sets=field_sets, layouts=layouts)


def normalize_header(header: object) -> str:
    """Return `header` in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", str(header).casefold())


_DATASHOP_COLUMNS = (
    "date=quotedate expiry=expiration type=optiontype strike underlying=underlyingsymbol symbol=root"
    " bid=bid{0} ask=ask{0} spot_bid=underlyingbid{0} spot_ask=underlyingask{0}"
)
_THETADATA_COLUMNS = "date=date|created|timestamp expiry=expiration type=right strike bid ask symbol=symbol|root"
_SETTLEMENT_COLUMN = "settlement=settlement|settle|settleprice|settlementprice"
_QUOTE_DATE_COLUMN = "date=date|quotedate|tradedate|datadate|timestamp|datetime|quotedatetime|quotetime|datum|fecha"

_GRID_COLUMNS = (
    "date=date|dates|quotedate|tradedate|unnamed0 days=days|tenor|dte|daystoexpiry|daystomaturity|period"
    " expiry=expiry|expiration type=type|optiontype|cpflag|callput|putcall forward=forward|forwardprice"
    " underlying=symbol|ticker|underlying"
)
_GRID_LAYOUTS = (
    Layout(
        "plain grid",
        f"{_GRID_COLUMNS} strike moneyness delta"
        " implied_volatility=impliedvolatility|impliedvol|implvolatility|implvol|iv|volatility",
        month_first=False,
    ),
    Layout(
        "OptionMetrics volatility surface",
        "date days delta implied_volatility=implvolatility strike=implstrike type=cpflag underlying_id=secid",
        required_headers=["implvolatility", "days", "cpflag"],
        volatility_unit="decimal",
    ),
    Layout(
        "qmoms",
        "date days delta implied_volatility=implvolatility strike=k moneyness=mnes forward=f spot=s underlying_id=id",
        required_headers=["implvolatility", "mnes"],
        volatility_unit="decimal",
    ),
    Layout(
        "IVolatility surface",
        "date days=period strike out_of_the_money=outofthemoney type=callput implied_volatility=iv delta"
        " underlying=symbol",
        required_headers=["period", "outofthemoney"],
        volatility_unit="decimal",
    ),
    Layout(
        "Bloomberg by moneyness",
        f"{_GRID_COLUMNS} points spot=pxlast",
        point_pattern=r"(?P<tenor>\d+(?:DAY|MTH))_IMPVOL_(?P<moneyness>\d+(?:\.\d+)?)%MNY_DF",
        volatility_unit="percent",
    ),
    Layout(
        "Bloomberg by delta",
        f"{_GRID_COLUMNS} points spot=pxlast",
        point_pattern=r"(?P<tenor>\d+[DWMY])_(?P<type>CALL|PUT)_IMP_VOL_(?P<delta>\d+)DELTA_DFLT",
        volatility_unit="percent",
    ),
    Layout(
        "ORATS by delta",
        "date=tradedate expiry=expirdate points spot=stockprice|stkpx",
        point_pattern=r"VOL(?P<delta>\d{1,3})",
        volatility_unit="decimal",
    ),
    Layout(
        "wide grid",
        f"{_GRID_COLUMNS} points",
        point_pattern=r"(?P<coordinate>-?\d{1,4}(?:[.,]\d+)?)_?%?",
        month_first=False,
    ),
)

# `price` is the last trade price, which may be stale; `settlement` is set daily, with or without a trade.
QUOTE_SCHEMA = InputSchema(
    name="quotes",
    input_kind="quotes",
    columns_setting="data.columns",
    required_field_sets=[
        "strike bid ask",
        "strike price",
        "strike settlement",
        "strike call_bid call_ask put_bid put_ask",
        "strike call_settlement put_settlement",
        "symbol bid ask",  # an option symbol encodes the expiry, type and strike
        "symbol price",
        "symbol settlement",
        *(f"implied_volatility {axis}" for axis in ("moneyness", "delta", "strike", "out_of_the_money type")),
        "date points",  # the columns that match a layout's `point_pattern`
    ],
    key_fields="date expiry type strike bid ask call_bid call_ask put_bid put_ask call_settlement put_settlement",
    layouts=[
        Layout(
            "plain",
            f"date expiry=expiry|expiration type strike bid ask price {_SETTLEMENT_COLUMN} symbol=symbol|optionsymbol",
            month_first=False,
        ),
        Layout(
            "OptionMetrics",  # the long names are the column labels of WRDS spreadsheets
            "date=date|thedateofthisprice expiry=exdate|expirationdateoftheoption type=cpflag|ccallpput"
            " strike=strikeprice|strikepriceoftheoptiontimes1000 bid=bestbid|highestclosingbidacrossallexchanges"
            " ask=bestoffer|lowestclosingaskacrossallexchanges symbol=symbol|optionsymbol"
            " flag=ssflag|settlementflag|settlementflag0standard1nonstdenonstdexpdate"
            " size=contractsize underlying=ticker|tickersymbol underlying_id=secid|securityid",
            strike_scale=1000,
            uses_sas_dates=True,
        ),
        Layout("Cboe DataShop, close", _DATASHOP_COLUMNS.format("eod")),
        Layout("Cboe DataShop, 15:45", _DATASHOP_COLUMNS.format("1545")),
        Layout(
            "Cboe DataShop, intervals",
            _DATASHOP_COLUMNS.format("") + " date=quotedatetime",
            required_headers=["quotedatetime"],
        ),
        Layout(
            "DeltaNeutral",
            "date=datadate|quotedate expiry=expiration type strike bid ask symbol=optionsymbol|optionroot"
            " underlying=underlyingsymbol|underlying spot=underlyingprice|underlyinglast",
        ),
        Layout(
            "IVolatility",
            "date expiry=optionexpiration|expiration type=callput strike bid ask symbol=optionsymbol"
            " underlying=symbol spot=stockpriceclose",
        ),
        Layout(
            "OptionsDX",
            "date=quotedate expiry=expiredate strike call_bid=cbid call_ask=cask put_bid=pbid put_ask=pask"
            " spot=underlyinglast time=quotereadtime",
        ),
        Layout(
            "ORATS",
            "date=tradedate expiry=expirdate strike call_bid=cbidpx call_ask=caskpx put_bid=pbidpx put_ask=paskpx"
            " spot=stkpx",
        ),
        Layout("ThetaData", _THETADATA_COLUMNS),
        Layout(
            "ThetaData, version 2",
            f"{_THETADATA_COLUMNS} time=msofday",
            required_headers=["msofday"],
            strike_scale=1000,
        ),
        Layout("Alpha Vantage", "date expiry=expiration type strike bid ask symbol=contractid underlying=symbol"),
        Layout("DoltHub", "date expiry=expiration type=callput strike bid ask underlying=actsymbol"),
        Layout(
            "Cboe website",
            "expiry=expirationdate strike symbol=calls call_bid=bid call_ask=ask put_bid=bid2 put_ask=ask2",
            preamble_patterns={
                "date": r'Date:\s*([^"\n]*?\d{4}(?:[^"\n]{1,8}?\d:\d\d[^,;"\t\n]*)?)',
                "spot": r"Last:\s*([\d.]+)",
            },
        ),
        Layout(
            "yfinance",
            "symbol=contractsymbol strike bid ask size=contractsize date=date|quotedate"
            " expiry=expirationdate|expiration|expiry type=type|optiontype",
            required_headers=["contractsymbol"],
        ),
        Layout(
            "Databento",  # `side` is matched for the ranking; it contains no option types, so the symbols' replace it
            "date=tsrecv|tsevent symbol type=side bid=bidpx00 ask=askpx00 price=close|price",
            required_headers=["rtype", "publisherid"],
            fixed_point_scale=1e9,
        ),
        Layout(
            "Schwab",
            "date=date|quotedate|quotetimeinlong expiry=expirationdate type=putcall strike=strikeprice bid=bid|bidprice"
            " ask=ask|askprice symbol flag=nonstandard|isnonstandard",
            required_headers=["quotetimeinlong"],
        ),
        Layout(
            "Tradier",  # its `trade_date` is that of the last trade
            "date=date|quotedate|askdate|biddate expiry=expirationdate type=optiontype strike bid ask symbol"
            " size=contractsize",
            required_headers=["biddate"],
        ),
        Layout(
            "Bloomberg",
            "date=date|dates expiry=optexpiredt type=optputcall strike=optstrikepx bid=pxbid ask=pxask price=pxlast"
            " settlement=pxsettle spot=optundlpx",
            required_headers=["optstrikepx"],
        ),
        Layout(
            "CME settlements",
            "date=bizdt expiry=lasttrddt|matdt type=putcall strike=strkpx settlement=settleprice underlying=id|sym"
            " delivery=undlymmy",
            type_codes={"1": "C", "0": "P"},
            is_futures=True,
        ),
        Layout(
            "CME DataMine or option file",
            f"date=tradedate expiry=lasttradedate type=putcall strike=strikeprice|strike {_SETTLEMENT_COLUMN}"
            " underlying=productcode|productsymbol delivery_year=contractyear delivery_month=contractmonth",
            required_headers=["contractyear", "contractmonth"],
            is_futures=True,
        ),
        Layout(
            "Barchart futures options",
            "date expiry=expiry|expiration type strike bid ask settlement=last|latest",
            required_headers=["premium", "openint"],
            is_futures=True,
        ),
        Layout(
            "Barchart futures options, side by side",
            "date expiry=expiry|expiration strike call_settlement=last|latest put_settlement=last2|latest2",
            required_headers=["premium", "premium2"],
            is_futures=True,
        ),
        Layout(
            "plain, by other names",
            f"{_QUOTE_DATE_COLUMN}"
            " expiry=expiry|expiration|expirydate|expirationdate|expdate|maturity|maturitydate|échéance|verfall"
            "|vencimiento type=type|optiontype|putcall|callput|cp|right|side strike=strike|strikeprice|exerciseprice"
            f" bid=bid|bidprice ask=ask|askprice|offer price {_SETTLEMENT_COLUMN}|mid"
            " call_bid=callbid call_ask=callask put_bid=putbid put_ask=putask call_settlement=callsettle"
            " put_settlement=putsettle symbol=symbol|optionsymbol|contractsymbol|root",
            is_fallback=True,
            month_first=False,
        ),
        Layout(
            "option symbols",
            f"{_QUOTE_DATE_COLUMN}|windowstart bid=bid|bidprice ask=ask|askprice price=price|close|last|lastprice"
            f" {_SETTLEMENT_COLUMN}|mid|mark symbol=optionsymbol|contractsymbol|optionticker|symbol|ticker|contract",
            is_fallback=True,
            month_first=False,
        ),
        *_GRID_LAYOUTS,
    ],
    common_layout=Layout(
        "",
        "spot=spot|underlyingprice underlying=underlying|ticker|underlyingsymbol|underlyingticker"
        " time=time|quotetime|timestamp|snapshottime morning=amsettlement|settlementtime volume=volume|tradevolume"
        " future=futures|future|futuresprice|futureprice|futuressettle|underlyingsettle"
        " contract=contract|futurescontract|underlyingcontract|contractcode",
    ),
)

_DATE_COLUMN = "date=date|dates|observationdate|tradedate|datetime|timestamp|time|day|datum|fecha|unnamed0"

PRICE_SCHEMA = InputSchema(
    name="prices",
    input_kind="prices",
    columns_setting="data.price_columns",
    required_field_sets=["date close"],
    layouts=[
        Layout("plain, Yahoo or Stooq", "date close=close|price|spot|settle|settlement", month_first=False),
        Layout(
            "Compustat",  # the long names are the column labels of WRDS spreadsheets
            "date=date|datadate|datadatedailyprices close=price|prccd|priceclosedaily"
            " divisor=ajexdi|adjustmentfactorissuecumulativebyexdate underlying=tic|tickersymbol",
            uses_sas_dates=True,
        ),
        Layout(
            "CRSP",
            "date=date|dlycaldt|namesdate close=prc|dlyprc|priceorbidaskaverage underlying=tickersymbol"
            " divisor=cfacpr|dlycumfacpr|cumulativefactortoadjustprices underlying_id=permno",
            uses_sas_dates=True,
        ),
        Layout(
            "OptionMetrics",
            "date=date|thedateforthispricerecord close=close|closeorbidaskaverageifnegative underlying=tickersymbol"
            " multiplier=cfadj|cumulativeadjustmentfactor underlying_id=secid|securityid",
            uses_sas_dates=True,
        ),
        Layout("Bloomberg", "date close=pxlast|pxsettle|lastprice"),
        Layout("Nasdaq", "date close=closelast"),
        Layout("Barchart", "date=time close=last|latest"),
    ],
    common_layout=Layout("", f"{_DATE_COLUMN} adjusted=adjclose|adjustedclose underlying=ticker|symbol|underlying"),
)

MARKET_INDEX_SCHEMA = replace(
    PRICE_SCHEMA,
    name="market index",
    input_kind="market",
    columns_setting="data.market_columns",
    layouts=[*PRICE_SCHEMA.layouts, Layout("FRED", "date=observationdate|date close=sp500|nasdaqcom|djia|value")],
)

VOLATILITY_INDEX_SCHEMA = replace(
    PRICE_SCHEMA,
    name="volatility index",
    input_kind="index",
    columns_setting="data.index_columns",
    layouts=[
        Layout("plain", "date close=close|index|ivx|closelast|pxlast", month_first=False),
        Layout("FRED or Cboe", "date=observationdate|date close=ovxcls|vixcls|gvzcls|value|ovx|vix|gvz"),
    ],
)

# The field rate_N is the rate for a maturity of N days.
RATE_SCHEMA = InputSchema(
    name="rates",
    input_kind="rates",
    columns_setting="data.rate_columns",
    required_field_sets=["date rate", *(f"date rate_{days}" for days in (1, 30, 91, 182, 365))],
    layouts=[
        Layout("plain or OptionMetrics zero curve", "date rate days", month_first=False),
        Layout(
            "FRED",
            "date=observationdate|date rate=value rate_1=dff|effr|sofr rate_30=dgs1mo|dtb4wk rate_91=dgs3mo|dtb3"
            " rate_182=dgs6mo|dtb6 rate_365=dgs1|dtb1yr",
        ),
        Layout(
            "US Treasury",
            "date rate_30=1mo rate_45=15month rate_61=2mo rate_91=3mo rate_122=4mo rate_182=6mo rate_365=1yr",
        ),
    ],
    common_layout=Layout("", _DATE_COLUMN),
)

CONTROL_SCHEMA = InputSchema(
    name="controls",
    input_kind="controls",
    columns_setting="data.control_columns",
    required_field_sets=["date"],
    layouts=[Layout("plain", f"{_DATE_COLUMN}|week|weekof|weekending|month|period", month_first=False)],
    reads_extra_columns=True,
)

BENCHMARK_FORECAST_SCHEMA = InputSchema(
    name="rivals",
    input_kind="rivals",
    columns_setting="data.rival_columns",
    required_field_sets=["date horizon model log_score pit"],
    layouts=[Layout("plain", "date horizon model log_score=logscore pit", month_first=False)],
)

EVENT_SCHEMA = InputSchema(
    name="dated events",
    input_kind="events",
    columns_setting="data.event_columns",
    required_field_sets=["date label"],
    layouts=[
        Layout(
            "plain",
            f"{_DATE_COLUMN}|eventdate label=label|event|eventname|name|title|headline|description",
            month_first=False,
        )
    ],
)

PRIMARY_SCHEMAS = (QUOTE_SCHEMA, PRICE_SCHEMA, RATE_SCHEMA)
"""The schemas of the files that users commonly store in the same directory."""
