"""A matmul's page."""

from costmodel.kinds.matmul import MatmulResult, MatmulSpec
from web.charts.matmul import matmul_charts
from web.kinds.base import Exhibits, KindPage, PlanInputs


def _exhibits(result: MatmulResult, inputs: PlanInputs | None) -> Exhibits:
    return Exhibits(matmul_charts(MatmulSpec.parse(inputs.spec), result, inputs.catalog) if inputs else [])


PAGE = KindPage(_exhibits)
