"""The jobs that a pool's scheduler ran, and their sums by day."""

from django.db import models

from planner.capacity.models.pools import Pool


class UsageRecord(models.Model):
    """One job that a scheduler ran. Its times are seconds since 1970, which load quickly by the million."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+", db_index=False)
    key = models.TextField(help_text="What makes it the same job in another export.")
    account = models.CharField(max_length=200)
    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField()
    gpu_seconds = models.FloatField()

    class Meta:
        constraints = (models.UniqueConstraint(fields=["pool", "key"], name="usage_counted_once"),)

    def __str__(self) -> str:
        return self.key


class UsageDay(models.Model):
    """An account's usage records summed over a day, so that reports never read the records."""

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    account = models.CharField(max_length=200, db_index=True)
    start_s = models.BigIntegerField()
    gpu_seconds = models.FloatField()
    hourly_gpu_seconds = models.BinaryField(help_text="24 little-endian float64s.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["pool", "start_s", "account"], name="one_row_an_account_day"),)
        # A pool's daily sums are read from this alone, and never from the wide rows.
        indexes = (models.Index(fields=["pool", "start_s", "gpu_seconds"], name="usage_by_pool_and_day"),)

    def __str__(self) -> str:
        return f"{self.account} from {self.start_s}"


class UsageSpan(models.Model):
    """The time that a pool's usage covers. Outside it nothing is known, so no booking counts as idle."""

    pool = models.OneToOneField(Pool, models.CASCADE, related_name="usage_span")
    start_s = models.BigIntegerField(null=True)
    end_s = models.BigIntegerField(null=True)

    def __str__(self) -> str:
        return f"usage of {self.pool}"
