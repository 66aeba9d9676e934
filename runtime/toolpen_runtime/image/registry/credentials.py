"""Answering a registry's challenge, with what `docker login` has stored."""

from __future__ import annotations

import base64
import warnings
from urllib.request import parse_http_list, parse_keqv_list

import requests

from toolpen_runtime.image.store.names import Reference
from toolpen_sdk.errors import PackError


class Authenticator:
    def __init__(self, session: requests.Session, reference: Reference, *, to_push: bool) -> None:
        self._session, self._reference, self._to_push = session, reference, to_push
        self.headers: dict[str, str] = {}
        self.problem = ""
        """Why no stored credentials could be read. That matters only if access is then denied."""

    def answer(self, challenge: str, *, is_secure: bool) -> bool:
        """Get what a challenge asks for, and return whether there is now something to try."""
        scheme, _, rest = challenge.partition(" ")
        login = self._stored_login()
        if scheme.lower() == "basic":
            self.headers = _basic(login)
        elif scheme.lower() == "bearer":
            pairs = [pair for pair in parse_http_list(rest) if pair.partition("=")[2]]
            asked = {name.lower(): value for name, value in parse_keqv_list(pairs).items()}
            token = self._token(asked, login, is_secure) if asked.get("realm") else None
            self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        else:
            self.headers = {}
        return bool(self.headers)

    def _token(self, asked: dict[str, str], login: dict[str, str], is_secure: bool) -> str | None:
        registry, realm = self._reference.registry, asked["realm"]
        if is_secure and not realm.startswith("https://"):
            raise PackError(
                f"{registry} asks for the password over plain HTTP, so it was not sent."
            )
        # A registry may hide a repository that does not exist yet from a token that can only pull.
        actions = "pull,push" if self._to_push else "pull"
        scope = f"repository:{self._reference.repository}:{actions}"
        if not self._to_push:
            scope = asked.get("scope") or scope
        wanted = {"service": asked.get("service"), "scope": scope}
        if "identitytoken" in login:
            grant = {"grant_type": "refresh_token", "refresh_token": login["identitytoken"]}
            response = self._session.post(realm, data={**grant, **wanted, "client_id": "toolpen"})
        else:
            response = self._session.get(realm, params=wanted, headers=_basic(login))
        if not response.ok:
            return None
        try:
            answer = response.json()
            token = answer.get("token") or answer.get("access_token")
            if token.isascii() and token.isprintable():
                return str(token)
        except (AttributeError, RecursionError, requests.JSONDecodeError):
            pass
        raise PackError(f"the token service of {registry} gave an answer that is no token.")

    def _stored_login(self) -> dict[str, str]:
        from docker.auth import load_config
        from docker.errors import DockerException

        try:
            with warnings.catch_warnings(action="ignore"):  # Of a helper that is not installed.
                found = load_config().resolve_authconfig(self._reference.registry) or {}
        except (DockerException, RuntimeError) as error:
            self.problem, found = str(error), {}
        except (ValueError, TypeError, AttributeError):
            self.problem, found = "its config.json is malformed", {}
        return {name.lower(): value for name, value in found.items() if value is not None}


def _basic(login: dict[str, str]) -> dict[str, str]:
    if "password" not in login:
        return {}
    pair = f"{login.get('username', '')}:{login['password']}"
    return {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
