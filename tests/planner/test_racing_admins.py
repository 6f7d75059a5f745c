"""Real transactions on real connections. The suite runs this on SQLite and again on PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

from django.db import connection, transaction

from planner.accounts.access import access_user
from planner.accounts.models import User
from planner.accounts.users import ensure_user, set_active
from planner.core.errors import Conflict


def test_two_admins_who_deactivate_each_other_at_once_leave_one(transactional_db):
    admins = [ensure_user(username=name, role="admin") for name in ("first", "second")]

    def deactivate(user, other):
        with closing(connection), suppress(Conflict), transaction.atomic():
            set_active(account=access_user(user, other.pk, to_change=True), active=False)
            time.sleep(0.2)  # Without the lock, each would still see the other as active.

    with ThreadPoolExecutor(2) as threads:
        list(threads.map(deactivate, admins, reversed(admins)))
    assert User.objects.filter(role="admin", is_active=True).count() == 1
