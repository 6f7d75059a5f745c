import pytest

from costmodel.catalog import warnings
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.entries import Accelerator, Cluster, Price
from costmodel.catalog.warnings import cluster_warnings, datasheet_warnings, price_warnings

CATALOG = builtin_catalog()
H100 = CATALOG.accelerators["h100-sxm"]
NEW = {"key": "acme-x", "memory_gb": 96, "memory_bandwidth_gb_s": 3000, "bf16_tflops": 800}


def unnamed(sheet):
    return sheet.model_copy(update={"key": "ours", "name": ""})


def test_nothing_built_in_gets_a_warning_under_its_own_key_or_another():
    sheets = list(CATALOG.accelerators.values())
    renamed = [sheet.model_copy(update={"key": "ours"}) for sheet in sheets]
    assert not [
        warning for sheet in [*sheets, *renamed, *map(unnamed, sheets)] for warning in datasheet_warnings(sheet)
    ]
    assert not any(cluster_warnings(each, CATALOG.accelerators[each.accelerator]) for each in CATALOG.clusters.values())
    assert not any(map(price_warnings, CATALOG.prices.values()))


@pytest.mark.parametrize(
    ("field", "times", "slip"),
    [
        ("bf16_tflops", 2, warnings.SPARSE),
        ("fp8_tflops", 2, warnings.SPARSE),
        (warnings.LINK, 2, warnings.TWO_WAY),
        (warnings.LINK, 8, warnings.GIGABITS),
        (warnings.MEMORY, 8, warnings.GIGABITS),
        (warnings.MEMORY, 1e-3, warnings.TERABYTES),
        ("usual_node_network_gbit_per_gpu", 1 / 8, warnings.GIGABYTES),
    ],
)
def test_each_slip_is_caught_on_every_built_in_part(field, times, slip):
    for sheet in (sheet for sheet in CATALOG.accelerators.values() if getattr(sheet, field)):
        [warning] = datasheet_warnings(sheet.model_copy(update={field: getattr(sheet, field) * times}))
        assert warning.startswith(field), sheet.key
        assert warning.endswith(slip), sheet.key


@pytest.mark.parametrize(
    ("figures", "field", "slip"),
    [
        ({"name": "Our H100", "bf16_tflops": 1979}, "bf16_tflops", warnings.SPARSE),
        ({"family": "hopper", "bf16_tflops": 1979}, "bf16_tflops", warnings.SPARSE),
        ({"family": "hopper", "compute_units": 66, "bf16_tflops": 989}, "bf16_tflops", warnings.SPARSE),
        ({"fp8_tflops": 3200}, "fp8_tflops", warnings.SPARSE),
        ({"measured_max_bf16_tflops": 320}, "bf16_tflops", warnings.SPARSE),
        ({"scale_up_link": "NVLink 4.0", warnings.LINK: 900}, warnings.LINK, warnings.TWO_WAY),
        ({"scale_up_link": "PCIe Gen5 x16", warnings.LINK: 128}, warnings.LINK, warnings.TWO_WAY),
        ({warnings.LINK: 3200}, warnings.LINK, warnings.GIGABITS),
        ({warnings.MEMORY: 24_000}, warnings.MEMORY, warnings.GIGABITS),
    ],
)
def test_a_slip_is_caught_on_a_part_that_is_not_built_in(figures, field, slip):
    assert not datasheet_warnings(Accelerator.parse(NEW))
    [warning] = datasheet_warnings(Accelerator.parse(NEW | figures))
    assert warning.startswith(field)
    assert warning.endswith(slip)


def test_a_peak_that_doubles_is_questioned_unless_it_returns_to_the_built_in_one():
    [warning] = datasheet_warnings(Accelerator.parse(NEW | {"bf16_tflops": 1600}), before=Accelerator.parse(NEW))
    assert warning == f"bf16_tflops is 1,600, about 2 times what it was (800). {warnings.SPARSE}"
    assert not datasheet_warnings(H100, before=H100.model_copy(update={"bf16_tflops": 494.5}))


@pytest.mark.parametrize(("gbit", "slip"), [(50, warnings.GIGABYTES), (3200, warnings.WHOLE_NODE)])
def test_a_clusters_network_is_set_against_its_accelerators_usual_one(gbit, slip):
    cluster = Cluster(key="a", accelerator="h100-sxm", gpus_per_node=8, node_network_gbit_per_gpu=gbit)
    [warning] = cluster_warnings(cluster, H100)
    assert warning.endswith(slip)


def test_a_nodes_price_given_for_a_gpu_is_questioned():
    assert price_warnings(Price(key="a", accelerator="h100-sxm", usd_per_gpu_hour=55.04))[0].endswith(
        warnings.WHOLE_NODE
    )
    node = {"purchase_usd_per_gpu": 300_000, "lifetime_years": 5, "power_w_per_gpu": 10.2, "usd_per_kwh": 0.1}
    found = price_warnings(Price(key="a", accelerator="h100-sxm", basis="owned", **node))
    assert [warning.split()[0] for warning in found] == ["purchase_usd_per_gpu", "power_w_per_gpu"]
