"""Making and changing users."""

import re

from django.contrib.auth.hashers import make_password
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import IntegrityError, transaction
from django.db.models import QuerySet

from costmodel.core.errors import SpecError, quoted, suggestion
from planner.accounts.access import require_admin
from planner.accounts.credentials import revoke_credentials
from planner.accounts.models import Role, User
from planner.core.errors import Conflict


def ensure_user(*, username: str, role: str | None = None, email: str | None = None) -> User:
    """Creates the user if needed, as a member by default and with no password. What is given replaces the old.

    It is for the command line, which has the database itself, and so can always make another admin.
    """
    _check(username=username, role=role, email=email)
    changes: dict[str, object] = {} if role is None else {"role": role}
    if email is not None:
        changes |= {"email": email, "email_is_trusted": bool(email)}
    user, _ = User.objects.update_or_create(
        username=username.lower(), defaults=changes, create_defaults={"password": make_password(None), **changes}
    )
    return user


def create_user(*, user: User, username: str, role: str, email: str) -> User:
    require_admin(user)
    return new_user(username=username, role=role, email=email)


@transaction.atomic
def new_user(*, username: str, role: str, email: str) -> User:
    """Creates a user with no password and a trusted email address, so the caller must vouch for that address."""
    _check(username=username, role=role, email=email)
    try:
        return User.objects.create(
            username=username.lower(),
            role=role,
            email=email,
            email_is_trusted=bool(email),
            password=make_password(None),
        )
    except IntegrityError:
        raise SpecError.at("user", f"The user {username.lower()} exists. Choose another name.") from None


def update_user(*, account: User, role: str, email: str, trust_email: bool = False) -> User:
    """Sets the role and email of an `account` from `access_user(to_change=True)`. A changed address is trusted."""
    _check(role=role, email=email)
    if role != Role.ADMIN:
        _require_another_admin(account)
    account.email_is_trusted = bool(email) and (trust_email or account.email_is_trusted or email != account.email)
    account.role, account.email = role, email
    account.save(update_fields=["role", "email", "email_is_trusted", "updated_at"])
    return account


@transaction.atomic
def set_active(*, account: User, active: bool) -> User:
    """Activates or deactivates an `account` from `access_user(to_change=True)`.

    A deactivated user's work stays. Only their password and single sign-on work again after reactivation.
    """
    if not active:
        _require_another_admin(account)
    # On reactivation too, for a user deactivated in the database itself, or a token that was being made just then.
    if not (active and account.is_active):
        revoke_credentials(user=account)
    account.is_active = active
    account.save(update_fields=["is_active", "updated_at"])
    return account


def set_own_email(*, user: User, email: str) -> None:
    """Saves an address that the user typed. It could be a colleague's, so single sign-on does not trust it."""
    _check(email=email)
    if email != user.email:
        user.email, user.email_is_trusted = email, False
        user.save(update_fields=["email", "email_is_trusted", "updated_at"])


def set_password(*, user: User, password: str) -> None:
    try:
        validate_password(password, user)
    except ValidationError as invalid:
        raise SpecError.at("password", " ".join(invalid.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])


def first_admin() -> User:
    """The user that `serve` and the import commands act as.

    It is `admin`, created if needed and keeping whatever role it has. If that is deactivated, it is the oldest admin.
    """
    admin = User.objects.filter(username="admin").first() or ensure_user(username="admin", role=Role.ADMIN)
    if admin.is_active:
        return admin
    return _active_admins().order_by("pk").first() or set_active(account=admin, active=True)


def _active_admins() -> QuerySet[User]:
    return User.objects.filter(role=Role.ADMIN, is_active=True)


def _require_another_admin(account: User) -> None:
    if list(_active_admins()[:2]) == [account]:
        raise Conflict(f"{account} is the last admin. Make someone else an admin first.")


def _check(*, username: str | None = None, role: str | None = None, email: str | None = None) -> None:
    if username is not None and not re.fullmatch(r"[\w.@+-]{1,150}", username.lower()):
        raise SpecError.at("user", "Use up to 150 letters, digits and the signs . @ + - _")
    if role is not None and role not in Role.values:
        raise SpecError.at("role", f"Unknown role {quoted(role)}. {suggestion(role, Role.values)}")
    if not email:
        return
    try:
        validate_email(email if len(email) <= 254 else "")
    except ValidationError:
        raise SpecError.at("email", f"{quoted(email)} is not an email address.") from None
