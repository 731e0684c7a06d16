"""The Runtime: settings, connections, the clock and ids, in one value that tests can replace."""

import os
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, Self, TypeVar

import requests
from azure.core.credentials import TokenCredential

from reconciler.cloud.azure import Azure
from reconciler.cloud.signin import Caller
from reconciler.core.iteration import SideBySide, in_turn
from reconciler.service.connection import Connection
from reconciler.settings import Settings
from reconciler.store import Store
from reconciler.store.backend import Backend
from reconciler.store.backend.azure import in_azure

_MOST_THREADS = 24
_In = TypeVar("_In")
_Out = TypeVar("_Out")


def in_threads(function: Callable[[_In], _Out], items: Iterable[_In], /) -> list[_Out]:
    """Call the function on each item, in a pool of threads."""
    items = list(items)
    if len(items) < 2:
        return in_turn(function, items)
    pool = ThreadPoolExecutor(min(len(items), _MOST_THREADS))
    # The context holds the caller's deadline.
    context = copy_context()
    try:
        return list(pool.map(lambda item: context.copy().run(function, item), items))
    except Exception:
        pool.shutdown(cancel_futures=True)
        raise
    finally:
        # After Ctrl-C nothing more is started, and nothing is waited for here.
        pool.shutdown(wait=False, cancel_futures=True)


@dataclass
class Runtime:
    """All that the service and the commands take from the outside world."""

    settings: Settings
    session: requests.Session
    credential: TokenCredential
    # None means the storage account that the settings name.
    backend: Backend | None = None
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    sleep: Callable[[float], Any] = time.sleep
    new_id: Callable[[], str] = lambda: str(uuid.uuid4())
    side_by_side: SideBySide = in_threads
    # False in a command, which may run as anybody.
    is_service: bool = False
    # True in the hosted console, where storage sees only the console's own identity.
    is_for_visitor: bool = False
    # Set when a command is interrupted, so that passes in other threads start no more writes.
    stopping: bool = False
    # Given a sentence whenever a command waits for Azure.
    on_wait: Callable[[str], object] = lambda _: None

    @classmethod
    def from_environment(
        cls, environ: Mapping[str, str] = os.environ, *, is_service: bool = False
    ) -> Self:
        return cls(*Connection.from_environment(environ), is_service=is_service)

    @cached_property
    def store(self) -> Store:
        backend = self.backend or in_azure(self.settings, lambda: self.credential, self.session)
        return Store(backend, self.clock)

    @cached_property
    def azure(self) -> Azure:
        return Azure(
            self.settings,
            self.credential,
            self.session,
            clock=self.clock,
            sleep=self.sleep,
            side_by_side=self.side_by_side,
            on_wait=None if self.is_service else self.on_wait,
            bookings=self.store.bookings if self.is_service else None,
        )

    @cached_property
    def caller(self) -> Caller:
        """Who is signed in."""
        return self.azure.caller()

    def acting_for(self, object_id: str, name: str) -> Self:
        """A runtime with the same connections, whose edits and approvals bear this user's name."""
        other = replace(self, is_for_visitor=True)
        other.store, other.azure = self.store, self.azure
        other.caller = Caller(object_id, "", self.caller.tenant_id, name, (), is_user=True)
        return other

    def check_sign_in(self) -> None:
        """Raise SignInError now, so that it is one error and not one for each call."""
        _ = self.caller

    @property
    def actor(self) -> str:
        """Who acts, as the audit trail names them."""
        return "service" if self.is_service else self.caller.name
