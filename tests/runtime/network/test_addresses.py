"""Pure functions: no address here is ever connected to or looked up."""

import ipaddress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolpen_runtime.network.addresses import is_public

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.127.255.255 127.0.0.1 127.255.255.254 168.63.129.16
    169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.8 192.0.0.192 192.0.2.1 192.88.99.1
    192.168.1.1 198.18.0.1 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.1 239.255.255.250
    240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:a00:1 ::ffff:0:10.0.0.1
    64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:7f00:1::1 3fff::1 fc00::1
    fd00:ec2::254 fe80::1 fec0::1 ff02::1 2606:4700::1%eth0 localhost 0x7f.1 2130706433 127.1
    010.0.0.1
"""
PUBLIC = """
    1.1.1.1 100.63.255.255 100.128.0.0 172.32.0.0 223.255.255.255
    2606:4700::1 ::ffff:1.1.1.1 64:ff9b::1.1.1.1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_a_special_address_is_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("address", PUBLIC.split())
def test_an_ordinary_address_is_public(address):
    assert is_public(address)


@given(st.ip_addresses(v=4))
def test_wrapping_an_address_in_ipv6_changes_nothing(address):
    assert (
        is_public(f"::ffff:{address}")
        == is_public(f"64:ff9b::{address}")
        == is_public(str(address))
    )


@given(st.ip_addresses())
def test_nothing_is_public_that_python_calls_private(address):
    plain = getattr(address, "ipv4_mapped", None) or address
    if is_public(str(address)):
        assert ipaddress.ip_address(plain).is_global
