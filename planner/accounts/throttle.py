"""Who a failed sign-in counts against: one user name at one address, so that a typist never shuts out an office."""

import re
from collections.abc import Mapping
from ipaddress import IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest

from planner.core.names import folded

IPV6_SUBSCRIBER_BITS = 64
_WITH_PORT = re.compile(r"\[(.*)\](?::\d+)?|([\d.]+):\d+")


def attempted_name(request: HttpRequest, credentials: Mapping[str, str] | None) -> str:
    """Names match in any case, so each spelling must not get attempts of its own."""
    return folded((credentials or {}).get("username") or "")


def client_address(request: HttpRequest) -> str | None:
    """Each proxy appends the address that it saw. What comes before those is whatever the client chose to send."""
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    hops = [*forwarded, request.META.get("REMOTE_ADDR", "")]
    seen = hops[-1 - settings.PROXIES] if len(hops) > settings.PROXIES else ""
    return _subscriber(seen.strip()) or _subscriber(hops[-1])


def _subscriber(text: str) -> str | None:
    """One IPv6 subscriber has a whole network of addresses."""
    with_port = _WITH_PORT.fullmatch(text)
    try:
        address = ip_address(with_port[1] or with_port[2] if with_port else text)
    except ValueError:
        return None
    if not isinstance(address, IPv6Address):
        return str(address)
    return str(address.ipv4_mapped or IPv6Network((int(address), IPV6_SUBSCRIBER_BITS), strict=False).network_address)
