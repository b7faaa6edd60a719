"""The quote date and expiry of a downloaded option chain, from its footer or file name."""

import re
from contextlib import suppress
from datetime import date
from pathlib import PurePath

from oilkernel.market.io.raw_table import RawTable

_BARCHART_FOOTER_PATTERN = re.compile(r"Barchart\.com as of (\d\d)-(\d\d)-(\d{4})( \d+:\d\d ?[ap]m)?", re.IGNORECASE)
_BARCHART_DATE_PATTERN = re.compile(r"-options-.*-(\d\d)-(\d\d)-(\d{4})(?!\d)")
_BARCHART_EXPIRY_PATTERN = re.compile(r"-exp-(?:(\d\d)_(\d\d)_(\d\d)|20(\d\d)-(\d\d)-(\d\d))(?!\d)")
_ISO_DATE_PATTERN = re.compile(r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?!\d)")


def find_barchart_timestamp(table: RawTable) -> str | None:
    """Return the download's ISO date, and time if known, from Barchart's footer or file name."""
    if match := _BARCHART_FOOTER_PATTERN.search(table.footer):
        return f"{match[3]}-{match[1]}-{match[2]}{match[4] or ''}"
    match = _BARCHART_DATE_PATTERN.search(PurePath(table.source_name).name)
    return f"{match[3]}-{match[1]}-{match[2]}" if match else None


def find_barchart_expiry(table: RawTable) -> date | None:
    """Return the expiry in a Barchart file name, such as `...-exp-06_16_25-...`."""
    match = _BARCHART_EXPIRY_PATTERN.search(PurePath(table.source_name).name)
    if not match:
        return None
    year, month, day = match.group(3, 1, 2) if match[1] else match.group(4, 5, 6)
    return _build_date(f"20{year}", month, day)


def find_iso_dates(table: RawTable) -> set[date]:
    """Return the dates, such as 2025-03-04 or 20250304, in the file name."""
    matches = _ISO_DATE_PATTERN.findall(PurePath(table.source_name).name)
    return {day for parts in matches if (day := _build_date(*parts))}


def _build_date(year: str, month: str, day: str) -> date | None:
    with suppress(ValueError):
        return date(int(year), int(month), int(day))
    return None
