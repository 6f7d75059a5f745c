import pytest

from costmodel import SpecError
from costmodel.catalog import Catalog
from costmodel.catalog.builtin import builtin_catalog
from costmodel.catalog.entries import Price
from costmodel.catalog.resolve import resolve_hardware
from costmodel.catalog.spec import InlineHardware

OWNED = {
    "key": "ours",
    "accelerator": "gaudi2",
    "basis": "Owned",
    "purchase_usd_per_gpu": 35_040,
    "lifetime_years": 4,
    "power_w_per_gpu": 1250,
    "usd_per_kwh": 0.08,
    "as_of": "2026-05-01",
}


def hardware(*prices, **given):
    catalog = builtin_catalog() | Catalog(prices={price["key"]: Price.parse(price) for price in prices})
    return resolve_hardware(InlineHardware(accelerator="gaudi2", **given), catalog)


def rented(key, usd, as_of=None, basis="On-demand"):
    return {"key": key, "accelerator": "gaudi2", "usd_per_gpu_hour": usd, "as_of": as_of, "basis": basis}


def named(resolved):
    return tuple(resolved.facts[name] for name in ("usd_per_gpu_hour", "price", "price_as_of"))


def test_an_owned_gpu_costs_its_purchase_over_its_life_plus_power():
    # Four years are 35,040 hours, and 1.25 kW at 8 cents is 10 cents an hour.
    resolved = hardware(OWNED, price="ours")
    assert named(resolved) == (pytest.approx(1.10), "ours", "2026-05-01")
    assert "the owned price ours (2026-05-01): $35,040 over 4 years" in resolved.price_assumptions[0]


def test_the_hours_used_bear_the_purchase_and_upkeep_of_the_idle_ones():
    price = Price.parse(OWNED | {"upkeep_usd_per_gpu_year": 4380, "utilization": 0.5})
    assert price.effective_usd_per_gpu_hour == pytest.approx((1 + 0.5) * 2 + 0.10)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"usd_per_gpu_hour": 2}, "usd_per_gpu_hour"),
        ({"usd_per_kwh": None}, "usd_per_kwh"),
        ({"usd_per_kwh": 12}, "usd_per_kwh"),
        ({"lifetime_years": 48}, "lifetime_years"),
        ({"utilization": 80}, "utilization"),
        ({"basis": "reserved"}, "purchase_usd_per_gpu"),
    ],
)
def test_an_owned_price_that_is_unclear_is_refused(changes, field):
    with pytest.raises(SpecError, match=f"^{field}:"):
        Price.parse(OWNED | changes)


def test_a_rented_price_needs_its_rate():
    with pytest.raises(SpecError, match="usd_per_gpu_hour: This is required"):
        Price.parse(rented("a", None))


def test_the_median_takes_only_on_demand_prices_and_gives_their_dates():
    listed = rented("a", 1, "2025-01-02"), rented("b", 2, "2026-03-04"), rented("c", 9)
    resolved = hardware(*listed, rented("d", 0.1, "2026-09-09", "reserved"), OWNED)
    assert named(resolved) == (2, "median of 3 on-demand prices", "2026-03-04")
    assert resolved.price_assumptions[0].endswith("from $1.00 to $9.00 (2025-01-02 to 2026-03-04; 1 undated).")


def test_a_provider_counts_once_at_the_median_of_its_different_rates():
    many = [rented(f"a{number}", usd) | {"provider": "acme"} for number, usd in enumerate([1, 1, 1, 1, 1, 2])]
    others = rented("a", 6) | {"provider": "ACME "}, rented("b", 5) | {"provider": "bolt"}
    resolved = hardware(*many, *others)
    assert named(resolved) == ((2 + 5) / 2, "median of 2 on-demand prices", None)
    assert "from $2.00 to $5.00, one for each provider" in resolved.price_assumptions[0]
    assert named(hardware(*many)) == (1.5, "median of 6 on-demand prices", None)


def test_a_price_with_no_basis_is_a_default_only_where_there_is_no_other():
    negotiated = rented("ours", 1, basis=None)
    assert hardware(rented("a", 4), negotiated).usd_per_gpu_hour == 4
    assert hardware(negotiated).usd_per_gpu_hour == 1
    assert hardware(rented("ours", 1, basis="reserved")).usd_per_gpu_hour is None
    assert hardware(rented("a", 4), negotiated, price="ours").usd_per_gpu_hour == 1


def test_a_plan_says_when_its_price_is_the_specs_own_or_missing():
    assert named(hardware(usd_per_gpu_hour=3)) == (3, "given in the spec", None)
    assert named(hardware()) == (None, None, None)
