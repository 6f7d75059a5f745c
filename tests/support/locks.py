"""Notices slow work inside a transaction. On SQLite every transaction holds the one write lock."""

import traceback
from contextlib import contextmanager
from functools import wraps

from django.core.files.uploadedfile import UploadedFile
from django.db import connection, transaction
from django.http import HttpRequest

from costmodel.inference import search as serving_search
from costmodel.training import search as training_search
from planner.core import slots
from planner.files import text, workbooks

SLOW = [
    (training_search, "checkpoint"),
    (serving_search, "checkpoint"),
    (slots, "checkpoint"),
    (text, "_lines"),
    (workbooks, "_open"),
    (HttpRequest, "read"),
]
BEFORE_THE_SITE_STARTS = "seed_fleet"


@contextmanager
def rolled_back():
    """A test's own transaction, in which the product holds no lock. Nothing that is written in it stays."""
    block = transaction.atomic()
    block._from_testcase = True
    with block:
        try:
            yield
        finally:
            transaction.set_rollback(True)


def watch(monkeypatch):
    """Gives a list, which gains the stack of each such call."""
    found = []

    def watched(slow):
        @wraps(slow)
        def call(*arguments, **options):
            if any(not block._from_testcase for block in connection.atomic_blocks):
                names = [frame.f_code.co_name for frame, _ in traceback.walk_stack(None)]
                if BEFORE_THE_SITE_STARTS not in names and not found:
                    found.append("".join(traceback.format_stack(limit=25)))
            return slow(*arguments, **options)

        return call

    for owner, name in SLOW:
        monkeypatch.setattr(owner, name, watched(getattr(owner, name)))
    monkeypatch.setattr(UploadedFile, "read", property(lambda upload: watched(upload.file.read)))
    return found
