import django.db.models.deletion
from django.db import migrations, models

import planner.core.storage


class Migration(migrations.Migration):
    dependencies = [
        ("capacity", "0005_imported_rows"),
    ]

    operations = [
        migrations.CreateModel(
            name="UsageBatch",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "digest",
                    models.CharField(help_text="SHA-256 of the jobs, before they were compressed.", max_length=64),
                ),
                ("day_s", models.BigIntegerField()),
                ("accounts", planner.core.storage.ExactJSONField(help_text="The names of the jobs' accounts.")),
                (
                    "has_ambiguous_ids",
                    models.BooleanField(help_text="Whether another file could know one of the jobs by another id."),
                ),
                (
                    "jobs",
                    models.BinaryField(
                        help_text="An array of `JOB`, with its bytes transposed and compressed by zlib."
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UsageVersion",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="UsageWindow",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("start_s", models.BigIntegerField()),
                ("end_s", models.BigIntegerField()),
                ("is_cleared", models.BooleanField(default=False)),
                (
                    "fingerprint",
                    models.CharField(blank=True, help_text="Of the file that it was inferred from.", max_length=16),
                ),
            ],
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="cluster",
            field=models.BigIntegerField(default=0, help_text="A hash of the name. 0 if no file gave it."),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="end_offset_s",
            field=models.IntegerField(default=0),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="gpus",
            field=models.FloatField(default=0),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="job",
            field=models.BigIntegerField(default=0, help_text="Its id, as `id_number` gives it. 0 if it has none."),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="start_offset_s",
            field=models.IntegerField(default=0, help_text="Added to the start, it gives the time as written."),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="state",
            field=models.SmallIntegerField(
                default=0, help_text="0 from a plain table; in Slurm, 1 running and 2 ended."
            ),
        ),
        migrations.AddField(
            model_name="usagerecord",
            name="submit_s",
            field=models.BigIntegerField(default=0, help_text="0 if no file gave it."),
        ),
        migrations.AddIndex(
            model_name="usagerecord",
            index=models.Index(fields=["pool", "end_s"], name="usage_by_pool_and_end"),
        ),
        migrations.AddField(
            model_name="usagebatch",
            name="imports",
            field=models.ManyToManyField(related_name="usage_batches", to="capacity.import"),
        ),
        migrations.AddField(
            model_name="usagebatch",
            name="pool",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.CASCADE, related_name="+", to="capacity.pool"
            ),
        ),
        migrations.AddField(
            model_name="usageversion",
            name="pool",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="capacity.pool"
            ),
        ),
        migrations.AddField(
            model_name="usagewindow",
            name="record",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="usage_windows", to="capacity.import"
            ),
        ),
        migrations.AddConstraint(
            model_name="usagebatch",
            constraint=models.UniqueConstraint(fields=("pool", "digest"), name="usage_batch_stored_once"),
        ),
    ]
