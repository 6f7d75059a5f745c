"""The jobs that a pool's scheduler ran, the imports that they came from, and their sums by day."""

from django.db import models

from planner.capacity.models.imports import Import
from planner.capacity.models.pools import Pool
from planner.core.storage import ExactJSONField


class UsageRecord(models.Model):
    """One job that a scheduler ran, as the pool's imports together give it.

    All but the account is a number, since those load quickly by the million. Times are seconds since 1970.
    """

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+", db_index=False)
    job = models.BigIntegerField(default=0, help_text="Its id, as `id_number` gives it. 0 if it has none.")
    cluster = models.BigIntegerField(default=0, help_text="A hash of the name. 0 if no file gave it.")
    account = models.CharField(max_length=200)
    state = models.SmallIntegerField(default=0, help_text="0 from a plain table; in Slurm, 1 running and 2 ended.")
    submit_s = models.BigIntegerField(default=0, help_text="0 if no file gave it.")
    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField()
    start_offset_s = models.IntegerField(default=0, help_text="Added to the start, it gives the time as written.")
    end_offset_s = models.IntegerField(default=0)
    gpus = models.FloatField(default=0)
    gpu_seconds = models.FloatField()

    class Meta:
        indexes = (models.Index(fields=["pool", "end_s"], name="usage_by_pool_and_end"),)

    def __str__(self) -> str:
        return f"{self.account} from {self.start_s}"


class UsageBatch(models.Model):
    """The jobs of one file that started on one day, as that file gave them. Undoing an import reads the others'.

    Overlapping exports share the batch of each day on which they agree.
    """

    pool = models.ForeignKey(Pool, models.CASCADE, related_name="+", db_index=False)
    imports = models.ManyToManyField(Import, related_name="usage_batches")
    digest = models.CharField(max_length=64, help_text="SHA-256 of the jobs, before they were compressed.")
    day_s = models.BigIntegerField()
    accounts = ExactJSONField(help_text="The names of the jobs' accounts.")
    has_ambiguous_ids = models.BooleanField(help_text="Whether another file could know one of the jobs by another id.")
    jobs = models.BinaryField(help_text="An array of `JOB`, with its bytes transposed and compressed by zlib.")

    class Meta:
        constraints = (models.UniqueConstraint(fields=["pool", "digest"], name="usage_batch_stored_once"),)

    def __str__(self) -> str:
        return self.digest


class UsageWindow(models.Model):
    """A time that an import measured, or that an admin cleared. An import may have several, and need have no jobs."""

    record = models.ForeignKey(Import, models.CASCADE, related_name="usage_windows")
    start_s = models.BigIntegerField()
    end_s = models.BigIntegerField()
    is_cleared = models.BooleanField(default=False)
    fingerprint = models.CharField(max_length=16, blank=True, help_text="Of the file that it was inferred from.")

    def __str__(self) -> str:
        return f"{self.start_s} to {self.end_s}"


class UsageVersion(models.Model):
    """Counts the changes to a pool's usage. A change is worked out with no lock, and saved if this has not moved."""

    pool = models.OneToOneField(Pool, models.CASCADE, related_name="+")
    number = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"version {self.number} of the usage of {self.pool}"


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
