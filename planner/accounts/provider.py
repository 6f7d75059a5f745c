"""The single sign-on provider, as the environment describes it."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from planner.core.environment import choice, text

ISSUER, CLIENT_ID, CLIENT_SECRET = (f"RIDGELINE_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET"))
LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Provider:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    name: str
    sign_up_domains: frozenset[str]
    """Anyone with a verified address at one of these gets an account. With none, sign-up is closed."""
    sign_up_role: str


def configured_provider() -> Provider | None:
    missing = [variable for variable in (ISSUER, CLIENT_ID, CLIENT_SECRET) if not text(variable)]
    if len(missing) == 3:
        return None
    if missing:
        raise ImproperlyConfigured(f"{missing[0]}: Single sign-on needs {ISSUER}, {CLIENT_ID} and {CLIENT_SECRET}.")
    return Provider(
        issuer=_issuer(),
        client_id=text(CLIENT_ID),
        client_secret=text(CLIENT_SECRET),
        name=text("RIDGELINE_OIDC_NAME", "single sign-on"),
        sign_up_domains=frozenset(_domains()),
        sign_up_role=choice("RIDGELINE_OIDC_SIGN_UP_ROLE", "viewer", ("viewer", "member")),
    )


def _issuer() -> str:
    """The issuer's URL. It must be https or loopback, since only TLS vouches for the provider's responses."""
    issuer = text(ISSUER).removesuffix("/.well-known/openid-configuration").rstrip("/")
    address = urlsplit(issuer)
    is_private = address.scheme == "https" or (address.scheme == "http" and address.hostname in LOOPBACK)
    if not (is_private and address.hostname):
        raise ImproperlyConfigured(f"{ISSUER}: Give the provider's https address, like https://login.example.com.")
    return issuer


def _domains() -> list[str]:
    given = text("RIDGELINE_OIDC_SIGN_UP_DOMAINS").lower().replace(",", " ").split()
    domains = [domain.removeprefix("@") for domain in given]
    if any("." not in domain or "*" in domain or "@" in domain for domain in domains):
        raise ImproperlyConfigured("RIDGELINE_OIDC_SIGN_UP_DOMAINS: Give whole domains, like example.com,example.org.")
    return domains
