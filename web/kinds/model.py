"""A model's page."""

from costmodel.catalog.resolve import resolve_model
from costmodel.kinds.model import ModelResult, ModelSpec
from web.charts.attention import attention_chart
from web.kinds.base import Exhibits, KindPage, PlanInputs


def _exhibits(result: ModelResult, inputs: PlanInputs | None) -> Exhibits:
    if inputs is None:
        return Exhibits()
    model = resolve_model(ModelSpec.parse(inputs.spec).model, inputs.catalog).model
    return Exhibits([attention_chart(model, result["seq_len"])])


PAGE = KindPage(_exhibits)
