import pytest

from costmodel.catalog import slips
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.entries import Accelerator, Cluster, Price
from costmodel.catalog.slips import cluster_slips, datasheet_slips, price_slips

CATALOG = builtin_catalog()
H100 = CATALOG.accelerators["h100-sxm"]
NEW = {"key": "acme-x", "memory_gb": 96, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 800}


def unnamed(sheet):
    return sheet.model_copy(update={"key": "ours", "name": ""})


def test_nothing_built_in_gets_a_warning_under_its_own_key_or_another():
    sheets = list(CATALOG.accelerators.values())
    renamed = [sheet.model_copy(update={"key": "ours"}) for sheet in sheets]
    assert not [warning for sheet in [*sheets, *renamed, *map(unnamed, sheets)] for warning in datasheet_slips(sheet)]
    assert not any(cluster_slips(each, CATALOG.accelerators[each.accelerator]) for each in CATALOG.clusters.values())
    assert not any(map(price_slips, CATALOG.prices.values()))


@pytest.mark.parametrize(
    ("field", "times", "slip"),
    [
        ("bf16_tflops", 2, slips.SPARSE),
        ("fp8_tflops", 2, slips.SPARSE),
        (slips.LINK, 2, slips.TWO_WAY),
        (slips.LINK, 8, slips.GIGABITS),
        (slips.MEMORY, 8, slips.GIGABITS),
        (slips.MEMORY, 1e-3, slips.TERABYTES),
        ("usual_node_network_gbit_per_gpu", 1 / 8, slips.GIGABYTES),
    ],
)
def test_each_slip_is_caught_on_every_built_in_part(field, times, slip):
    for sheet in (sheet for sheet in CATALOG.accelerators.values() if getattr(sheet, field)):
        [warning] = datasheet_slips(sheet.model_copy(update={field: getattr(sheet, field) * times}))
        assert warning.startswith(field), sheet.key
        assert warning.endswith(slip), sheet.key


@pytest.mark.parametrize(
    ("figures", "field", "slip"),
    [
        ({"name": "Our H100", "bf16_tflops": 1979}, "bf16_tflops", slips.SPARSE),
        ({"family": "hopper", "bf16_tflops": 1979}, "bf16_tflops", slips.SPARSE),
        ({"family": "hopper", "compute_units": 66, "bf16_tflops": 989}, "bf16_tflops", slips.SPARSE),
        ({"fp8_tflops": 3200}, "fp8_tflops", slips.SPARSE),
        ({"measured_max_bf16_tflops": 320}, "bf16_tflops", slips.SPARSE),
        ({"scale_up_link": "NVLink 4.0", slips.LINK: 900}, slips.LINK, slips.TWO_WAY),
        ({"scale_up_link": "PCIe Gen5 x16", slips.LINK: 128}, slips.LINK, slips.TWO_WAY),
        ({slips.LINK: 3200}, slips.LINK, slips.GIGABITS),
        ({slips.MEMORY: 24_000}, slips.MEMORY, slips.GIGABITS),
    ],
)
def test_a_slip_is_caught_on_a_part_that_is_not_built_in(figures, field, slip):
    assert not datasheet_slips(Accelerator.parse(NEW))
    [warning] = datasheet_slips(Accelerator.parse(NEW | figures))
    assert warning.startswith(field)
    assert warning.endswith(slip)


def test_a_peak_that_doubles_is_questioned_unless_it_returns_to_the_built_in_one():
    [warning] = datasheet_slips(Accelerator.parse(NEW | {"bf16_tflops": 1600}), before=Accelerator.parse(NEW))
    assert warning == f"bf16_tflops is 1,600, about 2 times what it was (800). {slips.SPARSE}"
    assert not datasheet_slips(H100, before=H100.model_copy(update={"bf16_tflops": 494.5}))


@pytest.mark.parametrize(("gbit", "slip"), [(50, slips.GIGABYTES), (3200, slips.WHOLE_NODE)])
def test_a_clusters_network_is_set_against_its_accelerators_usual_one(gbit, slip):
    cluster = Cluster(key="a", accelerator="h100-sxm", gpus_per_node=8, node_network_gbit_per_gpu=gbit)
    [warning] = cluster_slips(cluster, H100)
    assert warning.endswith(slip)


def test_a_nodes_price_given_for_a_gpu_is_questioned():
    assert price_slips(Price(key="a", accelerator="h100-sxm", usd_per_gpu_hour=55.04))[0].endswith(slips.WHOLE_NODE)
    node = {"purchase_usd_per_gpu": 300_000, "lifetime_years": 5, "power_w_per_gpu": 10.2, "usd_per_kwh": 0.1}
    warnings = price_slips(Price(key="a", accelerator="h100-sxm", basis="owned", **node))
    assert [warning.split()[0] for warning in warnings] == ["purchase_usd_per_gpu", "power_w_per_gpu"]
