import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="team",
            name="budget_usd",
            field=models.FloatField(help_text="For each period.", null=True),
        ),
        migrations.AddField(
            model_name="team",
            name="cost_centre",
            field=models.CharField(blank=True, help_text="Finance's code for it.", max_length=100),
        ),
        migrations.CreateModel(
            name="FormerName",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField(help_text="In lower case, as imports match it.", max_length=200)),
                ("until", models.DateTimeField()),
                (
                    "team",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="former_names", to="accounts.team"
                    ),
                ),
            ],
            options={
                "ordering": ("until", "id"),
            },
        ),
    ]
