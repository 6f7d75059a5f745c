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
from planner.scenarios.models import Scenario
from planner.scenarios.names import has_made_up_name, made_up_name
from planner.scenarios.plans import entries_for
from planner.scenarios.services import ScenarioFields
from web.form_errors import show_errors
from web.spec_forms.drafts import Draft, as_yaml
from web.spec_forms.fields import choice, code, text


class ScenarioForm(forms.Form):
    tab: ClassVar[str]
    """The form's name in its page's address."""
    title: ClassVar[str]
    template: ClassVar[str]

    name = text("Name", blank="Made up from the spec")
    team = choice("Team", help_text="Its members can change the scenario.")
    version = forms.CharField(required=False, widget=forms.HiddenInput)
    """When the scenario being edited was last saved, so that one editor does not undo another's work unawares."""
    drafts = forms.CharField(required=False, widget=forms.HiddenInput)
    """What was typed in the other tabs, as JSON."""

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

    def scenario_fields(self, scenario: Scenario | None) -> ScenarioFields:
        """What to save, as a new scenario or over this one. With no name, a made-up one stays or is given."""
        try:
            spec = self.spec()
        except SpecError as error:
            raise error.under("spec") from None
        name, team = self.cleaned_data["name"], self.cleaned_data["team"]
        if not name:
            name = scenario.name if scenario and has_made_up_name(scenario) else made_up_name(spec, entries_for(spec))
        return ScenarioFields.parse({"name": name, "team": team or None, "spec": spec})

    def show_scenario_errors(self, refusal: SpecError) -> None:
        for error in refusal.errors:
            parent, _, path = error["field"].partition(".")
            if parent == "spec":
                self.show_spec_errors(SpecError.at(path, error["message"]))
            else:
                show_errors(self, SpecError([error]))


class KindForm(ScenarioForm):
    """A form for the specs of one kind, or for some of them."""

    kind: ClassVar[str]
    question: ClassVar[str]
    """What someone who wants this form is trying to do."""
    starter: ClassVar[Draft]

    @classmethod
    def can_show(cls, spec: Any) -> bool:
        """Whether the form suits this spec of its kind. The first form that does is the one that opens."""
        return True

    @classmethod
    def starting_spec(cls, user: User, query: QueryDict) -> Draft:
        """The spec of a new scenario, from its page's address."""
        raise NotImplementedError

    @classmethod
    def first_spec(cls, job: Draft, starter: Draft) -> Draft:
        """This form's spec when it is first opened from another, which began with `starter` and now holds `job`."""
        raise NotImplementedError


class YamlForm(ScenarioForm):
    tab, title, template = "yaml", "YAML", "web/editor/yaml.html"

    text = code("YAML or JSON", "The same document that ridgeline estimate and the API take, of any kind.", rows=16)

    @classmethod
    def initial_from_spec(cls, spec: Any) -> dict[str, Any]:
        return {"text": as_yaml(spec)}

    def spec(self, *, may_fetch: bool = True) -> Any:
        return storable(read_spec(self.cleaned_data["text"]))

    def show_spec_errors(self, refusal: SpecError) -> None:
        show_errors(self, refusal.under("text"))
