from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("capacity", "0007_usage_as_it_stands")]

    operations = [
        migrations.RemoveConstraint(model_name="usagerecord", name="usage_counted_once"),
        migrations.RemoveField(model_name="usagerecord", name="key"),
        migrations.DeleteModel(name="UsageSpan"),
    ]
