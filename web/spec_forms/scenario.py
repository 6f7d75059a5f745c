"""The base form of a scenario, and the form that takes YAML."""

from collections.abc import Mapping
from typing import Any, ClassVar

from django import forms
from django.http import QueryDict

from costmodel.core.errors import SpecError
from planner.accounts.access import teams_to_act_for
from planner.accounts.models import User
from planner.core.storage import storable
from planner.files.documents import read_spec
from planner.scenarios.services import ScenarioFields
from web.form_errors import show_errors
from web.spec_forms.drafts import Draft, as_yaml, kind_of
from web.spec_forms.fields import choice, code, text


class ScenarioForm(forms.Form):
    title: ClassVar[str]
    template: ClassVar[str]

    name = text("Name", blank="Made up from the spec")
    team = choice("Team", help_text="Its members can change the scenario.")
    version = forms.CharField(required=False, widget=forms.HiddenInput)
    """When the scenario being edited was last saved, so that one editor does not undo another's work unawares."""

    def __init__(self, user: User, data: Mapping[str, Any] | None = None, initial: dict[str, Any] | None = None):
        super().__init__(data, initial=initial)
        self.fields["team"].widget.choices = [("", "No team"), *teams_to_act_for(user).values_list("slug", "name")]

    @classmethod
    def initial_from_spec(cls, spec: Any) -> dict[str, Any]:
        """The initial values of the form's fields for this spec."""
        raise NotImplementedError

    def spec(self, *, may_fetch: bool = True) -> Any:
        """The spec that the form's fields describe. Raises `SpecError` if they cannot even be assembled into one."""
        raise NotImplementedError

    def show_spec_errors(self, refusal: SpecError) -> None:
        raise NotImplementedError

    def rearranged(self) -> dict[str, Any] | None:
        """The initial values for the same form, if the button that was pressed changes its fields and saves nothing."""
        return None

    def default_name(self, spec: Any) -> str:
        return f"Untitled {kind_of(spec)}"

    def scenario_fields(self) -> ScenarioFields:
        try:
            spec = self.spec()
        except SpecError as error:
            raise error.under("spec") from None
        name, team = self.cleaned_data["name"] or self.default_name(spec), self.cleaned_data["team"]
        return ScenarioFields.parse({"name": name, "team": team or None, "spec": spec})

    def show_scenario_errors(self, refusal: SpecError) -> None:
        for error in refusal.errors:
            parent, _, path = error["field"].partition(".")
            if parent == "spec":
                self.show_spec_errors(SpecError.at(path, error["message"]))
            else:
                show_errors(self, SpecError([error]))


class KindForm(ScenarioForm):
    """A form for the specs of one kind. An unsaved spec moves between two of them as a single job."""

    kind: ClassVar[str]
    starter: ClassVar[Draft]

    @classmethod
    def can_show(cls, spec: Any) -> bool:
        """Whether the form suits a saved spec of its kind."""
        return True

    @classmethod
    def starting_spec(cls, user: User, query: QueryDict) -> Draft:
        """The spec of a new scenario, from its page's address."""
        raise NotImplementedError

    @classmethod
    def as_job(cls, spec: Draft) -> Draft | None:
        """The job that another form takes from this one's spec. Raises `SpecError` if much would be lost."""
        return spec

    @classmethod
    def from_job(cls, spec: Draft, *, is_untouched: bool) -> Draft:
        """This form's spec for another kind's job, which may be just as its own form starts."""
        raise NotImplementedError


class YamlForm(ScenarioForm):
    title, template = "YAML", "web/editor/yaml.html"

    text = code("YAML or JSON", "The same document that ridgeline estimate and the API take, of any kind.", rows=16)

    @classmethod
    def initial_from_spec(cls, spec: Any) -> dict[str, Any]:
        return {"text": as_yaml(spec)}

    def spec(self, *, may_fetch: bool = True) -> Any:
        return storable(read_spec(self.cleaned_data["text"]))

    def show_spec_errors(self, refusal: SpecError) -> None:
        show_errors(self, refusal.under("text"))
