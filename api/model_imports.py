"""The `model-imports/` route, which adds a model from Hugging Face or from a config file."""

from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.status import HTTP_200_OK, HTTP_201_CREATED
from rest_framework.views import APIView

from api.authentication import current_user
from api.filters import refuse_unknown_parameters
from api.parsing import is_dry_run, uploaded
from api.schema import DRY_RUN, component_ref
from planner.catalog.model_imports import ImportedModel, ModelImport, import_model
from planner.catalog.tables import require_contributor
from planner.model_configs.config_files import MAX_CONFIG_BYTES, is_quant_config, read_config
from planner.model_configs.models import ModelConfig

PARAMETERS = [
    DRY_RUN,
    OpenApiParameter("key", str, description="The model's key, where the body does not give it."),
    OpenApiParameter("name", str, description="The model's name, where the body does not give it."),
]


class ModelImports(APIView):
    @extend_schema(
        request={"application/json": component_ref(ModelImport)},
        parameters=PARAMETERS,
        responses=dict.fromkeys((200, 201), component_ref(ImportedModel)),
    )
    def post(self, request: Request) -> Response:
        """Import a model by its Hugging Face id or its config. With `?key=`, the body can be the config.json itself."""
        user = current_user(request)
        require_contributor(user, ModelConfig)
        refuse_unknown_parameters(request, [parameter.name for parameter in PARAMETERS])
        dry_run = is_dry_run(request)
        report = import_model(user=user, asked=ModelImport.parse(_fields(request)), dry_run=dry_run)
        return Response(report, status=HTTP_201_CREATED if report["action"] == "added" and not dry_run else HTTP_200_OK)


def _fields(request: Request) -> dict[str, Any]:
    body = read_config(uploaded(request, MAX_CONFIG_BYTES).read())
    in_query = {name: request.query_params[name] for name in ("key", "name") if name in request.query_params}
    is_the_file = "model_type" in body or "architectures" in body or is_quant_config(body)
    return in_query | ({"hf_config": body} if is_the_file else body)
