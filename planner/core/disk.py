"""Tells a full disk from the other reasons for which a write fails."""

import errno
from collections.abc import Iterator

from planner.core.errors import DiskFull

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_POSTGRESQL_DISK_FULL = "53100"
_FIX = "Free some space on it, and try again."


def disk_full(error: BaseException | None) -> DiskFull | None:
    """The refusal to give if a full disk is behind an error, which may be that of a rollback or a close after it."""
    for cause in _causes(error):
        if isinstance(cause, OSError) and cause.errno in _NO_ROOM:
            return DiskFull(f"The server's disk is full ({cause.strerror}). {_FIX}")
        if getattr(cause, "sqlstate", None) == _POSTGRESQL_DISK_FULL or str(cause) == "database or disk is full":
            return DiskFull(f"The database's disk is full. {_FIX}")
        # All that SQLite says of a quota, a limit on a file's size, or no room for its write-ahead log's index.
        if str(cause) == "disk I/O error":
            return DiskFull(f"The database's disk is full or failing (disk I/O error). {_FIX}")
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__
