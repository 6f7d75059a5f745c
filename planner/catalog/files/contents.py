"""What a catalog file holds, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Annotated, Any, Literal

from costmodel.catalog.entries import Accelerator, Cluster, Price
from costmodel.core.documents import CaseFolded, Document, Key, Name
from costmodel.core.errors import SpecError
from costmodel.hardware.datasheet import Sourced

MAX_CATALOG_BYTES = 20_000_000
MAX_ENTRIES = 20_000
SCHEMA_VERSION = 1
FIELD = "file"

Table = Literal["accelerators", "prices", "clusters"]
HardwareEntry = Accelerator | Price | Cluster
DOCUMENTS: dict[str, type[HardwareEntry]] = {"accelerators": Accelerator, "prices": Price, "clusters": Cluster}
NEEDED_COLUMNS = (
    "A table of prices has the columns key, accelerator and usd_per_gpu_hour. One of clusters has key, accelerator, "
    "gpus_per_node and node_network_gbit_per_gpu, and may add usd_per_gpu_hour. One of accelerators has key, "
    "memory_gb, memory_bandwidth_gb_s and bf16_tflops."
)
"""The help for a new file, and the advice for one with a wrong header."""
NOT_READ = ("is_builtin", "updated_at", "warnings", "effective_usd_per_gpu_hour")
"""The read-only fields that the API adds to an entry. An import skips them, so API responses can be imported."""


class ImportOptions(Document):
    table: Annotated[Table, CaseFolded] | None = None
    """What the file holds, where its columns do not tell."""
    provider: Key | None = None
    """For a SkyPilot file: the cloud, such as aws."""
    region: Name | None = None
    """For a SkyPilot file: the only region to take."""
    as_of: date | None = None
    """For a SkyPilot file: the date of its prices."""


@dataclass(frozen=True)
class Draft:
    """An entry as a file gives it, not yet checked."""

    table: str
    values: dict[str, Any]
    place: Callable[[str], str]
    """Where in the file a field is, for messages."""
    is_whole: bool = True
    """False for a row of a table, which may leave out columns. Those fields then keep their stored values."""

    @property
    def key(self) -> str:
        return str(self.values.get("key") or "").strip().lower()


@dataclass
class Contents:
    drafts: list[Draft] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    is_price_list: bool = False
    """Whether it is a cloud's own list, from SkyPilot."""


def require_few_enough(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise SpecError.at(FIELD, f"A file can hold at most {MAX_ENTRIES:,} entries. Send a part of it.")


def columns(table: str) -> list[str]:
    """A table's field names in the order of an export: the key, the figures, and then their sources."""
    names = DOCUMENTS[table].model_fields
    return sorted(names, key=lambda name: (name != "key", name in Sourced.model_fields))


def table_with(names: Iterable[str]) -> str:
    """The table that has the most of these fields. Clusters may come with any of their prices' fields."""
    given = set(names)
    if {"gpus_per_node", "node_network_gbit_per_gpu"} <= given:
        return "clusters"
    matches = Counter({table: len(given & {*columns(table)}) for table in DOCUMENTS})
    (best, most), (_, next_most) = matches.most_common(2)
    if most == next_most:
        raise SpecError.at("table", f"The file's fields do not tell what it holds. {NEEDED_COLUMNS}")
    return best


def fields_of_type(table: str, *kinds: str) -> list[str]:
    """A table's fields that have one of these JSON Schema types, where a date is "date" and not "string"."""
    described: Mapping[str, Any] = DOCUMENTS[table].model_json_schema(mode="serialization")["properties"]
    shapes = {name: schema.get("anyOf", [schema])[0] for name, schema in described.items()}
    return [name for name, shape in shapes.items() if shape.get("format", shape["type"]) in kinds]
