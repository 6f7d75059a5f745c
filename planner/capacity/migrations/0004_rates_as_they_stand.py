"""Gives each pool, and each of its bookings, the price that the first release showed for it.

That release's rule is written out here, so that later changes to the catalog's cannot move a stored figure.
"""

from statistics import median
from typing import Any

from django.db import migrations

YEAR_HOURS = 8760


def _hourly_usd(price: Any) -> float:
    if price.usd_per_gpu_hour is not None:
        return float(price.usd_per_gpu_hour)
    usd_per_year = price.purchase_usd_per_gpu / price.lifetime_years + (price.upkeep_usd_per_gpu_year or 0)
    power_usd = price.power_w_per_gpu / 1000 * price.usd_per_kwh
    return float(usd_per_year / (YEAR_HOURS * (price.utilization or 1)) + power_usd)


def _pool_usd(pool: Any, prices: Any) -> float | None:
    if pool.usd_per_gpu_hour is not None:
        return float(pool.usd_per_gpu_hour)
    if named := pool.price or (pool.cluster and pool.cluster.price):
        return _hourly_usd(named)
    listed = prices.filter(accelerator=pool.accelerator_id, basis="on_demand")
    return median(map(_hourly_usd, listed)) if listed else None


def record_rates(apps: Any, schema_editor: Any) -> None:
    prices = apps.get_model("hardware_catalog", "Price").objects
    for pool in apps.get_model("capacity", "Pool").objects.all():
        if (usd := _pool_usd(pool, prices)) is not None:
            pool.rates.create(usd_per_gpu_hour=usd)
            pool.bookings.update(usd_per_gpu_hour=usd)


class Migration(migrations.Migration):
    dependencies = [("capacity", "0003_rates_and_imports"), ("hardware_catalog", "0001_initial")]

    operations = [migrations.RunPython(record_rates, migrations.RunPython.noop)]
