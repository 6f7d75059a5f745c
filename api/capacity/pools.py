"""The `pools/` routes and their serializers."""

from django.db.models import QuerySet
from rest_framework import serializers

from api.filters import ByAccelerator
from api.resources import KEY_PATTERN, PreparedResourceViewSet
from planner.accounts.access import require_admin
from planner.accounts.models import User
from planner.capacity.access import access_pool, readable_pools
from planner.capacity.hardware import pool_nodes
from planner.capacity.models import Pool, PoolRate, SizeChange
from planner.capacity.pools import PoolFields, delete_pool, prepare_pool
from planner.core.editing import Write


class SizeChangeSerializer(serializers.ModelSerializer[SizeChange]):
    class Meta:
        model = SizeChange
        fields = ("gpus", "start", "end", "reason")


class PoolRateSerializer(serializers.ModelSerializer[PoolRate]):
    author = serializers.CharField(source="author.username", allow_null=True, help_text="Null for the catalog.")

    class Meta:
        model = PoolRate
        fields = ("start", "usd_per_gpu_hour", "author", "recorded_at")


class PoolSerializer(serializers.ModelSerializer[Pool]):
    accelerator = serializers.SerializerMethodField(help_text="An accelerator's key, or a cluster's.")
    partitions = serializers.ListField(child=serializers.CharField())
    size_changes = SizeChangeSerializer(many=True)
    rates = PoolRateSerializer(many=True, help_text="What a GPU-hour has cost, oldest first.")

    class Meta:
        model = Pool
        fields = (
            *("slug", "name", "accelerator", "gpus", "gpus_per_node", "node_network_gbit_per_gpu"),
            *("price", "usd_per_gpu_hour", "rates", "partitions", "size_changes", "updated_at"),
        )

    def get_accelerator(self, pool: Pool) -> str:
        return str(pool_nodes(pool)["accelerator"])


class Pools(PreparedResourceViewSet):
    """GPUs of one type on one fabric. Admins write pools."""

    document = PoolFields
    serializer_class = PoolSerializer
    filterset_class = ByAccelerator
    lookup_field = "slug"
    lookup_value_regex = KEY_PATTERN

    def get_queryset(self) -> QuerySet[Pool]:
        return readable_pools()

    def find(self, user: User, key: str, *, to_change: bool) -> Pool:
        return access_pool(user, key, to_change=to_change)

    def require_creator(self, user: User) -> None:
        require_admin(user)

    def prepare_add(self, user: User, fields: PoolFields) -> Write[Pool]:
        return prepare_pool(user=user, pool=Pool(), fields=fields)

    def prepare_change(self, user: User, row: Pool, fields: PoolFields) -> Write[Pool]:
        return prepare_pool(user=user, pool=row, fields=fields)

    def remove(self, row: Pool) -> None:
        delete_pool(pool=row)
