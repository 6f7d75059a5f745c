"""The rule on addresses, as a pure function. Nothing here opens a connection or looks a name up."""

from ipaddress import ip_address

import pytest

from planner.core.addresses import is_allowed, literal_address

PUBLIC = ["1.1.1.1", "100.128.0.1", "172.32.0.1", "2606:4700::1111", "::ffff:1.1.1.1", "64:ff9b::1.1.1.1"]
PRIVATE = [
    *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "100.127.255.255", "198.18.0.1"),
    *("192.0.0.100", "240.0.0.1", "::1", "fd00::1", "fec0::1", "::ffff:127.0.0.1", "::ffff:100.64.0.1"),
    *("64:ff9b::10.0.0.1", "2002:7f00:1::", "::10.0.0.1"),
]
NEVER = ["169.254.0.1", "fe80::1", "::ffff:169.254.0.1", "224.0.1.1", "ff0e::1", "0.0.0.0", "::"]


@pytest.mark.parametrize("address", PUBLIC + PRIVATE + NEVER)
def test_only_public_addresses_are_allowed_unless_the_setting_admits_private_ones(address):
    assert is_allowed(ip_address(address), allow_private=False) == (address in PUBLIC)
    assert is_allowed(ip_address(address), allow_private=True) == (address not in NEVER)


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.1", "0x7f.1", "2130706433", "0177.0.0.1", "LocalHost.", "a.localhost"]
)
def test_loopback_is_known_however_it_is_spelled(host):
    assert literal_address(host) == ip_address("127.0.0.1")


@pytest.mark.parametrize("host", ["hooks.example.com", "localhost.example.com", "a" * 300])
def test_a_name_has_no_address_until_it_is_looked_up(host):
    assert literal_address(host) is None
