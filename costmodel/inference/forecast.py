"""GPUs over the day and over the months, for traffic that has a daily shape and grows."""

from statistics import fmean

from typing_extensions import TypedDict

from costmodel.inference.instances import InstanceCounts
from costmodel.inference.job import ServingJob
from costmodel.inference.search import SizedPool

HOURS_PER_MONTH = 730


class ForecastMonth(TypedDict):
    """`gpus` covers the day's peak. `gpus_by_period` is what scaling with the profile would need."""

    month: int
    requests_per_s: float
    gpus: int
    gpus_by_period: list[int]
    utilization: float
    cost_usd: float | None
    autoscaled_utilization: float
    autoscaled_cost_usd: float | None


def forecast(job: ServingJob, pools: tuple[SizedPool, ...], planned_gpus: int) -> list[ForecastMonth]:
    """Each of the sized `pools` follows the traffic. The rest of `planned_gpus` were given, and stay as they are."""
    traffic, months = job.spec.traffic, []
    if traffic is None or not pools:
        return []
    shape = [share / fmean(traffic.daily_profile) for share in traffic.daily_profile]
    instances = [pool.instance for pool in pools]
    given_gpus = planned_gpus - sum(sum(pool.counts) * pool.instance.gpus for pool in pools)

    def gpus_for(rate: float) -> int:
        return given_gpus + sum(sum(InstanceCounts.of(each, rate, job.spec.headroom)) * each.gpus for each in instances)

    for month in range(traffic.months):
        rate = (job.spec.load.requests_per_s or 0) * (1 + traffic.monthly_growth) ** month
        gpus = [gpus_for(rate * share) for share in shape]
        busy_gpus = sum(rate / each.most_per_s * each.gpus for each in instances)
        months.append(
            ForecastMonth(
                month=month + 1,
                requests_per_s=rate,
                gpus=max(gpus),
                gpus_by_period=gpus,
                utilization=busy_gpus / max(gpus),
                cost_usd=job.hardware.cost_usd(max(gpus) * HOURS_PER_MONTH),
                autoscaled_utilization=busy_gpus / fmean(gpus),
                autoscaled_cost_usd=job.hardware.cost_usd(fmean(gpus) * HOURS_PER_MONTH),
            )
        )
    return months
