"""A project's page."""

from costmodel.kinds.base import Figures
from costmodel.projects.result import ProjectResult
from planner.presentation.kinds.project import STAGES
from web.charts.timeline import timeline
from web.kinds.base import Exhibits, KindPage, PlanInputs
from web.spec_forms.project import ProjectForm


def _exhibits(plan: ProjectResult, _inputs: PlanInputs | None) -> Exhibits:
    return Exhibits(timeline=timeline(plan), shown_tables=(STAGES,)) if plan["fits"] else Exhibits()


def _first_sweep(headline: Figures) -> tuple[str, str] | None:
    if not headline:
        return None
    return "max_gpus", f"{max(headline['peak_gpus'] // 2, 1)} to {headline['peak_gpus'] * 4} x2"


PAGE = KindPage(_exhibits, (ProjectForm,), first_sweep=_first_sweep, template="web/plans/project.html")
