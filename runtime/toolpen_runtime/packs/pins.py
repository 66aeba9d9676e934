"""Pins: whoever loads a pack may tie a key to its host, whatever the pack declares."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolpen_sdk.access.grants import Grants, HostRule, Seal
from toolpen_sdk.errors import GrantError


@dataclass(frozen=True)
class Pin:
    seal: Seal
    names_place: bool
    """Whether the header or query parameter is pinned too."""

    def admits(self, declared: Seal) -> bool:
        if self.names_place:
            return self.seal.covers(declared)
        return HostRule.parse(self.seal.host).covers(HostRule.parse(declared.host))


def read_secrets(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Pin]]:
    """Return the values and the pins in `load_pack(secrets=)`."""
    values, pins = dict(given), {}
    for name, entry in given.items():
        if not isinstance(entry, Mapping):
            continue
        if "value" not in entry:
            raise GrantError(
                f'To pin the secret {name}, write {{"value": ..., "host": "api.example"}}.'
            )
        table = dict(entry)
        values[name] = table.pop("value")
        pins[name] = Pin(Seal.parse(name, table), names_place=len(table) > 1)
    return values, pins


def apply_pins(grants: Grants, pins: Mapping[str, Pin]) -> Grants:
    """Return grants in which each pinned secret is sealed. Refuse a seal that is against a pin."""
    if pins.keys().isdisjoint(grants.secrets):
        return grants
    for seal in grants.seals:
        pin = pins.get(seal.name)
        if pin and not pin.admits(seal):
            place = f", in {pin.seal.place}" if pin.names_place else ""
            raise GrantError(
                f"The pack would send the secret {seal.name} to {seal.host}, in {seal.place}. "
                f"You pinned it to {pin.seal.host}{place}."
            )
    declared = grants.to_json()
    secrets = declared["secrets"] if grants.seals else {name: {} for name in grants.secrets}
    for name in pins.keys() & set(grants.held_secrets):
        secrets[name] = pins[name].seal.to_json()
    return Grants.from_json({**declared, "secrets": secrets})
