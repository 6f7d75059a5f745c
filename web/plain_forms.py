"""The base of the capacity, account and import forms, which words Django's own refusals as the planner words its."""

from django import forms

_BY_CODE = {
    "required": "This is required.",
    "invalid_choice": "%(value)s is not one of the choices. Choose from the list.",
    "empty": "This file is empty.",
    "max_length": "Give at most %(limit_value)d characters.",
    "min_value": "Give at least %(limit_value)s.",
    "max_value": "Give at most %(limit_value)s.",
    "null_characters_not_allowed": "This holds a character that cannot be stored. Type it again.",
}
_BY_FIELD: dict[type[forms.Field], dict[str, str]] = {
    forms.DateField: {"invalid": "Give a date like 2030-03-01."},
    forms.FileField: {"required": "Choose a file.", "invalid": "Choose a file."},
    forms.JSONField: dict.fromkeys(("required", "invalid"), "Choose one of the options."),
}


class PlainForm(forms.Form):
    def full_clean(self) -> None:
        for field in self.fields.values():
            field.error_messages = {**field.error_messages, **_BY_CODE, **_BY_FIELD.get(type(field), {})}
        super().full_clean()
