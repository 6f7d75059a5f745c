"""Holding uploaded files for a while. Each user has one set at a time, which bounds the space that they take."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from costmodel.core.errors import SpecError
from planner.accounts.models import User
from planner.uploads.models import Upload

LIFETIME = timedelta(hours=1)


def hold_uploads(*, user: User, files: Sequence[UploadedFile], most_bytes: int) -> list[Upload]:
    if sum(file.size or 0 for file in files) > most_bytes:
        raise SpecError.at("file", f"This import takes at most {most_bytes:,} bytes at once. Send a part of it.")
    now = timezone.now()
    uploads = [Upload(user=user, name=_name_of(file), data=file.read(), expires_at=now + LIFETIME) for file in files]
    with transaction.atomic():
        Upload.objects.filter(Q(user=user) | Q(expires_at__lte=now)).delete()
        return Upload.objects.bulk_create(uploads, batch_size=1)


def access_uploads(user: User, upload_ids: Collection[int]) -> list[Upload]:
    uploads = list(Upload.objects.filter(user=user, pk__in=upload_ids, expires_at__gt=timezone.now()))
    if len(uploads) < len(set(upload_ids)):
        raise SpecError.at(
            "file", "A file is kept for an hour, or until you import it or send another. Choose it again."
        )
    return uploads


def release_uploads(*, uploads: Collection[Upload]) -> None:
    Upload.objects.filter(pk__in=[upload.pk for upload in uploads]).delete()


def _name_of(file: UploadedFile) -> str:
    return (file.name or "")[-200:]
