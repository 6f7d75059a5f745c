"""The catalog's tables. Their columns mirror `costmodel.catalog.entries`, which gives the units and the rules."""

from typing import Any, ClassVar

from django.db import models

from costmodel.catalog import entries
from costmodel.core.documents import Document


class Entry(models.Model):
    """One row of a catalog, under its lower-case key."""

    document: ClassVar[type[Document]]

    key = models.CharField(primary_key=True, max_length=100)
    sources = models.TextField(blank=True)
    as_of = models.DateField(null=True)
    notes = models.TextField(blank=True)
    is_builtin = models.BooleanField(default=False, help_text="Shipped with Ridgeline, and not edited since.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        abstract = True
        ordering = ("key",)

    def __str__(self) -> str:
        return self.key

    @classmethod
    def documents(cls) -> dict[str, Any]:
        """Every row's `as_document`, by key, without the cost of making a model instance for each."""
        rows = cls._default_manager.values(*cls.document.model_fields)
        return {row["key"]: cls.document.model_construct(**row) for row in rows}

    def as_document(self) -> Any:
        """This row as the cost model's pydantic entry. It was validated when written, so it is not validated again."""
        return self.document.model_construct(
            **{name: self.serializable_value(name) for name in self.document.model_fields}
        )


class Accelerator(Entry):
    """A device's datasheet. Peaks are dense and links are per direction."""

    document = entries.Accelerator

    name = models.CharField(max_length=200, blank=True)
    vendor = models.CharField(max_length=200, blank=True)
    year = models.PositiveIntegerField(null=True)
    family = models.CharField(max_length=40)
    memory_gb = models.FloatField()
    memory_mib_reported = models.PositiveBigIntegerField(null=True)
    memory_bandwidth_gb_s = models.FloatField()
    fp32_tflops = models.FloatField(null=True)
    tf32_tflops = models.FloatField(null=True)
    fp16_tflops = models.FloatField(null=True)
    bf16_tflops = models.FloatField(null=True)
    fp8_tflops = models.FloatField(null=True)
    int8_tops = models.FloatField(null=True)
    fp4_tflops = models.FloatField(null=True)
    structured_sparsity = models.BooleanField()
    compute_units = models.PositiveIntegerField(null=True)
    l2_mb = models.FloatField(null=True)
    tdp_w = models.FloatField(null=True)
    scale_up_link = models.CharField(max_length=200, blank=True)
    scale_up_topology = models.CharField(max_length=40)
    scale_up_gb_s_per_direction = models.FloatField(null=True)
    scale_up_domain = models.PositiveIntegerField(null=True)
    usual_gpus_per_node = models.PositiveIntegerField(null=True)
    usual_node_network_gbit_per_gpu = models.FloatField(null=True)
    measured_max_bf16_tflops = models.FloatField(null=True)


class Price(Entry):
    """What one accelerator costs for an hour."""

    document = entries.Price

    accelerator = models.ForeignKey(Accelerator, models.PROTECT, related_name="prices")
    usd_per_gpu_hour = models.FloatField(null=True)
    basis = models.CharField(max_length=40)
    provider = models.CharField(max_length=200, blank=True)
    instance_type = models.CharField(max_length=200, blank=True)
    region = models.CharField(max_length=200, blank=True)
    purchase_usd_per_gpu = models.FloatField(null=True)
    lifetime_years = models.FloatField(null=True)
    power_w_per_gpu = models.FloatField(null=True)
    usd_per_kwh = models.FloatField(null=True)
    upkeep_usd_per_gpu_year = models.FloatField(null=True)
    utilization = models.FloatField(null=True)


class Cluster(Entry):
    """A kind of node: its accelerator, its network and, if it has one, its own price."""

    document = entries.Cluster

    name = models.CharField(max_length=200, blank=True)
    accelerator = models.ForeignKey(Accelerator, models.PROTECT, related_name="clusters")
    gpus_per_node = models.PositiveIntegerField()
    node_network_gbit_per_gpu = models.FloatField()
    price = models.ForeignKey(Price, models.PROTECT, null=True, related_name="clusters")


class Seeded(models.Model):
    """Records that a built-in or demo row was once added, so that it is not added again after being deleted."""

    table = models.CharField(max_length=100)
    key = models.CharField(max_length=100)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["table", "key"], name="seeded_once"),)

    def __str__(self) -> str:
        return f"{self.table} {self.key}"
