"""The catalog's tables. Their columns mirror `costmodel.catalog.entries`, which gives the units and the rules."""

from typing import Any, ClassVar

from django.db import models

from costmodel.catalog import entries
from costmodel.documents import Document
from costmodel.errors import SpecError, quoted, suggestion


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

    def as_document(self) -> Any:
        """The cost model's form of this row. It was validated when written, and is not again."""
        return self.document.model_construct(
            **{name: self.serializable_value(name) for name in self.document.model_fields}
        )

    def check_references(self) -> None:
        """Raises `SpecError` if saving would leave this row at odds with another."""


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

    def check_references(self) -> None:
        _require_unshared(self.key, Cluster)


class Price(Entry):
    """What one accelerator costs for an hour."""

    document = entries.Price

    accelerator = models.ForeignKey(Accelerator, models.PROTECT, related_name="prices")
    usd_per_gpu_hour = models.FloatField()
    basis = models.CharField(max_length=40)
    provider = models.CharField(max_length=200, blank=True)
    instance_type = models.CharField(max_length=200, blank=True)
    region = models.CharField(max_length=200, blank=True)

    def check_references(self) -> None:
        _require_known(self.accelerator_id, Accelerator, field="accelerator")
        if cluster := self.clusters.exclude(accelerator=self.accelerator_id).first():
            message = f"The cluster {cluster.key} uses this price for {cluster.accelerator_id}. Change that first."
            raise SpecError.at("accelerator", message)


class Cluster(Entry):
    """A kind of node: its accelerator, its network and, if it has one, its own price."""

    document = entries.Cluster

    name = models.CharField(max_length=200, blank=True)
    accelerator = models.ForeignKey(Accelerator, models.PROTECT, related_name="clusters")
    gpus_per_node = models.PositiveIntegerField()
    node_network_gbit_per_gpu = models.FloatField()
    price = models.ForeignKey(Price, models.PROTECT, null=True, related_name="clusters")

    def check_references(self) -> None:
        _require_unshared(self.key, Accelerator)
        _require_known(self.accelerator_id, Accelerator, field="accelerator")
        if self.price_id is None:
            return
        _require_known(self.price_id, Price, field="price")
        priced = Price.objects.get(key=self.price_id).accelerator_id
        if priced != self.accelerator_id:
            raise SpecError.at("price", f"{self.price_id} is a price for {priced}. Name one for {self.accelerator_id}.")


class Seeded(models.Model):
    """Records that something built in was once added, so that deleting it lasts."""

    table = models.CharField(max_length=100)
    key = models.CharField(max_length=100)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["table", "key"], name="seeded_once"),)

    def __str__(self) -> str:
        return f"{self.table} {self.key}"


def _require_known(key: str, table: type[Entry], *, field: str) -> None:
    rows = table._default_manager
    if not rows.filter(key=key).exists():
        raise SpecError.at(
            field, f"Unknown {field} {quoted(key)}. {suggestion(key, rows.values_list('key', flat=True))}"
        )


def _require_unshared(key: str, other: type[Entry]) -> None:
    """A spec's `hardware` names an accelerator or a cluster, so one key cannot be both."""
    if other._default_manager.filter(key=key).exists():
        raise SpecError.at("key", f"The {other._meta.verbose_name} {key} has this key. Choose another.")
