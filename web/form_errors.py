"""Putting the planner's errors beside a form's fields."""

from collections.abc import Mapping

from django import forms

from costmodel.core.errors import SpecError
from planner.presentation.labels import in_words, is_labelled, label


def show_errors(form: forms.BaseForm, refusal: SpecError, *, fields: Mapping[str, str] | None = None) -> None:
    """Adds a `SpecError`'s messages to a form's fields.

    A field is named for its path, with `__` for a dot. `fields` maps other paths, and all within them, to fields.

    An error that has no field goes to the top of the form. Fields go by their labels, except in a message about a
    document that the user wrote, whose own keys they need in order to mend it.
    """
    paths = {name.replace("__", "."): name for name in form.fields} | dict(fields or {})
    for error in refusal.errors:
        name, detail = _place(error["field"], paths)
        message = error["message"]
        if not _holds_a_document(form, name):
            detail, message = label(detail) if is_labelled(detail) else detail, in_words(message)
        form.add_error(name, f"{detail}: {message}" if detail else message)


def _holds_a_document(form: forms.BaseForm, name: str | None) -> bool:
    return isinstance(form.fields[name].widget, forms.Textarea | forms.FileInput) if name else form.is_multipart()


def _place(path: str, paths: Mapping[str, str]) -> tuple[str | None, str]:
    """The form field for an error's path, and the rest of the path.

    It is the nearest field that contains the path, or else the first field inside it.
    """
    holders = [known for known in paths if f"{path}.".startswith(f"{known}.")]
    if holders:
        nearest = max(holders, key=len)
        return paths[nearest], path.removeprefix(nearest).removeprefix(".")
    inside = [known for known in paths if known.startswith(f"{path}.")]
    return (paths[inside[0]], "") if inside else (None, path)
