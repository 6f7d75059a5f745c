from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0002_team_history"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="revocations",
            field=models.PositiveIntegerField(default=0, help_text="How often all their sessions have been ended."),
        ),
    ]
