"""API tokens, calendar feeds and one-time sign-in links. Each secret is returned once and stored as a digest."""

import hashlib
import secrets
from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from costmodel.core.errors import SpecError
from planner.accounts.models import CalendarFeed, SignInLink, Token, User
from planner.core.errors import Conflict

TOKEN_MARK = "rl_"
PREFIX_LENGTH = len(TOKEN_MARK) + 8
LINK_LIFETIME = timedelta(hours=1)


def create_token(*, user: User, name: str = "", read_only: bool = False, lifetime: timedelta | None = None) -> str:
    _require_active(user)
    secret = TOKEN_MARK + secrets.token_hex(24)
    Token.objects.create(
        user=user,
        name=name,
        prefix=secret[:PREFIX_LENGTH],
        digest=_digest(secret),
        read_only=read_only,
        expires_at=None if lifetime is None else timezone.now() + lifetime,
    )
    return secret


def valid_token(secret: str) -> Token | None:
    tokens = Token.objects.select_related("user").filter(digest=_digest(secret), user__is_active=True)
    return tokens.exclude(expires_at__lte=timezone.now()).first()


def revoke_token(*, prefix: str) -> None:
    """Deletes the token that starts with `prefix`, which may be the whole token."""
    deleted, _ = Token.objects.filter(prefix=prefix[:PREFIX_LENGTH]).delete()
    if not deleted:
        raise SpecError.at("prefix", "No token starts with this. See them with: ridgeline token list")


def create_feed_secret(*, user: User) -> str:
    """Makes the secret in the user's calendar feed address, replacing any earlier one."""
    secret = secrets.token_urlsafe(24)
    CalendarFeed.objects.update_or_create(user=user, defaults={"digest": _digest(secret)})
    return secret


def is_feed_secret(secret: str) -> bool:
    return CalendarFeed.objects.filter(digest=_digest(secret), user__is_active=True).exists()


def revoke_feed(*, user: User) -> None:
    CalendarFeed.objects.filter(user=user).delete()


def create_sign_in_secret(*, user: User) -> str:
    _require_active(user)
    secret, now = secrets.token_urlsafe(24), timezone.now()
    SignInLink.objects.filter(expires_at__lte=now).delete()
    SignInLink.objects.create(user=user, digest=_digest(secret), expires_at=now + LINK_LIFETIME)
    return secret


def valid_sign_in_link(secret: str) -> SignInLink | None:
    links = SignInLink.objects.filter(digest=_digest(secret), expires_at__gt=timezone.now(), user__is_active=True)
    return links.select_related("user").first()


def redeem_sign_in_secret(*, secret: str) -> User | None:
    link = valid_sign_in_link(secret)
    # Of two requests that both found the link, only one deletes it.
    return link.user if link and link.delete()[0] else None


def revoke_credentials(*, user: User) -> None:
    """Ends the user's sessions, tokens, calendar feed and unused links, for good. Call it in a transaction."""
    for table in (Token, CalendarFeed, SignInLink):
        table.objects.filter(user=user).delete()
    User.objects.filter(pk=user.pk).update(revocations=F("revocations") + 1)
    user.refresh_from_db(fields=["revocations"])


class RevokeLinksOnPasswordChange:
    """A password validator that refuses nothing. Django tells validators of each change, whatever form made it."""

    def validate(self, password: str, user: User | None = None) -> None:
        pass

    def password_changed(self, password: str, user: User) -> None:
        SignInLink.objects.filter(user=user).delete()

    def get_help_text(self) -> str:
        return "Your unused sign-in links will stop working."


def _require_active(user: User) -> None:
    if not user.is_active:
        raise Conflict(f"{user} is deactivated. An admin can reactivate them under Account, then Users.")


def _digest(secret: str) -> str:
    """The stored form of a secret. Secrets are 192 random bits, so an unsalted hash is enough, and can be indexed."""
    return hashlib.sha256(secret.encode()).hexdigest()
