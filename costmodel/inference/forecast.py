"""GPUs over the day and over the months, for traffic that has a daily shape and grows."""

from statistics import fmean

from typing_extensions import TypedDict

from costmodel.inference.job import ServingJob
from costmodel.inference.search import Instance, InstanceCounts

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


def forecast(job: ServingJob, instance: Instance) -> list[ForecastMonth]:
    traffic, months = job.spec.traffic, []
    if traffic is None:
        return []
    shape = [share / fmean(traffic.daily_profile) for share in traffic.daily_profile]
    for month in range(traffic.months):
        rate = (job.spec.load.requests_per_s or 0) * (1 + traffic.monthly_growth) ** month
        gpus = [sum(InstanceCounts.of(instance, rate * share, job.spec.headroom)) * instance.gpus for share in shape]
        busy_gpus = rate / instance.most_per_s * instance.gpus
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
