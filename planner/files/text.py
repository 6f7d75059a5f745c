"""Finds the encoding of text, however an editor or a spreadsheet saved it."""

import codecs

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
AS_WINDOWS_1252 = "ridgeline-windows-1252"
END_OF_FILE = "\x1a"


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


codecs.register_error(AS_WINDOWS_1252, _as_windows_1252)


def starts_wide(data: bytes) -> bool:
    """Whether the text is UTF-16 or UTF-32, with or without a mark."""
    return data.startswith(tuple(_MARKS)) or b"\0" in data[:2]


def encoding_of(start: bytes) -> tuple[str, str]:
    """The codec and its error handler. What is not valid UTF-8 is read as Windows-1252, which old editors save."""
    if not starts_wide(start):
        return "utf-8-sig", AS_WINDOWS_1252
    unmarked = "utf-16-le" if start[0] else "utf-16-be"
    return next((name for mark, name in _MARKS.items() if start.startswith(mark)), unmarked), "replace"


def decode(data: bytes) -> str:
    return data.decode(*encoding_of(data[:4]))
