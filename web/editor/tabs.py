"""The editor's tabs, and what goes along from one to another.

Each form keeps its own unsaved spec, in the `drafts` field of whichever is showing. The YAML tab shows the spec of the
form that was left, and hands its own to the form that suits it.
"""

import json
from contextlib import suppress
from typing import Any

from costmodel.core.errors import SpecError
from costmodel.kinds import KINDS
from planner.files.documents import read_spec
from web.kinds import page_for
from web.spec_forms.drafts import Draft, kind_of, read_hidden
from web.spec_forms.scenario import KindForm, ScenarioForm, YamlForm

KIND_FORMS: dict[str, type[KindForm]] = {form.tab: form for kind in KINDS for form in page_for(kind).forms}
FORMS: dict[str, type[ScenarioForm]] = {**KIND_FORMS, YamlForm.tab: YamlForm}


def tabs_of(kind: str) -> list[str]:
    return [tab for tab, form in KIND_FORMS.items() if form.kind == kind]


def tab_for(spec: Any) -> str:
    return next((tab for tab in tabs_of(kind_of(spec)) if KIND_FORMS[tab].can_show(spec)), YamlForm.tab)


def switched(form: ScenarioForm, target: type[ScenarioForm]) -> tuple[type[ScenarioForm], dict[str, Any]]:
    """The form to show when a tab is pressed, and its initial values. Raises `SpecError` if the spec cannot move."""
    spec, drafts = form.spec(), read_hidden(form.cleaned_data["drafts"])
    if isinstance(form, KindForm):
        drafts[form.tab] = spec
    else:
        drafts[form.tab] = form.cleaned_data["text"]
    if not issubclass(target, KindForm):
        return target, _yaml_values(spec, drafts) | {"drafts": json.dumps(drafts)}

    source = type(form) if isinstance(form, KindForm) else _form_for(spec)
    if isinstance(form, YamlForm):
        drafts[source.tab] = spec
        target = source if source.kind == target.kind else target
    kept = drafts.get(target.tab)
    if not isinstance(kept, dict) or (kept == target.starter and target is not source):
        kept = target.first_spec(spec, source.starter)
    return target, target.initial_from_spec(kept) | {"drafts": json.dumps(drafts)}


def _yaml_values(spec: Any, drafts: Draft) -> dict[str, Any]:
    """The YAML as it was last typed, with its comments, if it still says the same."""
    with suppress(SpecError):
        if isinstance(text := drafts.get(YamlForm.tab), str) and read_spec(text) == spec:
            return {"text": text}
    return YamlForm.initial_from_spec(spec)


def _form_for(spec: Any) -> type[KindForm]:
    """The form that takes a spec from the YAML tab. Raises `SpecError`, with the reason, if none can."""
    if not (tabs := tabs_of(kind_of(spec))):
        raise SpecError.at("kind", "No form shows this kind of spec. Carry on in YAML, or change it.")
    form = KIND_FORMS.get(tab_for(spec), KIND_FORMS[tabs[0]])
    form.initial_from_spec(spec)
    return form
