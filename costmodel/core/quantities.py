"""Numbers as people type them: `15T`, `1.4e12`, `15,000,000`, `8k` for a length in tokens, `$5M`, `50 ms` and `40%`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Annotated

from pydantic import BeforeValidator

from costmodel.core.errors import quoted

LARGEST = Decimal("1e300")


class Suffixes(dict[str, int | Fraction]):
    """What may follow a number, in lower case, and how many of the field's own unit each stands for."""

    def __init__(self, factors: Mapping[str, int | Fraction], advice: str) -> None:
        super().__init__(factors)
        self.advice = advice


def _spelled(factors: Mapping[str, int | Fraction]) -> dict[str, int | Fraction]:
    """Each key holds the spellings of one unit, with commas between them."""
    return {spelling: factor for spellings, factor in factors.items() for spelling in spellings.split(",")}


DECIMAL = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9, "g": 10**9, "t": 10**12}
TOKEN_LENGTH = {"": 1, "k": 2**10, "m": 2**20}
BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}

_SECONDS_IN = _spelled(
    {
        "us,µs,μs,microsecond,microseconds": Fraction(1, 10**6),
        "ms,msec,millisecond,milliseconds": Fraction(1, 10**3),
        "s,sec,secs,second,seconds": 1,
        "min,mins,minute,minutes": 60,
        "h,hr,hrs,hour,hours": 3600,
        "d,day,days": 24 * 3600,
        "w,wk,wks,week,weeks": 7 * 24 * 3600,
        "mo,month,months": 730 * 3600,
        "y,yr,yrs,year,years": 365 * 24 * 3600,
    }
)


def _time_in(unit: str, examples: str) -> Suffixes:
    """A bare `m` is a million, as in any other field. Stored specs rely on that."""
    factors = {suffix: Fraction(seconds) / _SECONDS_IN[unit] for suffix, seconds in _SECONDS_IN.items()}
    return Suffixes(DECIMAL | factors, f"Give a number of {unit}, or a time such as {examples}.")


def _money(scales: Mapping[str, int | Fraction], advice: str, per: tuple[str, ...] = ()) -> Suffixes:
    endings = [currency + each for currency in ("", "$", "usd", "dollars") for each in ("", *per)]
    return Suffixes({scale + ending: factor for scale, factor in scales.items() for ending in endings}, advice)


def _measure(factors: Mapping[str, int | Fraction], advice: str) -> Suffixes:
    return Suffixes(DECIMAL | _spelled(factors), advice)


MICROSECONDS = _time_in("microseconds", "80 us or 2 ms")
MILLISECONDS = _time_in("milliseconds", "50 ms or 2 s")
SECONDS = _time_in("seconds", "90 s or 10 min")
DAYS = _time_in("days", "36 hours, 30 days or 6 weeks")
YEARS = _time_in("years", "36 months or 4 years")
USD = _money(
    DECIMAL | _spelled({"thousand": 10**3, "million": 10**6, "bn,billion": 10**9}),
    "Give an amount in US dollars, such as $2,500 or $5M.",
)
USD_PER_HOUR = _money(
    DECIMAL,
    "Give the US dollars for one GPU for one hour, such as $2.50.",
    per=tuple(f"/{gpu}{hour}" for gpu in ("", "gpu", "gpu-", "gpu/") for hour in ("h", "hr", "hour")),
)
FRACTION = _measure({"%,percent": Fraction(1, 100)}, "Give a fraction such as 0.4, or a percentage such as 40%.")
PERCENT = _measure({"%,th": 1}, "Give a percentile, such as 95.")
GIBIBYTES = _measure(
    {"gib": 1, "tib": 2**10, "gb": Fraction(10**9, 2**30), "tb": Fraction(10**12, 2**30)},
    "Give a number of GiB, or a size such as 512 GiB or 2 TB.",
)
GIGABYTES = _measure({"gb": 1, "tb": 10**3}, "Give a number of GB, such as 80 or 80 GB.")
GB_PER_S = _measure({"gb/s": 1, "tb/s": 10**3}, "Give gigabytes a second, such as 900 GB/s or 3.35 TB/s.")
GBIT_PER_S = _measure(
    {"gbit,gbit/s,gbps": 1, "tbit,tbit/s,tbps": 10**3}, "Give gigabits a second, such as 400 or 400 Gbit/s."
)
TFLOPS = _measure(
    {"tflops,tflop/s,tops": 1, "pflops,pflop/s,pops": 10**3}, "Give a number of TFLOPS, such as 989 or 989 TFLOPS."
)
WATTS = _measure({"w": 1, "kw": 10**3}, "Give a number of watts, such as 700 W or 1.2 kW.")

_QUANTITY = re.compile(
    r"(?P<currency>(?:us)?\$|usd)? ?"
    r"(?P<digits>[+-]?(?:[1-9]\d{0,2}(?:[,_ ]\d{3})+|\d+|(?=\.\d))(?:\.\d*)?(?:e[+-]?\d{1,3})?)"
    r"(?P<suffix>[^\d.,]*)",
    re.ASCII,
)
# Only the letter case tells Gb/s from GB/s, so bits are spelled out before it is folded.
_BITS = re.compile(r"(?<=[GT])b(?=/s)")


def parse_quantity(value: object, suffixes: Mapping[str, int | Fraction] = DECIMAL) -> Decimal:
    """Decimal arithmetic keeps `8.2B` exactly 8,200,000,000."""
    if isinstance(value, bool) or not isinstance(value, str | Real | Decimal):
        raise ValueError(f"Give a number, not {quoted(value)}.")
    if isinstance(value, str):
        number = _parse_text(value, suffixes)
    else:
        number = Decimal(int(value)) if isinstance(value, Integral) else Decimal(str(value))
    if not number.is_finite() or abs(number) > LARGEST:
        raise ValueError(f"Give a finite number below {LARGEST:.0e}.")
    return number


def _parse_text(text: str, suffixes: Mapping[str, int | Fraction]) -> Decimal:
    advice = suffixes.advice if isinstance(suffixes, Suffixes) else None
    match = _QUANTITY.fullmatch(" ".join(_BITS.sub("bit", text).lower().split())) if len(text) <= 60 else None
    if match is None:
        advice = advice or "Write it like 4096, 15,000, 1.4e12 or 1.5M."
        raise ValueError(f"Cannot read {quoted(text)} as a number. {advice}")
    suffix = re.sub(r"\b(per|an?) ", "/", match["suffix"]).replace(" ", "")
    if suffix not in suffixes or (match["currency"] and "$" not in suffixes):
        advice = advice or f"Write a plain number, or end it with {', '.join(filter(None, suffixes)).upper()}."
        raise ValueError(f"Cannot read the unit in {quoted(text)}. {advice}")
    factor = suffixes[suffix]
    return Decimal(re.sub("[,_ ]", "", match["digits"])) * factor.numerator / factor.denominator


@dataclass(frozen=True, eq=False)
class _Reader:
    suffixes: Mapping[str, int | Fraction]
    whole: bool

    def __call__(self, value: object) -> float:
        number = parse_quantity(value, self.suffixes)
        if self.whole and number != number.to_integral_value():
            raise ValueError(f"Give a whole number, not {quoted(value)}.")
        return int(number) if self.whole else float(number)


def _reads(suffixes: Mapping[str, int | Fraction], *, whole: bool = False) -> BeforeValidator:
    return BeforeValidator(_Reader(suffixes, whole), json_schema_input_type=(int if whole else float) | str)


def suffixes_of(validator: object) -> Mapping[str, int | Fraction] | None:
    """What `parse_quantity` needs to read a field as this validator does. None if it reads no quantity."""
    reader = getattr(validator, "func", validator)
    return reader.suffixes if isinstance(reader, _Reader) else None


Whole = Annotated[int, _reads(DECIMAL, whole=True)]
Length = Annotated[int, _reads(TOKEN_LENGTH, whole=True)]
ByteCount = Annotated[int, _reads(BYTES, whole=True)]
Number = Annotated[float, _reads(DECIMAL)]
Microseconds = Annotated[float, _reads(MICROSECONDS)]
Milliseconds = Annotated[float, _reads(MILLISECONDS)]
Seconds = Annotated[float, _reads(SECONDS)]
Days = Annotated[float, _reads(DAYS)]
Years = Annotated[float, _reads(YEARS)]
Dollars = Annotated[float, _reads(USD)]
DollarsPerHour = Annotated[float, _reads(USD_PER_HOUR)]
Share = Annotated[float, _reads(FRACTION)]
Percent = Annotated[float, _reads(PERCENT)]
Gibibytes = Annotated[float, _reads(GIBIBYTES)]
Gigabytes = Annotated[float, _reads(GIGABYTES)]
GigabytesPerS = Annotated[float, _reads(GB_PER_S)]
GigabitsPerS = Annotated[float, _reads(GBIT_PER_S)]
Teraflops = Annotated[float, _reads(TFLOPS)]
Watts = Annotated[float, _reads(WATTS)]
