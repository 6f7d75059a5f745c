"""Making and changing users."""

import re

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from costmodel.errors import SpecError, quoted, suggestion
from planner.accounts.models import Role, User


def ensure_user(*, username: str, role: str | None = None, email: str | None = None) -> User:
    """Creates the user if needed, as a member by default and with no password. What is given replaces the old."""
    if not re.fullmatch(r"[\w.@+-]{1,150}", username.lower()):
        raise SpecError.at("user", "Use up to 150 letters, digits and the signs . @ + - _")
    if role is not None and role not in Role.values:
        raise SpecError.at("role", f"Unknown role {quoted(role)}. {suggestion(role, Role.values)}")
    if email:
        _check_email(email)
    changes = {name: value for name, value in (("role", role), ("email", email)) if value is not None}
    user, _ = User.objects.update_or_create(
        username=username.lower(), defaults=changes, create_defaults={"password": make_password(None), **changes}
    )
    return user


def _check_email(email: str) -> None:
    try:
        validate_email(email if len(email) <= 254 else "")
    except ValidationError:
        raise SpecError.at("email", f"{quoted(email)} is not an email address.") from None


def first_admin() -> User:
    """The user that a new installation is entered as. If someone has since changed its role, that stands."""
    return User.objects.filter(username="admin").first() or ensure_user(username="admin", role=Role.ADMIN)


def set_password(*, user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as invalid:
        raise SpecError.at("password", " ".join(invalid.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])
