from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("api", "0001_initial")]

    # With the table's name pinned first, the rename leaves the table as it is.
    operations = [
        migrations.AlterModelTable(name="answer", table="api_answer"),
        migrations.RenameModel(old_name="Answer", new_name="IdempotencyRecord"),
    ]
