"""Posts to an address that someone has typed. It uses no proxy and follows no redirect, as either could go anywhere."""

import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from ipaddress import ip_address
from typing import Any

import httpx2

from planner.core.addresses import is_allowed

CONNECT_S = 5.0
_FAULTS: dict[type[Exception], str] = {
    socket.gaierror: "no host has that name",
    UnicodeError: "that is no valid host name",
    ConnectionRefusedError: "nothing listens on that port",
    TimeoutError: "it did not answer in time",
    ssl.SSLCertVerificationError: "its certificate has expired, is for another name, or is not trusted",
    ssl.SSLError: "it does not speak TLS on that port",
}


class Unreachable(Exception):
    """There was no answer. The message is for an admin, and holds no part of the address but its host."""


@contextmanager
def posting(
    address: str, *, allow_private: bool, timeout_s: float, headers: Mapping[str, str], **body: Any
) -> Iterator[httpx2.Response]:
    """Gives the response, with its body not yet read.

    The connection goes to the very address that was checked, since a second lookup could give another.
    """
    url = httpx2.URL(address)
    named: dict[str, Any] = {"headers": {"Host": url.netloc.decode(), "User-Agent": "Ridgeline", **headers}}
    named["extensions"] = {"sni_hostname": url.raw_host.decode()}
    timeout = httpx2.Timeout(timeout_s, connect=CONNECT_S)
    try:
        hosts = _checked_hosts(url, allow_private=allow_private)
        with httpx2.Client(transport=httpx2.HTTPTransport(), timeout=timeout) as client:
            requests = [client.build_request("POST", url.copy_with(host=host), **(named | body)) for host in hosts]
            with closing(_first_to_connect(client, requests)) as response:
                yield response
    except httpx2.TimeoutException:
        raise Unreachable(f"{url.host} did not answer in time.") from None
    except (httpx2.ConnectError, OSError, UnicodeError) as error:
        raise Unreachable(f"{url.host} could not be reached: {connection_fault(error)}.") from None
    except httpx2.HTTPError:
        raise Unreachable(f"{url.host} gave a broken answer, or hung up.") from None


def connection_fault(error: BaseException) -> str:
    """Why a connection failed, in place of the system's or a library's own words."""
    cause: BaseException | None = error
    while cause:
        if fault := next((words for kind, words in _FAULTS.items() if isinstance(cause, kind)), None):
            return fault
        cause = cause.__cause__ or cause.__context__
    return "the connection failed"


def _checked_hosts(url: httpx2.URL, *, allow_private: bool) -> list[str]:
    found = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    hosts = list(dict.fromkeys(str(each[4][0]) for each in found))
    if refused := [host for host in hosts if not is_allowed(ip_address(host), allow_private=allow_private)]:
        raise Unreachable(f"{url.host} is at {refused[0]}, which is not a public address. Nothing was sent.")
    return hosts


def _first_to_connect(client: httpx2.Client, requests: list[httpx2.Request]) -> httpx2.Response:
    for request in requests[:-1]:
        try:
            return client.send(request, stream=True)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    return client.send(requests[-1], stream=True)
