"""Tags for single sign-on."""

from django import template
from django.conf import settings

from planner.accounts.models import User

register = template.Library()


@register.simple_tag
def sign_on_name() -> str:
    """Blank where there is no provider."""
    return settings.SIGN_ON.name if settings.SIGN_ON else ""


@register.filter
def is_connected(user: User) -> bool:
    return settings.SIGN_ON is not None and user.identities.filter(issuer=settings.SIGN_ON.issuer).exists()
