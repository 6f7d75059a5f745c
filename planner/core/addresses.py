"""Which addresses Ridgeline may send to, when someone has typed the address."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Annotated

import httpx2
from pydantic import AfterValidator, Field

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_IETF_PROTOCOLS = ip_network("192.0.0.0/24")
"""Older Pythons take most of these for global."""


def is_allowed(address: Address, *, allow_private: bool) -> bool:
    """Link-local addresses, where clouds keep their hosts' credentials, are refused even with `allow_private`."""
    if isinstance(address, IPv6Address) and (carried := _ipv4_within(address)):
        address = carried
    if address.is_link_local or address.is_multicast or address.is_unspecified:
        return False
    is_site_local = isinstance(address, IPv6Address) and address.is_site_local
    is_public = address.is_global and not (address.is_reserved or is_site_local or address in _IETF_PROTOCOLS)
    return is_public or allow_private


def _ipv4_within(address: IPv6Address) -> IPv4Address | None:
    return IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour


def literal_address(host: str) -> Address | None:
    """The address that a host stands for without a lookup, as do `localhost` and `0x7f.1`. None for any other name."""
    name = host.lower().removesuffix(".")
    if name.rpartition(".")[2] == "localhost":
        return ip_address("127.0.0.1")
    try:
        return ip_address(socket.getaddrinfo(name, None, flags=socket.AI_NUMERICHOST)[0][4][0])
    except (OSError, UnicodeError):
        return None


def _web_address(text: str) -> str:
    """No message repeats the address, which may hold a secret."""
    try:
        url = httpx2.URL(text.strip())
        is_valid = url.scheme in ("http", "https") and url.host and (url.port is None or 0 < url.port < 2**16)
    except (httpx2.InvalidURL, UnicodeError):
        is_valid = False
    if not is_valid or len(text.split()) > 1:
        raise ValueError("Give an address that starts with https:// or http://, and has a host and no spaces.")
    return text.strip()


WebAddress = Annotated[str, Field(max_length=2000), AfterValidator(_web_address)]
