"""What a cluster's calibration does to one job: its constants, its ranges, and what its result says of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from costmodel.catalog import Catalog
from costmodel.catalog.calibration import (
    Calibration,
    CalibrationFacts,
    Corrections,
    JobFeatures,
    MeasuredKind,
    overall_factor,
    trait_factor_name,
)
from costmodel.catalog.evidence import Support, support
from costmodel.catalog.resolve import Hardware
from costmodel.core.constants import Constants, corrected
from costmodel.core.results import RangeFactors
from costmodel.core.wording import counted

NOUNS: dict[MeasuredKind, str] = {"collective": "collective", "training": "training", "inference": "serving"}
MAIN_FIELD: dict[MeasuredKind, str] = {
    "collective": "time_us",
    "training": "tokens_per_s_per_gpu",
    "inference": "output_tokens_per_s",
}
LAST_REFITTED: dict[MeasuredKind, tuple[int, ...]] = {"collective": (0, 3), "training": (0, 2), "inference": (0, 4)}
"""The version of the cost model in which each kind's formulas or built-in constants last moved."""
SLIGHT_SHARE = 0.15
DATASHEET_FIGURES = ("bf16_tflops", "fp8_tflops", "memory_bandwidth_gb_s", "scale_up_gb_s_per_direction", "tdp_w")


def cluster_figures(catalog: Catalog, key: str) -> dict[str, str | float | None]:
    """The catalog figures that a fit is relative to. Were one edited, its corrections would count the change twice."""
    cluster = catalog.clusters[key]
    sheet = catalog.accelerators[cluster.accelerator]
    nodes = {name: getattr(cluster, name) for name in ("accelerator", "gpus_per_node", "node_network_gbit_per_gpu")}
    return nodes | {name: getattr(sheet, name) for name in DATASHEET_FIGURES}


def changed_figures(calibration: Calibration, catalog: Catalog) -> list[str]:
    now = cluster_figures(catalog, calibration.cluster)
    return [name for name, then in calibration.hardware.items() if now.get(name, then) != then]


def refit_warnings(calibration: Calibration, kinds: Iterable[MeasuredKind] = NOUNS) -> list[str]:
    """For each of these kinds whose factors were fitted against built-in constants that have since moved."""
    fitted_by = tuple(map(int, calibration.cost_model_version.split(".")[:2]))
    return [
        f"{_title(calibration)} was fitted by an earlier cost model, {calibration.cost_model_version}. Its "
        f"{NOUNS[kind]} factors still apply, but to constants that have changed, so they may mislead. Fit it again."
        for kind in kinds
        if kind in calibration.corrections and fitted_by < LAST_REFITTED[kind]
    ]


def with_fabric(constants: Constants, corrections: Mapping[MeasuredKind, Corrections]) -> Constants:
    """The constants with the links corrected as measured collectives showed, which holds for every kind of job."""
    fabric = corrections.get("collective")
    return corrected(constants, fabric.factors) if fabric else constants


@dataclass(frozen=True)
class AppliedCalibration:
    """A cluster's calibration as it applies to one kind of job. The default is none, which changes nothing."""

    kind: MeasuredKind = "training"
    calibration: Calibration | None = None
    same_nodes: bool = True
    """False where the spec changes the cluster's nodes, which no measured run then describes."""
    warnings: list[str] = field(default_factory=list)
    entries: Catalog = field(default_factory=Catalog)

    @classmethod
    def of(cls, kind: MeasuredKind, hardware: Hardware, catalog: Catalog) -> "AppliedCalibration":
        """A calibration applies where the spec names its cluster, alone or as `hardware.accelerator`."""
        calibration = next((catalog.calibrations.get(key) for key in hardware.entries.clusters), None)
        if calibration is None:
            return cls()
        entries, unused = Catalog(calibrations={calibration.cluster: calibration}), f"{_title(calibration)} is not used"
        if changed := changed_figures(calibration, catalog):
            warning = f"{unused}, since the catalog's {', '.join(changed)} changed after it was fitted. Fit a new one."
            return cls(warnings=[warning], entries=entries)
        if not {kind, "collective"} & calibration.corrections.keys():
            return cls(warnings=[f"{unused}, since it rests on no {NOUNS[kind]} runs."], entries=entries)
        cluster = catalog.clusters[calibration.cluster]
        nodes = (cluster.gpus_per_node, cluster.node_network_gbit_per_gpu)
        same_nodes = nodes == (hardware.gpus_per_node, hardware.network_gbit_per_gpu)
        return cls(kind, calibration, same_nodes, refit_warnings(calibration, {kind, "collective"}), entries)

    @property
    def _corrections(self) -> Mapping[MeasuredKind, Corrections]:
        return self.calibration.corrections if self.calibration else {}

    def has_factor(self, trait: str, value: str) -> bool:
        own = self._corrections.get(self.kind)
        return own is not None and trait_factor_name(trait, value) in own.factors

    def constants(self, builtin: Constants, traits: Mapping[str, str]) -> Constants:
        base = builtin if self.kind == "collective" else with_fabric(builtin, self._corrections)
        own = self._corrections.get(self.kind)
        return corrected(base, own.factors, overall_factor(own.factors, traits)) if own else base

    def range_factors(self, usual: RangeFactors, figure: str, features: JobFeatures) -> RangeFactors:
        """The range of the result field `figure`, given the `usual` one from published runs."""
        return self._support(figure, features).applied_to(usual) if self.kind in self._corrections else usual

    def _support(self, figure: str, features: JobFeatures) -> Support:
        if self.kind not in self._corrections:
            return Support()
        found = support(self._corrections[self.kind], figure, features)
        return found if self.same_nodes else Support(extra_width=found.extra_width)

    def facts(self, features: JobFeatures | None = None) -> CalibrationFacts | None:
        """A result without ranges gives no `features`."""
        if self.calibration is None:
            return None
        return {
            "cluster": self.calibration.cluster,
            "version": self.calibration.version,
            "runs": sum(self._runs.values()),
            "evidence_share": self._support(MAIN_FIELD[self.kind], features).share if features else 0.0,
        }

    @property
    def _runs(self) -> dict[MeasuredKind, int]:
        kinds: tuple[MeasuredKind, ...] = (self.kind, "collective")
        return {kind: len(self._corrections[kind].evidence) for kind in kinds if kind in self._corrections}

    def assumptions(self, features: JobFeatures | None = None) -> list[str]:
        if self.calibration is None:
            return []
        runs = " and ".join(counted(count, f"{NOUNS[kind]} run") for kind, count in self._runs.items())
        used = f"{_title(self.calibration)} corrects the times, from {runs}."
        return [f"{used} {self._about_ranges(features)}" if features else used]

    def _about_ranges(self, features: JobFeatures) -> str:
        if self.kind not in self._corrections:
            return f"With no {NOUNS[self.kind]} run among them, only the traffic is corrected, and not the ranges."
        if not self.same_nodes:
            return "They ran on other nodes than this spec gives, so they do not narrow the ranges."
        share = self._support(MAIN_FIELD[self.kind], features).share
        if share < SLIGHT_SHARE:
            return "Few or none are like this job, so the ranges rest on published runs."
        return f"The ranges rest {share:.0%} on those most like this job, and otherwise on published runs."


def _title(calibration: Calibration) -> str:
    return f"Calibration {calibration.version} of {calibration.cluster}"
