"""The `token` and `user` commands."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from planner.cli.files import flags, refusing_bad_input
from planner.cli.startup import DEFAULT_PORT, django_started, site_url

if TYPE_CHECKING:
    from planner.accounts.models import User

tokens = typer.Typer(help="Make and revoke API tokens.")
users = typer.Typer(help="Let people sign in to the site.")

_NAMES = flags("role", "email") | {"user": "USER", "prefix": "PREFIX", "password": ""}

Username = Annotated[str, typer.Argument(metavar="USER", help="Created if needed.")]
RoleName = Annotated[
    str | None, typer.Option(help="viewer, member, reviewer or admin. Sets the user's role; a new user is a member.")
]
Email = Annotated[str | None, typer.Option(help="For news of capacity requests, and for single sign-on.")]


@tokens.command("create")
def create(
    username: Username,
    role: RoleName = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="For dashboards: it changes nothing.")] = False,
    expires_days: Annotated[int | None, typer.Option(min=1, max=36_500, help="By default, never.")] = None,
) -> None:
    """Print a new token. It is not shown again."""
    with django_started(migrate=True), refusing_bad_input(_NAMES):
        from planner.accounts.credentials import create_token
        from planner.accounts.users import ensure_user

        user = ensure_user(username=username, role=role)
        lifetime = timedelta(days=expires_days) if expires_days else None
        typer.echo(create_token(user=user, read_only=read_only, lifetime=lifetime))


@tokens.command("list")
def list_tokens() -> None:
    """Print each token's prefix, user, access and expiry."""
    with django_started(migrate=True):
        from planner.accounts.models import Token

        for token in Token.objects.select_related("user").order_by("id"):
            access = "read-only" if token.read_only else token.user.role
            expiry = f"expires {token.expires_at:%Y-%m-%d}" if token.expires_at else "never expires"
            typer.echo(f"{token.prefix}\t{token.user}\t{access}\t{expiry}")


@tokens.command("revoke")
def revoke(prefix: Annotated[str, typer.Argument(metavar="PREFIX", help="As `token list` shows it.")]) -> None:
    """Stop a token from working."""
    with django_started(migrate=True), refusing_bad_input(_NAMES):
        from planner.accounts.credentials import revoke_token

        revoke_token(prefix=prefix)


@users.command("link")
def link(
    username: Username,
    role: RoleName = None,
    email: Email = None,
    port: Annotated[int, typer.Option(help="The site's port, unless RIDGELINE_URL is set.")] = DEFAULT_PORT,
) -> None:
    """Print a link that signs the user in once, within an hour."""
    with django_started(migrate=True), refusing_bad_input(_NAMES):
        from planner.accounts.users import ensure_user

        typer.echo(sign_in_url(ensure_user(username=username, role=role, email=email), port))


@users.command("password")
def password(username: Username, role: RoleName = None, email: Email = None) -> None:
    """Ask for a password and give it to the user."""
    typed = typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    with django_started(migrate=True), refusing_bad_input(_NAMES):
        from django.db import transaction

        from planner.accounts.users import ensure_user, set_password

        with transaction.atomic():
            set_password(user=ensure_user(username=username, role=role, email=email), password=typed)


def sign_in_url(user: "User", port: int) -> str:
    """Makes a one-time sign-in link. Its path is written out, since `reverse` would import every view."""
    from planner.accounts.credentials import create_sign_in_secret

    return f"{site_url(port)}/sign-in/{create_sign_in_secret(user=user)}/"
