"""All that one test gives a pack's tools, and the way it calls them: here, or in a cell."""

import os
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from toolpen.testing.packs import FoundTool, PackUnderTest
from toolpen_runtime.broker.calls import Broker
from toolpen_runtime.cell.values import decode, encode
from toolpen_sdk.access.grants import Grants, HostRule
from toolpen_sdk.errors import GrantError, suggestion
from toolpen_sdk.tool import SpecTool, Tool

if TYPE_CHECKING:
    from toolpen.testing.stand_in import Handler, Request, StandIn


class Harness:
    def __init__(self, pack: PackUnderTest, request: pytest.FixtureRequest) -> None:
        self.stand_ins: dict[HostRule, StandIn] = {}
        self._pack, self._request = pack, request
        self._executor: str | None = request.config.option.toolpen_executor
        self._patch: pytest.MonkeyPatch = request.getfixturevalue("monkeypatch")
        self._loaded: dict[object, Tool] = {}
        self._cleanup = ExitStack()
        self._cleanup.callback(pack.mounts.clear)

    def close(self) -> None:
        self._cleanup.close()
        self._raise_handler_errors()

    def tools(self) -> list[Tool]:
        # The guard or the cell enforces their grants, so an agent need not warn of host tools.
        specs = [replace(found.spec, grants=Grants()) for found in self._pack.tools.values()]
        return [SpecTool(spec, partial(self.call, spec.name)) for spec in specs]

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Call a tool as an agent would, so that results and errors are the same everywhere."""
        __tracebackhide__ = True
        found = self._pack.tool(name)
        self._pack.called.add(name)
        tool = self._in_cell(found) if self._executor else _as_across_a_boundary(found)
        try:
            return Broker([tool], approve=lambda *_: True).call(name, arguments)
        finally:
            self._raise_handler_errors()

    def set_secret(self, name: str, value: str | None = None) -> str:
        grants = self._pack.grants
        declared = {*grants.secrets, *grants.env}
        if name not in declared:
            raise self._undeclared(f"the secret or variable {name}", suggestion(name, declared))
        value = f"stand-in-for-{name.lower()}" if value is None else value
        self._patch.setenv(name, value)
        return value

    def stand_in(self, host: str, handler: "Handler") -> "list[Request]":
        from toolpen.testing.redirection import redirect_host
        from toolpen.testing.stand_in import StandIn, authority

        rule = HostRule.parse(host)
        grants = self._pack.grants
        if not any(grants.allows_host(rule.host, port) for port in rule.ports):
            raise self._undeclared(f"the host {host}", suggestion(host, grants.network))
        if rule.is_wildcard:
            raise GrantError(f"A stand-in answers for one host. Name one that {host} covers.")
        if rule not in self.stand_ins:
            server = self.stand_ins[rule] = StandIn(rule.host, handler)
            self._cleanup.callback(server.close)
            redirect_host(self._patch, rule, server.server_address[1], authority().certificate)
        self.stand_ins[rule].handler = handler
        return self.stand_ins[rule].requests

    def stands_in_for(self, found: FoundTool) -> bool:
        """Return whether every host that a tool may reach has a stand-in. A wildcard never has."""
        rules = map(HostRule.parse, found.grants.network)
        return all(any(stood_in.covers(rule) for stood_in in self.stand_ins) for rule in rules)

    def mount(self, target: str, folder: str | os.PathLike[str] | None = None) -> Path:
        from toolpen.testing.redirection import redirect_folder

        declared = set(self._pack.grants.files)
        if target not in declared:
            raise self._undeclared(f"the folder {target}", suggestion(target, declared))
        if target in self._pack.mounts:
            if folder is not None:
                raise GrantError(f"{target} is mounted already in this test.")
            return self._pack.mounts[target]
        if folder is None:
            folder = self._new_folder()
        path = self._pack.mounts[target] = Path(folder).resolve()
        redirect_folder(self._patch, self._pack.config.modules, target, path)
        return path

    def provide_for(self, found: FoundTool) -> None:
        """Give a tool an empty folder and a made-up secret wherever no fixture has given it any."""
        for target in found.grants.files:
            self.mount(target)
        for name in found.grants.secrets:
            self.set_secret(name, os.environ.get(name))

    def _undeclared(self, what: str, hint: str) -> GrantError:
        problem = self._pack.import_problem or f"No tool of the pack declares {what}.{hint}"
        return GrantError(problem)

    def _new_folder(self) -> Path:
        folder: Path = self._request.getfixturevalue("tmp_path_factory").mktemp("toolpen")
        if self._executor:
            # A cell runs as another user. pytest's folder above keeps everyone else out.
            folder.chmod(0o777)
        return folder

    def _in_cell(self, found: FoundTool) -> Tool:
        from toolpen_runtime.packs.loading import load_pack

        grants = found.grants
        hosts = {
            str(rule): f"127.0.0.1:{server.server_address[1]}"
            for rule, server in self.stand_ins.items()
        }
        given: dict[str, Any] = {
            "secrets": {name: os.environ[name] for name in grants.secrets if name in os.environ},
            "env": {name: os.environ[name] for name in grants.env if name in os.environ},
            "mounts": {
                target: folder
                for target, folder in self._pack.mounts.items()
                if target in grants.files
            },
            "hosts": hosts,
        }
        key = found.name, repr(given)
        if key not in self._loaded:
            # In the test's process a tool runs even if these are missing, so it does here too.
            given["mounts"] = {
                target: given["mounts"].get(target) or self._new_folder() for target in grants.files
            }
            for kind in ("secrets", "env"):
                given[kind] = dict.fromkeys(getattr(grants, kind), "") | given[kind]
            root, ca_file = self._pack.config.root, self._ca_file() if hosts else None
            pack = load_pack(
                root, [found.name], str(self._executor), grants.network, **given, ca_file=ca_file
            )
            self._loaded[key] = self._cleanup.enter_context(pack)[found.name]
        return self._loaded[key]

    def _ca_file(self) -> Path:
        from toolpen.testing.stand_in import authority

        path = self._new_folder() / "authority.pem"
        path.write_text(authority().certificate)
        return path

    def _raise_handler_errors(self) -> None:
        """Raise what failed in a stand-in's handler, which ran on the server's thread."""
        __tracebackhide__ = True
        for server in self.stand_ins.values():
            if server.errors:
                raise server.errors.pop(0)


def _as_across_a_boundary(found: FoundTool) -> Tool:
    def call(arguments: dict[str, Any]) -> Any:
        return decode(encode(found.tool.invoke(decode(encode(arguments)))))

    return SpecTool(found.spec, call)
