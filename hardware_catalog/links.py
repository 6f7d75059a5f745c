"""Checks the references between catalog entries, such as a cluster's accelerator and price."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple, Self

from costmodel.catalog import Catalog
from costmodel.catalog.entries import Accelerator, Cluster, Price
from costmodel.core.documents import Document
from costmodel.core.errors import SpecError, quoted, suggestion


class ClusterLinks(NamedTuple):
    accelerator: str
    price: str | None


@dataclass(frozen=True)
class Links:
    """The catalog's keys, each with the keys that its entry refers to."""

    accelerators: set[str]
    prices: dict[str, str]
    clusters: dict[str, ClusterLinks]

    @classmethod
    def of(cls, catalog: Catalog) -> Self:
        return cls(
            set(catalog.accelerators),
            {key: price.accelerator for key, price in catalog.prices.items()},
            {key: ClusterLinks(cluster.accelerator, cluster.price) for key, cluster in catalog.clusters.items()},
        )

    def include(self, entry: Document) -> None:
        """Adds an unsaved entry's key and references, so that entries saved together may refer to each other."""
        if isinstance(entry, Accelerator):
            self.accelerators.add(entry.key)
        elif isinstance(entry, Price):
            self.prices[entry.key] = entry.accelerator
        elif isinstance(entry, Cluster):
            self.clusters[entry.key] = ClusterLinks(entry.accelerator, entry.price)

    def check(self, entry: Document) -> None:
        """Raises `SpecError` if saving this entry would leave it at odds with another."""
        if isinstance(entry, Accelerator):
            _require_unshared(entry.key, self.clusters, "cluster")
        elif isinstance(entry, Price):
            self._check_price(entry)
        elif isinstance(entry, Cluster):
            self._check_cluster(entry)

    def _check_price(self, price: Price) -> None:
        _require_known(price.accelerator, self.accelerators, "accelerator")
        for key, cluster in self.clusters.items():
            if cluster.price == price.key and cluster.accelerator != price.accelerator:
                message = f"The cluster {key} uses this price for {cluster.accelerator}. Change that first."
                raise SpecError.at("accelerator", message)

    def _check_cluster(self, cluster: Cluster) -> None:
        _require_unshared(cluster.key, self.accelerators, "accelerator")
        _require_known(cluster.accelerator, self.accelerators, "accelerator")
        if cluster.price is None:
            return
        _require_known(cluster.price, self.prices, "price")
        if (priced := self.prices[cluster.price]) != cluster.accelerator:
            raise SpecError.at("price", f"{cluster.price} is a price for {priced}. Name one for {cluster.accelerator}.")


def _require_known(key: str, known: Collection[str], field: str) -> None:
    if key not in known:
        raise SpecError.at(field, f"Unknown {field} {quoted(key)}. {suggestion(key, known)}")


def _require_unshared(key: str, others: Collection[str], noun: str) -> None:
    """Refuses a key that the other table has, since a spec's `hardware` may name an accelerator or a cluster."""
    if key in others:
        raise SpecError.at("key", f"The {noun} {key} has this key. Choose another.")
