"""The part of a Runtime that loads quickly, so that a command can sign in while the rest loads."""

import os
from collections.abc import Mapping
from typing import NamedTuple, Self

import requests
from azure.core.credentials import TokenCredential

from reconciler.cloud.session import new_session
from reconciler.cloud.signin import credential_for, start_signing_in
from reconciler.settings import Settings


class Connection(NamedTuple):
    """The settings, and the session and credential that they call for."""

    settings: Settings
    session: requests.Session
    credential: TokenCredential

    @classmethod
    def from_environment(cls, environ: Mapping[str, str] = os.environ) -> Self:
        settings = Settings.read(environ)
        session = new_session(settings.ca_bundle)
        return cls(settings, session, credential_for(settings, session))

    def start_signing_in(self) -> None:
        """Start to fetch tokens, where that can be done in the background."""
        start_signing_in(self.credential)
