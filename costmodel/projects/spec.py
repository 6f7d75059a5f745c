"""A project."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from costmodel.catalog.spec import Contingency, RunCount
from costmodel.core.documents import Document, Name, folded_keys, one_or_more
from costmodel.core.errors import SpecError, quoted, suggestion
from costmodel.core.quantities import Days
from costmodel.hardware.datasheet import Devices

MAX_STAGES = 200


def as_name(value: object) -> object:
    """YAML reads a stage that is called 1 as a number."""
    return str(value).strip() if isinstance(value, str | int) and not isinstance(value, bool) else value


def waits_for(stage: Mapping[str, Any]) -> set[str]:
    """The names in the `after` of a stage as it was written, with its keys in lower case."""
    names = one_or_more(stage.get("after"))
    return {str(as_name(name)) for name in names} if isinstance(names, list) else set()


def _not_blank(name: str) -> str:
    if not name:
        raise ValueError("Give the stage a name.")
    return name


StageName = Annotated[Name, AfterValidator(_not_blank), BeforeValidator(as_name)]


@contextmanager
def in_stage(name: object, field: str) -> Iterator[None]:
    """Gives a `SpecError` its stage's name, and its place in the project."""
    try:
        yield
    except SpecError as error:
        named = [each | {"message": f"In stage {quoted(name)}: {each['message']}"} for each in error.errors]
        raise SpecError(named).under(field) from None


class Stage(Document):
    name: StageName
    spec: dict[str, Any]
    """Any spec that needs GPUs: training, RL, an offline job or a service."""
    runs: RunCount = 1
    """How many times the spec is run, as for ablations. The runs do not wait for each other."""
    after: Annotated[list[StageName], Field(max_length=MAX_STAGES), BeforeValidator(one_or_more)] = Field(
        default_factory=list
    )
    """The stages that must end before this one starts."""
    contingency: Contingency = 0
    """The fraction to add: to a run's time, or to a service's GPUs."""
    days: Annotated[Days, Field(ge=0.001, le=3650)] | None = None
    """How long a service is kept up."""


class ProjectSpec(Document):
    kind: Literal["project"]
    stages: list[Stage]
    max_gpus: Devices | None = None
    """The most GPUs held at once, of all kinds together."""

    @field_validator("stages", mode="wrap")
    @classmethod
    def _names_the_stage_at_fault(cls, given: object, validate: ValidatorFunctionWrapHandler) -> Any:
        if not isinstance(given, list | tuple) or not given:
            raise ValueError("Give a list of one or more stages, each with a name and a spec.")
        if len(given) > MAX_STAGES:
            raise ValueError(f"Give at most {MAX_STAGES} stages. Repeats of one job can be one stage, with runs.")
        for index, stage in enumerate(given):
            if isinstance(stage, Mapping) and (name := folded_keys(stage).get("name")):
                with in_stage(name, str(index)):
                    Stage.parse(stage)
        return validate(given)

    @model_validator(mode="after")
    def _has_an_order(self) -> Self:
        names = [stage.name for stage in self.stages]
        for index, stage in enumerate(self.stages):
            if stage.name in names[:index]:
                raise SpecError.at(f"stages.{index}.name", f"Two stages are called {quoted(stage.name)}. Rename one.")
            with in_stage(stage.name, f"stages.{index}"):
                for name in stage.after:
                    if name not in names:
                        others = (each for each in names if each != stage.name)
                        raise SpecError.at("after", f"Unknown stage {quoted(name)}. {suggestion(name, others)}")
        try:
            TopologicalSorter({stage.name: stage.after for stage in self.stages}).prepare()
        except CycleError as error:
            circle = error.args[1][::-1]
            chain = ", which is after ".join(map(quoted, circle[1:]))
            message = f"These stages wait in a circle: {quoted(circle[0])} is after {chain}. Remove one link."
            raise SpecError.at(f"stages.{names.index(circle[0])}.after", message) from None
        return self
