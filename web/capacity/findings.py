"""A request's check as figures, and what it asks for against what its plan needs."""

from dataclasses import dataclass

from planner.capacity.check import RequestCheck
from planner.capacity.models import UNDECIDED, Request
from planner.presentation import words
from planner.presentation.summary import Figure


@dataclass(frozen=True)
class AgainstPlan:
    """The two bars that compare what a request asks for with what its plan needs, with its range and contingency."""

    unit: str
    asked: float
    needed: float
    low: float
    high: float
    with_contingency: float
    whole_run: float | None = None
    """A third bar, for a request that is measured against steady training."""

    @property
    def places(self) -> dict[str, str]:
        """Each figure's position on the bars' shared scale, as a CSS percentage."""
        figures = {"asked": self.asked, "needed": self.needed, "low": self.low, "high": self.high}
        figures |= {"with_contingency": self.with_contingency, "whole_run": self.whole_run or 0}
        return {name: f"{0.99 * figure / max(figures.values()):.2%}" for name, figure in figures.items()}


def against_plan(asked: Request, check: RequestCheck) -> AgainstPlan | None:
    stretch = 1 + asked.contingency
    if (gpus := check["needed_gpus"]) and (spread := check["needed_gpus_range"]):
        return AgainstPlan("GPUs", check["gpus"], gpus, spread["low"], spread["high"], gpus * stretch)
    if (hours := check["planned_gpu_hours"]) and (spread := check["planned_gpu_hours_range"]):
        needed, low, high = (each / stretch for each in (hours, spread["low"], spread["high"]))
        whole_run = None if asked.whole_run else check["whole_run_gpu_hours"]
        return AgainstPlan("GPU-hours", hours * (check["asked_over_needed"] or 0), needed, low, high, hours, whole_run)
    return None


def check_figures(asked: Request, check: RequestCheck) -> list[Figure]:
    budgets = _budgets(asked, check) if asked.status in UNDECIDED else []
    # A booking shows its own cost, of the hours that it really held.
    cost = None if hasattr(asked, "booking") else _cost(check)
    return [figure for figure in (_pace(check), cost, *budgets, _track_record(check)) if figure]


def _pace(check: RequestCheck) -> Figure | None:
    if check["implied_mfu"] is not None and check["planned_mfu"] is not None:
        expected = f"the plan expects {words.percent(check['planned_mfu'])}"
        return Figure("Implied MFU", words.percent(check["implied_mfu"]), expected)
    if check["meets_slo"] is not None:
        return Figure("Traffic and SLO", "Met" if check["meets_slo"] else "Missed")
    return None


def _cost(check: RequestCheck) -> Figure:
    if check["usd_per_hour"] is None:
        return Figure("Cost", words.ABSENT, "the pool has no price")
    if check["cost_usd"] is None:
        return Figure("Cost a day", words.exact_usd(24 * check["usd_per_hour"]), "with no end")
    return Figure(
        "Cost", words.exact_usd(check["cost_usd"]), f"{words.rate(check['usd_per_hour'] / check['gpus'])} a GPU-hour"
    )


def _budgets(asked: Request, check: RequestCheck) -> list[Figure]:
    """What is left of each of the team's budgets after the request, in the tightest of the periods that it overlaps."""
    hours = [(left, each["start"]) for each in check["budget"] if (left := each["left_gpu_hours"]) is not None]
    dollars = [(left, each["start"]) for each in check["budget"] if (left := each["left_usd"]) is not None]
    figures = []
    for periods, write, unit in ((hours, words.exact_hours, "GPU-hours "), (dollars, words.exact_usd, "")):
        if periods:
            left, start = min(periods)
            note = f"{unit}in the {asked.team.budget_period} from {start:%b %Y}"
            figures.append(Figure("Over budget by" if left < 0 else "Budget left after", write(abs(left)), note))
    return figures or [Figure("Budget left", words.ABSENT, "the team has no budget")]


def _track_record(check: RequestCheck) -> Figure:
    record = check["track_record"]
    if record["used_share"] is None:
        return Figure("Track record", words.ABSENT, "no usage is recorded for its bookings")
    booked = f"used, of {words.exact_hours(record['booked_gpu_hours'])} GPU-hours booked"
    return Figure("Track record", words.percent(record["used_share"]), booked)
