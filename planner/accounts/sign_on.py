"""Maps a single sign-on provider's OpenID Connect claims to a user."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction

from costmodel.core.errors import SpecError
from planner.accounts.models import Identity, User
from planner.accounts.provider import Provider
from planner.accounts.users import new_user
from planner.core.errors import Conflict, Forbidden

Claims = Mapping[str, Any]

HOW_TO_CONNECT = "Ask an admin for a sign-in link, then connect single sign-on on your Account page."


@transaction.atomic
def user_signing_on(*, provider: Provider, claims: Claims) -> User:
    """The user who is connected to this identity; or else the one whose address it has; or else a new one.

    A user name in the claims counts for nothing, since people can often choose theirs.
    """
    identity = Identity.objects.select_related("user").filter(issuer=provider.issuer, subject=claims["sub"]).first()
    user = identity.user if identity else _user_by_email(provider, _verified_email(claims))
    if not user.is_active:
        raise Forbidden("Your account is deactivated. Ask an admin.")
    if identity is None:
        connect(user=user, provider=provider, claims=claims)
    return user


@transaction.atomic
def connect(*, user: User, provider: Provider, claims: Claims) -> None:
    identities = Identity.objects.filter(issuer=provider.issuer)
    if identities.filter(user=user).exclude(subject=claims["sub"]).exists():
        raise Conflict(f"That account is already connected to another identity. {HOW_TO_CONNECT}")
    identity, _ = identities.get_or_create(issuer=provider.issuer, subject=claims["sub"], defaults={"user": user})
    if identity.user_id != user.pk:
        raise Conflict("That identity is connected to another account. Sign in with it, and disconnect it there.")


def disconnect(*, user: User) -> None:
    user.identities.all().delete()


def _verified_email(claims: Claims) -> str:
    """The claims' email address in lower case, if the provider has verified it.

    Some providers send the flag as text. It must be ASCII, outside which two addresses can have the same lower case.
    """
    email = claims.get("email")
    if str(claims.get("email_verified")).lower() != "true" or not isinstance(email, str) or not email.isascii():
        raise Forbidden(
            f"The provider gave no verified email address, so your account cannot be found. {HOW_TO_CONNECT}"
        )
    return email.lower()


def _user_by_email(provider: Provider, email: str) -> User:
    holders = list(User.objects.filter(email__iexact=email, email_is_trusted=True)) if email else []
    if len(holders) > 1:
        raise Conflict(f"Several accounts have the address {email}. {HOW_TO_CONNECT}")
    if holders:
        return holders[0]
    if email.rpartition("@")[2] not in provider.sign_up_domains:
        raise Forbidden(f"There is no account for {email}. Ask an admin to add you with this address.")
    try:
        return new_user(username=email, role=provider.sign_up_role, email=email)
    except SpecError:
        raise Conflict(f"No account can be made under the name {email}. {HOW_TO_CONNECT}") from None
