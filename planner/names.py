"""The rule for the names that people give things."""

from typing import Annotated

from pydantic import AfterValidator

from costmodel.documents import Name


def _one_line(text: str) -> str:
    if not text.strip():
        raise ValueError("Give a name that is not blank.")
    return " ".join(text.split())


Title = Annotated[Name, AfterValidator(_one_line)]
