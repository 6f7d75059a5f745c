import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import planner.core.moments
import planner.core.storage


class Migration(migrations.Migration):
    dependencies = [
        ("capacity", "0002_whole_run"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="booking",
            name="usd_per_gpu_hour",
            field=models.FloatField(help_text="The rate at which it was granted.", null=True),
        ),
        migrations.CreateModel(
            name="Import",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("kind", models.CharField(choices=[("usage", "Usage"), ("bookings", "Bookings")], max_length=20)),
                ("file_name", models.CharField(blank=True, max_length=255)),
                (
                    "time_zone",
                    models.CharField(default="UTC", help_text="Of the file's times that name none.", max_length=100),
                ),
                ("start", models.DateTimeField(help_text="Of the window that it covers.", null=True)),
                ("end", models.DateTimeField(null=True)),
                (
                    "summary",
                    planner.core.storage.ExactJSONField(
                        default=dict, help_text="What it changed, as the API answered."
                    ),
                ),
                ("created_at", models.DateTimeField(default=planner.core.moments.now)),
                ("undone_at", models.DateTimeField(null=True)),
                (
                    "author",
                    models.ForeignKey(
                        help_text="Null if never recorded.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        help_text="Of usage alone.",
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="imports",
                        to="capacity.pool",
                    ),
                ),
                (
                    "undone_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ("-id",),
            },
        ),
        migrations.CreateModel(
            name="PoolRate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "start",
                    models.DateTimeField(help_text="Null for the first, which applies to all earlier time.", null=True),
                ),
                ("usd_per_gpu_hour", models.FloatField()),
                ("recorded_at", models.DateTimeField(default=planner.core.moments.now)),
                (
                    "author",
                    models.ForeignKey(
                        help_text="Null for the catalog.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "pool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="rates", to="capacity.pool"
                    ),
                ),
            ],
            options={
                "ordering": (models.OrderBy(models.F("start"), nulls_first=True), "id"),
            },
        ),
    ]
