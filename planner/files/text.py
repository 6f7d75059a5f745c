"""Turns bytes into text, however an editor or a spreadsheet saved it."""

import io
import math
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO

from charset_normalizer import from_bytes

from planner.files.headers import Unreadable

MAX_LINE_CHARACTERS = 1_000_000

# In order of preference. The library's own choice for a short UTF-8 table with a euro sign can be Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "utf_16_le", "utf_16_be"]
_BYTEWISE = ("utf_8", "cp1252")
_START_BYTES = 4  # More could end inside a character.
_NOT_UTF_8 = re.compile("[\udc80-\udcff]+")


def _encoding(data: bytes) -> str:
    # The library's test for garbled text is for prose, and fails tables. Our formats start in Latin and hold no NUL.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, steps=1, threshold=math.inf, preemptive_behaviour=False)
    fitting = (each.encoding for each in matches if each.bom or re.match(r"[\t-\xff][^\0]*\Z", str(each)))
    return min(fitting, key=_ENCODINGS.index, default="cp1252")


def _without_marks(text: str) -> str:
    """Without a byte order mark at its start, or the Ctrl-Z with which DOS ends a file."""
    return text.lstrip("\ufeff").rstrip("\x1a")


def _lines(file: IO[bytes], newline: str | None = None) -> Iterator[str]:
    """Joined exports and edited files mix encodings, so bytes that are not UTF-8 are read as Windows-1252."""
    file.seek(0)
    encoding = _encoding(file.read(_START_BYTES))
    file.seek(0)
    encoding, errors = ("utf_8", "surrogateescape") if encoding in _BYTEWISE else (encoding, "replace")
    text = io.TextIOWrapper(file, encoding, errors, newline)
    try:
        for line in iter(partial(text.readline, MAX_LINE_CHARACTERS), ""):
            yield _NOT_UTF_8.sub(lambda run: run[0].encode(encoding, errors).decode("cp1252", "replace"), line)
    finally:
        if not file.closed:
            text.detach()


def decode(data: bytes | str) -> str:
    """The text of a whole file, uploaded or pasted."""
    return _without_marks(data if isinstance(data, str) else "".join(_lines(io.BytesIO(data), newline="")))


def text_lines(file: IO[bytes], *, most_lines: int) -> Iterator[str]:
    """The lines of a file too large to hold, from its start. The file stays open. Raises `Unreadable`."""
    for number, line in enumerate(_lines(file), start=1):
        if number > most_lines:
            raise Unreadable(f"The file has over {most_lines:,} lines. Send a part of it.")
        if len(line) >= MAX_LINE_CHARACTERS:
            raise Unreadable(f"Row {number:,} is over {MAX_LINE_CHARACTERS:,} characters long.")
        if "\0" in line:
            raise Unreadable(f"Row {number:,} holds a NUL character. Save the file as CSV or XLSX, uncompressed.")
        yield _without_marks(line)


def piped_lines(stream: IO[bytes]) -> Iterable[bytes | str]:
    """Lines to `decode` as they arrive. UTF-16 and UTF-32 are read whole, since one byte does not end their lines."""
    start = stream.read(_START_BYTES)
    if _encoding(start) in _BYTEWISE:
        return chain(io.BytesIO(start + stream.readline()), stream)
    return decode(start + stream.read()).split("\n")
