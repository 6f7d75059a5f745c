"""An RL plan's page."""

from costmodel.rl.result import RlResult
from planner.presentation.kinds.rl import rl_formulas
from web.charts.rl import scaling_chart, step_chart
from web.kinds.base import Exhibits, KindPage, PlanInputs
from web.kinds.training import first_sweep
from web.spec_forms.rl import RlForm


def _exhibits(plan: RlResult, _inputs: PlanInputs | None) -> Exhibits:
    return Exhibits([step_chart(plan), scaling_chart(plan)], formulas=rl_formulas(plan)) if plan["fits"] else Exhibits()


PAGE = KindPage(_exhibits, (RlForm,), first_sweep=first_sweep)
