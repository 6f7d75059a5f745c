"""Turns bytes into text, however an editor or a spreadsheet saved it."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import IO

from charset_normalizer import from_bytes

from costmodel.core.errors import SpecError
from planner.files.headers import Unreadable

MAX_LINE_CHARACTERS = 1_000_000

# Where several fit, the lowest is taken. The library's own first choice for a short UTF-8 table with a euro sign can be
# Windows-1252.
_ENCODINGS = {"utf_8": 0, "utf_16": 0, "utf_32": 0, "cp1252": 1, "utf_16_le": 2, "utf_16_be": 2}
_NOT_TEXT = "This is not text in one encoding, or it holds control characters. Save it as UTF-8, uncompressed."
_BLOCK_BYTES = 65_536
_SAMPLE_BLOCKS = 4


def _encoding(data: bytes) -> str:
    # The default threshold is for prose. This one passes tables of symbols, and fails UTF-16 read a byte at a time.
    matches = from_bytes(data, cp_isolation=list(_ENCODINGS), steps=1, threshold=2.5, preemptive_behaviour=False)
    match = min(matches, key=lambda each: _ENCODINGS[each.encoding], default=None)
    # Nearly any even number of bytes is valid UTF-16, but every format here has some ASCII.
    if match is None or (match.encoding.startswith("utf_16_") and not any(map(str.isascii, str(match)))):
        raise Unreadable(_NOT_TEXT)
    return match.encoding


def _without_marks(text: str) -> str:
    """Without a byte order mark at its start, or the Ctrl-Z with which DOS ends a file."""
    return text.lstrip("\ufeff").rstrip("\x1a")


def decode(data: bytes | str, field: str = "") -> str:
    """The text of a whole file, uploaded or pasted. Raises `SpecError` on `field`."""
    try:
        return _without_marks(data if isinstance(data, str) else data.decode(_encoding(data)))
    except Unreadable as cause:
        raise SpecError.at(field, str(cause)) from None


def _sample(file: IO[bytes]) -> bytes:
    """The file's first block, and its first few that are not ASCII, however far in they are."""
    file.seek(0)
    blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
    sample = next(blocks, b"") + b"".join(islice((each for each in blocks if not each.isascii()), _SAMPLE_BLOCKS - 1))
    end = len(sample)
    if end == _SAMPLE_BLOCKS * _BLOCK_BYTES:
        # The last block may end inside a character, so cut it after four ASCII bytes.
        end = next((place for place in range(end, 0, -4) if sample[place - 4 : place].isascii()), 0)
    return sample[:end]


@contextmanager
def _streamed(file: IO[bytes]) -> Iterator[IO[str]]:
    encoding = _encoding(_sample(file))
    file.seek(0)
    text = io.TextIOWrapper(file, encoding)
    try:
        yield text
    except UnicodeDecodeError:
        raise Unreadable(_NOT_TEXT) from None
    finally:
        if not file.closed:
            text.detach()


def text_lines(file: IO[bytes], *, most_lines: int) -> Iterator[str]:
    """The lines of a file too large to hold, from its start. The file stays open. Raises `Unreadable`."""
    with _streamed(file) as text:
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_CHARACTERS), ""), start=1):
            if number > most_lines:
                raise Unreadable(f"The file has over {most_lines:,} lines. Send a part of it.")
            if len(line) == MAX_LINE_CHARACTERS:
                raise Unreadable(f"Row {number:,} is over {MAX_LINE_CHARACTERS:,} characters long.")
            if "\0" in line:
                raise Unreadable(f"Row {number:,} holds a NUL character. Save the file as CSV or XLSX, uncompressed.")
            yield _without_marks(line)  # Exports joined end to end each bring their own.


def opening(file: IO[bytes], characters: int) -> str:
    """How the text starts, which tells one format from another. Empty if it is not text, as a workbook is not."""
    with suppress(Unreadable), _streamed(file) as text:
        return _without_marks(text.read(characters))
    return ""


def piped_lines(stream: IO[bytes]) -> Iterable[bytes | str]:
    """Lines to `decode` as they arrive. UTF-16 and UTF-32 are read whole, since one byte does not end their lines."""
    first = stream.readline()
    with suppress(Unreadable):
        if _encoding(first[: len(first) // 2 * 2]).startswith(("utf_16", "utf_32")):
            return decode(first + stream.read()).split("\n")
    return chain([first], stream)
