"""Conventions of options on futures: contract codes such as CLH11, implicit expiries and strikes in cents."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from oilkernel.core.calendar import to_day_array
from oilkernel.core.validation import BoolArray, FloatArray, IntArray
from oilkernel.market.io.option_symbols import FUTURES_OPTION_PATTERN, MONTH_CODES, matches_any
from oilkernel.market.io.raw_table import NULL_TOKENS, RawTable, factorize_text, map_text
from oilkernel.market.options import ReadingOptions
from oilkernel.market.readers import cme_products

_CONTRACT_CODE_PATTERN = re.compile(
    rf"(?:\./|/)?(?P<product>[A-Z0-9]{{0,2}}[A-Z0-9])\s?(?P<month>[{MONTH_CODES}])(?P<year>\d{{4}}|\d\d?)"
    r"(?:[ _]?[CP] *\d.*|[|.].*)?"
)
_STOCK_TICKER_PATTERN = re.compile(r"[A-Z]{4}\d")  # São Paulo's tickers, such as ABEV3, resemble contract codes
_AMBIGUOUS_ROOTS = ({"ON", "ON1"}, {"SO", "SO1"})  # also a stock's standard and adjusted roots
_MAX_CRUDE_OIL_STRIKE = 500  # in dollars, for a chain's median strike


def derive_futures_fields(table: RawTable, options: ReadingOptions) -> bool:
    """Move any futures contract codes to the field `contract`, and return whether the options are on futures.

    Weekly options get the ticker of the monthly ones, unless `options.underlying` selects one weekly code.
    """
    is_futures = _derive_contract_field(table)
    field = "underlying" if "underlying" in table else "symbol"
    if field not in table or not (is_futures or matches_any(table, field, cme_products.OPTION_CODE_PATTERN)):
        return is_futures
    texts, codes = factorize_text(table.data[field])
    products = texts.to_pylist()
    distinct_products = set(products) - NULL_TOKENS
    if distinct_products.isdisjoint(cme_products.WEEKLY_PRODUCTS):
        return is_futures
    if not is_futures or "symbol" in table:
        table.raise_if_batch()
    is_stock = options.kind == "spot" or (options.kind is None and distinct_products in _AMBIGUOUS_ROOTS)
    if is_stock and not is_futures:
        return False
    requested, header = (options.underlying or "").upper(), table.headers[field]
    tickers = [code if code == requested else cme_products.get_monthly_code(code) for code in products]
    table.drop_column("symbol")  # its final digit would denote a non-standard contract
    table.set_column("underlying", pa.DictionaryArray.from_arrays(codes, tickers), header)
    return True


def _derive_contract_field(table: RawTable) -> bool:
    if "future" in table and not table.has_any_row(~map_text(table.data["future"], NULL_TOKENS.__contains__)):
        table.drop_column("future")
    candidate_fields = ("contract", "underlying", "symbol", "future")
    if code_fields := [field for field in candidate_fields if field in table and _has_contract_codes(table, field)]:
        column, header = table.data[code_fields[0]], table.headers[code_fields[0]]
        for field in code_fields:
            table.drop_column(field)
        table.set_column("contract", column, header)
        if "underlying" not in table and "symbol" not in table:
            texts, codes = factorize_text(column)
            matches = map(_CONTRACT_CODE_PATTERN.fullmatch, texts.to_pylist())
            products = [match["product"] if match else "" for match in matches]
            table.set_column("underlying", pa.DictionaryArray.from_arrays(codes, products), header)
    elif "underlying" in table and ("delivery" in table or "delivery_month" in table):
        header = table.headers.get("delivery_month") or table.headers["delivery"]
        table.set_column("contract", _build_contract_codes(table), header)
    else:
        table.drop_column("contract")  # it may identify the options rather than futures
    return table.layout.is_futures or "contract" in table or "future" in table


def _has_contract_codes(table: RawTable, field: str) -> bool:
    """Return whether over 90% of the sampled cells are contract codes. An adjusted root such as XOM1 also matches."""

    def is_contract_code(text: str) -> bool:
        is_stock_ticker = field != "contract" and _STOCK_TICKER_PATTERN.fullmatch(text)
        is_product_code = text in cme_products.WEEKLY_PRODUCTS  # OG1 is not February's contract of product O
        return bool(_CONTRACT_CODE_PATTERN.fullmatch(text)) and not is_stock_ticker and not is_product_code

    if matches_any(table, field, FUTURES_OPTION_PATTERN):  # the other rows can be spreads
        return True
    non_null_counts = table.count_sample_matches(field, lambda text: text not in NULL_TOKENS)
    return table.get_common_result(table.count_sample_matches(field, is_contract_code) > 0.9 * non_null_counts)


def _build_contract_codes(table: RawTable) -> pa.Array:
    """Build contract codes from the product and the delivery year and month."""

    def parse_digits(field: str, digits: slice) -> IntArray:
        return map_text(table.data[field], lambda text: int(text[digits]) if text[digits].isdigit() else 0, r"\.0*$")

    if "delivery" in table:  # YYYYMM or YYYYMMDD
        years, months = parse_digits("delivery", slice(4)), parse_digits("delivery", slice(4, 6))
    else:
        years, months = parse_digits("delivery_year", slice(4)), parse_digits("delivery_month", slice(2))
    product_texts, product_codes = factorize_text(table.data["underlying"])
    products = product_texts.to_pylist()
    if "delivery" in table:  # the month is the future's, whereas a weekly code takes the month of its expiry
        products = list(map(cme_products.get_monthly_code, products))
    codes, contracts = pd.MultiIndex.from_arrays([product_codes, months, years]).factorize()
    texts = [
        f"{products[index]}{MONTH_CODES[month - 1]}{year % 100:02}" if 1 <= month <= 12 else ""
        for index, month, year in contracts
    ]
    return pa.DictionaryArray.from_arrays(codes, pa.array(texts, pa.string()))


def parse_contract_codes(column: pa.ChunkedArray, quote_days: IntArray) -> pd.DataFrame:
    """Return each row's `contract`, in the form CLH11, and its option's `expiry` (NaN if no rule is known)."""
    texts, text_codes = factorize_text(column)
    quote_years = to_day_array(quote_days).astype("datetime64[Y]").astype(int) + 1970
    pair_codes, pairs = pd.MultiIndex.from_arrays([text_codes, quote_years]).factorize()
    records = [_parse_contract_code(texts[code].as_py(), year) for code, year in pairs]
    contracts = pd.DataFrame(records, columns=["contract", "expiry"]).astype({"contract": "category", "expiry": float})
    return contracts.take(pair_codes).reset_index(drop=True)


def _parse_contract_code(text: str, quote_year: int) -> tuple[str | None, int | None]:
    match = _CONTRACT_CODE_PATTERN.fullmatch(text)
    if not match:
        return None, None
    year = quote_year + (int(match["year"]) - quote_year) % 10 ** len(match["year"])
    month = np.datetime64(f"{year:04}-{MONTH_CODES.index(match['month']) + 1:02}")
    product, delivery_month, expiry = cme_products.resolve_option(match["product"], month)
    years_since_1970, month_index = divmod(int(delivery_month.astype(np.intp)), 12)
    contract = f"{product}{MONTH_CODES[month_index]}{(1970 + years_since_1970) % 100:02}"
    return contract, None if expiry is None else int(expiry.astype(np.intp))


def is_futures_row(table: RawTable, rows: IntArray) -> BoolArray:
    """Return a mask of the `rows` that are futures, which exchanges list in the same file with no option type."""
    if "type" not in table:
        return np.zeros(len(rows), dtype=bool)
    return np.asarray(map_text(table.data["type"], {"F", "FUT", "FUTURE", *NULL_TOKENS}.__contains__)[rows])


def infer_strike_scales(quotes: pd.DataFrame, table: RawTable, default_scale: float = 1) -> FloatArray:
    """Return for each row the power of ten by which its day's strikes are scaled.

    CME writes 6150 or 61.50, depending on the file and the year. By put-call parity, put minus call has a slope of
    one in the unscaled strike. `default_scale` applies if neither parity nor the futures price gives a scale.
    """
    key = ["date", "days", "strike"]
    priced = quotes[quotes["bid"] > 0].assign(mid=lambda rows: (rows["bid"] + rows["ask"]) / 2)
    calls, puts = (priced[priced["is_call"] == is_call].groupby(key)["mid"].median() for is_call in (True, False))
    differences = (puts - calls).dropna().sort_index().reset_index().set_index(key[:2]).groupby(key[:2]).diff()
    estimates = (differences["strike"] / differences["mid"]).groupby("date").median()
    scales = 10 ** np.log10(estimates[estimates > 0]).round()
    scales = scales[(estimates / scales).reindex(scales.index).between(0.8, 1.25)].clip(lower=1)
    if "future" in quotes:
        moneyness = (quotes["strike"] / quotes["future"])[quotes["future"] > 0].groupby(quotes["date"]).median()
        scales = scales.combine_first(pd.Series(np.where(moneyness.between(20, 500), 100.0, 1.0), moneyness.index))
    is_crude_oil = "contract" in quotes and re.fullmatch(r"(CL|BZ)\w{3}", str(quotes["contract"].iloc[0]))
    if is_crude_oil and quotes["strike"].median() > _MAX_CRUDE_OIL_STRIKE:
        default_scale = 100
    daily_scales = scales.reindex(np.unique(quotes["date"]))
    if not (daily_scales == daily_scales.iloc[0]).all():
        table.raise_if_batch()
    return np.asarray(quotes["date"].map(daily_scales.ffill().bfill().fillna(default_scale)))
