"""What a tag may be, and putting tags on a scenario."""

from typing import Annotated

from pydantic import AfterValidator, Field

from costmodel.core.documents import Document
from costmodel.core.errors import quoted
from planner.core.names import Title
from planner.scenarios.models import Scenario, Tag

MAX_TAGS = 20
MAX_TAG_LENGTH = 40


def _as_tag(text: str) -> str:
    """Validates a tag. It is lower case and has no comma, since that is how filters read a list."""
    tag = text.lower()
    if "," in tag or len(tag) > MAX_TAG_LENGTH:
        raise ValueError(f"A tag has no comma and at most {MAX_TAG_LENGTH} characters, unlike {quoted(text)}.")
    return tag


Tags = Annotated[list[Annotated[Title, AfterValidator(_as_tag)]], Field(max_length=MAX_TAGS)]


class TagFields(Document):
    tags: Tags


def set_tags(*, scenario: Scenario, tags: list[str]) -> None:
    """Replaces a scenario's tags. Call it in the transaction that holds the scenario's lock."""
    Tag.objects.filter(scenario=scenario).delete()
    Tag.objects.bulk_create(Tag(scenario=scenario, name=name) for name in set(tags))
