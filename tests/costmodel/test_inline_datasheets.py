import pytest

from costmodel import estimate
from costmodel.catalog.builtin import builtin_catalog
from tests.support.specs import EVERY_KIND

H100 = builtin_catalog().accelerators["h100-sxm"].model_dump(mode="json", exclude_none=True)


@pytest.mark.parametrize("spec", [spec for spec in EVERY_KIND if "hardware" in spec], ids=lambda spec: spec["kind"])
def test_a_sparse_peak_in_a_datasheet_that_the_spec_writes_out_is_warned_of(spec):
    def warnings(sheet):
        return " ".join(estimate(spec | {"hardware": {"accelerator": sheet}})["warnings"])

    assert "spars" not in warnings(H100)
    assert "spars" in warnings(H100 | {"bf16_tflops": 2 * H100["bf16_tflops"]})
