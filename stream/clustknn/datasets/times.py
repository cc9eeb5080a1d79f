"""The ways that files write times. Each parser gives milliseconds since 1970 in UTC."""

from functools import partial

import polars as pl

from clustknn.datasets.options import ReadOptions
from clustknn.datasets.readings import Parser, Rules, first_of, lenient_numbers
from clustknn.errors import UserError
from clustknn.times import MOST_AHEAD, SECONDS_BELOW, now

DAY = 86_400_000
SPREADSHEET_1970 = 25_569
"""The serial number that spreadsheets give to 1 January 1970."""

ZONE = r"(?<zone>Z|UTC|GMT|(?:UTC|GMT)?(?<sign>[+-])(?<hours>[01]\d|2[0-3])(?::?(?<minutes>[0-5]\d))?)"
CLOCK = r"(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d)(?:[.,](?<fraction>\d+))?)?"
MOMENT = rf"(?i)^(?<date>.+?)(?:[T\s,]+{CLOCK}\s*(?<half>[AP]M)?\s*{ZONE}?)?$"

# With every separator made a hyphen. The shape comes first, because %Y alone would read 24 as the year 24.
Dates = dict[str, str]
PLAIN_DATES = {r"^\d{4}-\d": "%Y-%m-%d", r"^\d+-\D+-\d{4}$": "%d-%B-%Y", r"^\D+-\d+-\d{4}$": "%B-%d-%Y"}
ORDERS = {"day-first": "%d-%m", "month-first": "%m-%d"}


def time_rules(options: ReadOptions) -> Rules:
    zone = options.timezone
    clocks = "" if zone == "UTC" else f", or the clocks in {zone} skipped or repeated it"
    return Rules(
        role="time",
        flag="--date-format",
        ways=_ways(options.date_format, zone),
        low=1,
        high=now() + MOST_AHEAD,
        unreadable=f"is not a time, or not written as the others are{clocks}; "
        "--date-format names the form, and --columns time= reads the file without times",
        outside="is not between 1970 and an hour from now; if it is misread, --date-format names the form",
    )


def _ways(chosen: str | None, zone: str) -> dict[str, Parser]:
    plain = partial(_written, dates=PLAIN_DATES, zone=zone)
    ways: dict[str, Parser] = {
        "epoch": lambda texts: first_of(texts, _epoch, _rfc_3339, plain),
        "spreadsheet": partial(_spreadsheet, zone=zone),
    }
    for name, order in ORDERS.items():
        # 01/02/03 may also begin with its year, so a short year is read only once the order is given.
        dates = {r"-\d{4}$": f"{order}-%Y"} | ({r"^\d\d?-\d\d?-\d\d$": f"{order}-%y"} if chosen else {})
        ways[name] = partial(_written, dates=dates, zone=zone)
    if chosen:
        return {chosen: ways.get(chosen, partial(_patterned, pattern=chosen, zone=zone))}
    for pattern, digits in (("%Y%m%d", 8), ("%Y%m%d%H%M", 12), ("%Y%m%d%H%M%S", 14)):
        ways[pattern] = partial(_compact, pattern=pattern, digits=digits, zone=zone)
    return ways


def _epoch(texts: pl.Series) -> pl.Series:
    number = pl.lit(lenient_numbers(texts))
    return pl.select(
        pl.when(number < SECONDS_BELOW).then(number * 1000).otherwise(number).round()
    ).to_series()


def _spreadsheet(texts: pl.Series, zone: str) -> pl.Series:
    wall = ((lenient_numbers(texts) - SPREADSHEET_1970) * DAY).round()
    return _from_wall_clock(wall.set(~wall.is_between(0, 1e14), None), zone)


def _rfc_3339(texts: pl.Series) -> pl.Series:
    """The commonest written form, read several times faster than by `_written`."""
    moments = texts.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="ms", strict=False, cache=False)
    return moments.dt.epoch("ms").cast(pl.Float64).set(texts.str.slice(4, 1) != "-", None)


def _compact(texts: pl.Series, pattern: str, digits: int, zone: str) -> pl.Series:
    return _patterned(texts.set(texts.str.len_bytes() != digits, None), pattern, zone)


def _patterned(texts: pl.Series, pattern: str, zone: str) -> pl.Series:
    try:
        moments = texts.str.to_datetime(pattern, time_unit="ms", strict=False)
    except pl.exceptions.PolarsError as error:
        raise UserError(f"--date-format: {str(error).splitlines()[0]}") from None
    values = moments.dt.epoch("ms").cast(pl.Float64)
    return _from_wall_clock(values, zone) if moments.dtype == pl.Datetime("ms", None) else values


def _written(texts: pl.Series, dates: Dates, zone: str) -> pl.Series:
    """A date in one of the given forms, then perhaps a time of day, then perhaps a zone."""
    parts = texts.str.extract_groups(MOMENT).struct.unnest()
    date = pl.col("date").str.replace_all(r"[\s./,-]+", "-")
    days = [
        pl.when(date.str.contains(shape)).then(date).str.to_date(form, strict=False)
        for shape, form in dates.items()
    ]
    half = pl.col("half").str.to_uppercase()
    hour = pl.when(half.is_null()).then(_field("hour")).otherwise(_field("hour") % 12 + 12 * (half == "PM"))
    seconds = (hour * 60 + _field("minute")) * 60 + _field("second")
    thousandths = (
        pl.col("fraction").str.pad_end(3, "0").str.head(3).cast(pl.Float64, strict=False).fill_null(0)
    )
    offset = (_field("hours") * 60 + _field("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    wall, ahead = parts.select(
        wall=pl.coalesce(days).dt.epoch("ms") + seconds * 1000 + thousandths, ahead=offset * 60_000
    )
    return (wall - ahead).zip_with(parts["zone"].is_not_null(), _from_wall_clock(wall, zone))


def _field(name: str) -> pl.Expr:
    return pl.col(name).fill_null("0").cast(pl.Float64, strict=False)


def _from_wall_clock(wall: pl.Series, zone: str) -> pl.Series:
    moments = wall.cast(pl.Int64).cast(pl.Datetime("ms"))
    return (
        moments.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        .dt.epoch("ms")
        .cast(pl.Float64)
    )
