"""Tags for single sign-on."""

from django import template
from django.conf import settings

from planner.accounts.models import User

register = template.Library()


@register.simple_tag
def sign_on_name() -> str:
    """The name of the single sign-on provider, or an empty string if there is none."""
    return settings.SIGN_ON.name if settings.SIGN_ON else ""


@register.filter
def is_connected(user: User) -> bool:
    return settings.SIGN_ON is not None and user.identities.filter(issuer=settings.SIGN_ON.issuer).exists()
