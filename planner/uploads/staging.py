"""Keeping a large file for a worker, which may be on another host. No step holds more than a chunk in memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from tempfile import TemporaryFile
from typing import IO

from django.db.models import QuerySet
from django.utils import timezone

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.uploads.models import StagedChunk, StagedFile

LIFETIME = timedelta(hours=24)
CHUNK_BYTES = 4 * 2**20
GONE = "A file is kept for a day, or until you import or discard it. Choose it again."


def stage_file(*, user: User, subject: str, name: str, source: IO[bytes], size_bytes: int) -> StagedFile:
    """Stores a file, each chunk in a transaction of its own so that other writes get their turn."""
    for expired in StagedFile.objects.filter(expires_at__lte=timezone.now()):
        discard_file(expired)
    staged = StagedFile.objects.create(
        user=user, subject=subject, name=name, size_bytes=size_bytes, expires_at=timezone.now() + LIFETIME
    )
    while data := source.read(CHUNK_BYTES):
        StagedChunk.objects.create(file=staged, data=data)
    return staged


def staged_files(user: User) -> QuerySet[StagedFile]:
    """The user's own files that arrived whole, and so have a job."""
    return StagedFile.objects.filter(user=user, expires_at__gt=timezone.now()).exclude(job=None).select_related("job")


@contextmanager
def opened(staged: StagedFile) -> Iterator[IO[bytes]]:
    """A copy of the file on this host's disk."""
    with TemporaryFile() as file:
        for chunk_id in list(staged.chunks.values_list("pk", flat=True)):
            file.writelines(staged.chunks.filter(pk=chunk_id).values_list("data", flat=True))
        if file.tell() != staged.size_bytes:
            raise SpecError.at("", GONE)
        file.seek(0)
        yield file


def discard_file(staged: StagedFile) -> None:
    StagedFile.objects.filter(pk=staged.pk).delete()
