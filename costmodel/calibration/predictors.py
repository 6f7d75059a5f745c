"""A measured run as a function of the constants alone."""

from costmodel.calibration.measurements import Run
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.core.constants import Constants
from costmodel.kinds import KINDS, parse_spec
from costmodel.kinds.base import Predictor


def predictor(run: Run, constants: Constants, catalog: Catalog | None = None) -> Predictor:
    """Layout fields that the source left out are settled once, under `constants` and with no cluster's calibration."""
    spec, uncalibrated = parse_spec(run.spec), (catalog or builtin_catalog()).uncalibrated()
    build = KINDS[spec.kind].predictor
    assert build is not None
    return build(spec, uncalibrated, constants)
