"""Recording a cluster's measured runs, and removing them."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from costmodel.core.errors import SpecError
from planner.accounts.access import require_writer
from planner.accounts.models import User
from planner.calibrations.access import find_cluster
from planner.calibrations.readers.drafts import MAX_FILE_BYTES, RunSettings
from planner.calibrations.runs import RecordedRuns, record_runs, remove_runs
from planner.model_configs.models import ModelConfig
from web.account.document_forms import fields_of, typed
from web.imports import samples
from web.imports.previews import FileChooser, Files, Import, ImportForm, posted_ids, preview_then_confirm
from web.pages import page, posted

USUAL = {
    "model": "Model",
    "gpus": "GPUs",
    "precision": "Precision",
    "stack": "Stack",
    "seq_len": "Sequence length",
    "global_batch": "Global batch",
    "tp": "Tensor parallel",
    "pp": "Pipeline parallel",
}
OTHERS = {
    "cp": "Context parallel",
    "ep": "Expert parallel",
    "vpp": "Chunks a stage",
    "micro_batch": "Micro-batch",
    "zero_stage": "ZeRO stage",
    "zero_group": "ZeRO group",
    "sequence_parallel": "Sequence parallel",
    "recompute": "Recompute",
    "method": "Method",
    "lora_rank": "LoRA rank",
    "lora_targets": "LoRA targets",
    "document_tokens": "Mean document",
    "optimizer": "Optimizer",
    "master_weights": "fp32 master weights",
    "gradient_precision": "Gradient precision",
    "fused_loss": "Fused loss",
    "compiled": "Compiled",
    "offload": "Offload",
    "year": "Stack's year",
    "flash_attention": "FlashAttention",
    "kv_precision": "KV precision",
    "drafter": "Drafter",
    "draft_tokens": "Draft tokens",
    "accepted_per_step": "Accepted a step",
    "collective": "Collective",
}
SUGGESTIONS = {
    "precision": "bf16",
    "stack": "fsdp, hf, vllm…",
    "lora_targets": "all, qv…",
    "optimizer": "adamw_8bit",
    "gradient_precision": "bf16",
    "offload": "optimizer",
    "recompute": "none, full…",
    "kv_precision": "fp8",
}


class RunsForm(ImportForm):
    file = forms.Field(required=False, widget=FileChooser(multiple=True))

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        self.fields |= fields_of(RunSettings, USUAL | OTHERS)
        keys = ModelConfig.objects.values_list("key", flat=True)
        self.fields["model"].widget = forms.Select(choices=[("", "–"), *((key, key) for key in keys)])
        self.fields["model"].help_text = ""
        for name, example in SUGGESTIONS.items():
            self.fields[name].widget.attrs["placeholder"] = f"e.g. {example}"

    def usual(self) -> list[forms.BoundField]:
        return [self[name] for name in USUAL]

    def others(self) -> list[forms.BoundField]:
        return [self[name] for name in RunSettings.model_fields if name not in USUAL]

    def uses_others(self) -> bool:
        return any(field.errors or field.value() for field in self.others())


@page
def runs_import(request: HttpRequest, user: User, key: str) -> HttpResponse:
    require_writer(user)
    cluster, form = find_cluster(key), RunsForm(posted(request))

    def run(files: Files, dry_run: bool) -> RecordedRuns:
        if not files:
            raise SpecError.at("file", "Choose one file or more.")
        settings = typed(form, RunSettings)
        return record_runs(user=user, cluster=cluster.key, files=files, settings=settings, dry_run=dry_run)

    def finish(report: RecordedRuns) -> HttpResponse:
        messages.success(request, f"Recorded {_runs(report['added'])}. Plans change only with the next fit.")
        return redirect("calibration", cluster.key)

    steps = Import("web/imports/runs.html", MAX_FILE_BYTES, run, finish, lambda: samples.runs(cluster))
    return preview_then_confirm(request, user, form, steps, cluster=cluster)


@page
@require_POST
def runs_removal(request: HttpRequest, user: User, key: str) -> HttpResponse:
    require_writer(user)
    cluster, run_ids = find_cluster(key), posted_ids(request, "runs")
    remove_runs(user=user, run_ids=run_ids)
    if run_ids:
        messages.success(request, f"Removed {_runs(len(run_ids))}. Plans change only with the next fit.")
    else:
        messages.warning(request, "Tick the runs to remove.")
    return redirect("calibration", cluster.key)


def _runs(count: int) -> str:
    return f"{count:,} run{pluralize(count)}"
