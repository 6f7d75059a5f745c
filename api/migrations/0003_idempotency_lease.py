from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("api", "0002_idempotency_record")]

    operations = [
        migrations.AddField(
            model_name="idempotencyrecord",
            name="lease_expires_at",
            field=models.DateTimeField(help_text="Until when the request counts as under way.", null=True),
        ),
    ]
