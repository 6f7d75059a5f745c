"""The catalog's routes: `accelerators/`, `clusters/`, `prices/` and `models/`."""

from typing import Any, ClassVar

from django.db.models import QuerySet
from rest_framework import serializers

from api.filters import ByAccelerator
from api.resources import KEY_PATTERN, ResourceViewSet
from costmodel.catalog.warnings import cluster_warnings, datasheet_warnings, price_warnings
from costmodel.core.documents import Document
from costmodel.hardware.datasheet import Sourced
from hardware_catalog.models import Accelerator, Cluster, Entry, Price
from hardware_catalog.services import change_entry
from planner.accounts.models import User
from planner.catalog.tables import access_entry, create_entry, require_contributor
from planner.model_configs.models import ModelConfig


def _fields(table: type[Entry], *others: str) -> tuple[str, ...]:
    """A catalog serializer's field names: the entry's figures first, and their sources last."""
    figures = [name for name in table.document.model_fields if name not in Sourced.model_fields]
    return (*figures, *others, *Sourced.model_fields, "is_builtin", "updated_at")


def _warnings() -> serializers.SerializerMethodField:
    return serializers.SerializerMethodField(help_text="Figures that look like mistakes, such as a sparse peak.")


class AcceleratorEntrySerializer(serializers.ModelSerializer[Accelerator]):
    warnings = _warnings()

    class Meta:
        model = Accelerator
        fields = _fields(Accelerator, "warnings")

    def get_warnings(self, row: Accelerator) -> list[str]:
        return datasheet_warnings(row.as_document())


class ClusterEntrySerializer(serializers.ModelSerializer[Cluster]):
    warnings = _warnings()

    class Meta:
        model = Cluster
        fields = _fields(Cluster, "warnings")

    def get_warnings(self, row: Cluster) -> list[str]:
        return cluster_warnings(row.as_document(), row.accelerator.as_document())


class PriceEntrySerializer(serializers.ModelSerializer[Price]):
    effective_usd_per_gpu_hour = serializers.FloatField(
        source="as_document.effective_usd_per_gpu_hour", help_text="What plans pay: the rate, or the cost of owning."
    )
    warnings = _warnings()

    class Meta:
        model = Price
        fields = _fields(Price, "effective_usd_per_gpu_hour", "warnings")

    def get_warnings(self, row: Price) -> list[str]:
        return price_warnings(row.as_document())


class ModelEntrySerializer(serializers.ModelSerializer[ModelConfig]):
    author = serializers.CharField(source="author.username", allow_null=True)
    params_total = serializers.IntegerField(source="counts.params_total")
    params_active = serializers.IntegerField(source="counts.params_active")
    params_embedding = serializers.IntegerField(source="counts.params_embedding")
    kv_bytes_per_token = serializers.IntegerField(source="counts.kv_bytes_per_token")

    class Meta:
        model = ModelConfig
        fields = _fields(
            ModelConfig, "params_total", "params_active", "params_embedding", "kv_bytes_per_token", "author"
        )


class CatalogViewSet(ResourceViewSet):
    table: ClassVar[type[Entry]]
    lookup_field = "key"
    lookup_value_regex = KEY_PATTERN

    def get_queryset(self) -> QuerySet[Any]:
        return self.table._default_manager.all()

    def find(self, user: User, key: str, *, to_change: bool) -> Entry:
        return access_entry(user, self.table, key, to_change=to_change)

    def require_creator(self, user: User) -> None:
        require_contributor(user, self.table)

    def add(self, user: User, fields: Document) -> Entry:
        return create_entry(user=user, table=self.table, entry=fields)

    def change(self, user: User, row: Entry, fields: Document) -> Entry:
        return change_entry(row=row, entry=fields)


class Accelerators(CatalogViewSet):
    """Datasheets. Peaks are dense and links are per direction. Admins write them."""

    table, document = Accelerator, Accelerator.document
    serializer_class = AcceleratorEntrySerializer


class Clusters(CatalogViewSet):
    """Kinds of node. Admins write them."""

    table, document = Cluster, Cluster.document
    serializer_class = ClusterEntrySerializer
    filterset_class = ByAccelerator

    def get_queryset(self) -> QuerySet[Any]:
        return super().get_queryset().select_related("accelerator")


class Prices(CatalogViewSet):
    """Prices of a GPU-hour: on demand, spot, reserved or owned. Admins write them."""

    table, document = Price, Price.document
    serializer_class = PriceEntrySerializer
    filterset_class = ByAccelerator


class Models(CatalogViewSet):
    """Hugging Face configs, with their counts. Members import them and edit their own."""

    table, document = ModelConfig, ModelConfig.document
    serializer_class = ModelEntrySerializer

    def get_queryset(self) -> QuerySet[Any]:
        return super().get_queryset().select_related("author")
