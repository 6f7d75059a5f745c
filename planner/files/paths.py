"""Files that a user names on this machine, and why one cannot be used, in words."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from costmodel.core.errors import SpecError

_CAUSES: dict[type[OSError], str] = {
    FileNotFoundError: "there is no such file or folder",
    FileExistsError: "a file has that name",
    IsADirectoryError: "it is a folder, so name a file in it",
    NotADirectoryError: "a part of its path is not a folder",
    PermissionError: "you do not have permission",
}


class PathError(SpecError):
    """A file cannot be read or written. The message names it."""


def cause_in_words(error: OSError) -> str:
    return _CAUSES.get(type(error)) or str(error.strerror)


@contextmanager
def refusing_path(verb: str, path: str | PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PathError.at("", f"Cannot {verb} {path}: {cause_in_words(error)}.") from None


def open_to_read(path: str | PathLike[str]) -> BinaryIO:
    with refusing_path("read", path):
        return Path(path).open("rb")
