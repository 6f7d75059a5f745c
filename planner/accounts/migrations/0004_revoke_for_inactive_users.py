"""Ends the credentials of users who are already deactivated, which the first release only suspended."""

from typing import Any

from django.db import migrations


def revoke(apps: Any, schema_editor: Any) -> None:
    for name in ("Token", "CalendarFeed", "SignInLink"):
        apps.get_model("accounts", name).objects.filter(user__is_active=False).delete()
    apps.get_model("accounts", "User").objects.filter(is_active=False).update(revocations=1)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_user_revocations")]

    operations = [migrations.RunPython(revoke, migrations.RunPython.noop)]
