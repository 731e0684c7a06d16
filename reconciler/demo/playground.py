"""What `sandbox` keeps running: the example tenant over HTTPS, and its tables in Azurite."""

import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from reconciler.cloud.session import new_session
from reconciler.core.ids import RowId
from reconciler.core.problems import Problem
from reconciler.demo.example import Example
from reconciler.demo.stage import MINUTE, Stage
from reconciler.demo.tour import PAST, Tour
from reconciler.notify import card_text
from reconciler.sandbox import SimClock, azurite, serve
from reconciler.sandbox.directory import DirectoryObject
from reconciler.settings import Settings
from reconciler.store.backend.azure import in_azure

# How long before now the tenant starts.
# Long enough for every grant to be past the five minutes in which Azure refuses to remove it.
_HEAD_START = timedelta(hours=5)


class _SimulatedThenRealClock(SimClock):
    """A clock that is simulated at first and then real, so that other processes agree with it."""

    is_real = False

    def __call__(self) -> datetime:
        return datetime.now(UTC) if self.is_real else super().__call__()


class Listed(NamedTuple):
    """A principal, and the groups that it is a direct member of."""

    name: str
    id: str
    groups: list[str]


class PostedText(NamedTuple):
    at: datetime
    channel: str
    text: str


def _row_name(principal: DirectoryObject) -> str:
    if principal.sign_in_name:
        return principal.sign_in_name
    return f"{'group' if principal.type == 'Group' else 'sp'}:{principal.name}"


@dataclass(frozen=True)
class Playground:
    """A running sandbox. `stage` is None if it was started with empty storage."""

    settings: dict[str, str]
    # Ids by display name.
    scopes: dict[str, str]
    # A temporary folder, which is deleted when the sandbox stops.
    folder: Path
    example: Example
    stage: Stage | None
    # The console and its people, if it is served.
    tour: Tour | None

    @property
    def entra_scopes(self) -> dict[str, str]:
        """The directory, its units and the groups in PIM, by name."""
        grants = self.example.tenant.grants()
        return {each.node.display_name: each.node.id for each in grants if each.node.is_graphs}

    @property
    def people(self) -> list[Listed]:
        """The tenant's users, groups and applications, by what a row would call them."""
        tenant = self.example.tenant
        found = [each for each in tenant.directory.by_id.values() if each.is_in_graph]
        names = {each.id: _row_name(each) for each in found}
        people = [
            Listed(names[each.id], each.id, [names[id_] for id_ in each.groups if id_ in names])
            for each in found
            if each.id not in (tenant.service_id, tenant.ms_pim_id)
        ]
        return sorted(people, key=lambda person: (":" in person.name, person.name))

    def cards(self, skip: int) -> list[PostedText]:
        """The cards that Teams has got, as text, without the first so many."""
        posts = self.example.tenant.teams.posts[skip:]
        return [PostedText(post.time, post.channel, card_text(post.card)) for post in posts]

    def keep_up(self, with_service: bool) -> None:
        """Run the service's triggers once or, without the service, discard the waiting events."""
        if with_service and self.stage:
            self.stage.step()
        else:
            self.example.tenant.drain_events()


@contextmanager
def playground(
    empty: bool, announce: Callable[[str], object], with_console: bool = False
) -> Iterator[Playground]:
    """Start Azurite and the tenant's server, and stop them when the block ends."""
    with ExitStack() as stack:
        try:
            storage = stack.enter_context(azurite.start(announce=announce))
        except azurite.AzuriteError as error:
            raise Problem(str(error)) from error
        head_start = _HEAD_START + PAST if with_console and not empty else _HEAD_START
        clock = _SimulatedThenRealClock(datetime.now(UTC) - head_start)
        example = Example(clock)
        example.add_new_team()
        example.add_entra_access()
        settings = {
            "RECONCILER_STORAGE": storage.connection_string(),
            "RECONCILER_HOME": example.home,
        }
        tour = None
        if with_console:
            tour = Tour(example, stack.enter_context(socket.create_server(("127.0.0.1", 0))))
            settings |= tour.settings
            # With a console, `doctor` asks Azure who can write to the storage account.
            account = f"Microsoft.Storage/storageAccounts/{storage.accounts[0]}"
            example.tenant.add_resource(example.home, account)
        stage = None if empty else _run_first_hours(example, settings, tour)
        clock.is_real = True
        if stage and tour:
            stack.enter_context(tour.serving(stage))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pim-sandbox-")))
        server = stack.enter_context(serve(example.tenant, folder))
        yield Playground(
            settings={**settings, **server.environment},
            scopes=example.scopes,
            folder=folder,
            example=example,
            stage=stage,
            tour=tour,
        )


def _run_first_hours(example: Example, environment: dict[str, str], tour: Tour | None) -> Stage:
    """Write the rows, and run the service up to the present.

    That leaves something for each command to show: a hold, an undeclared grant and a new row.
    """
    tenant = example.tenant
    backend = in_azure(Settings.read(environment), tenant.credential, new_session(None))
    # People may break the sandbox's storage on purpose, and the host would go on.
    stage = Stage(tenant, backend, environment, strict=False)
    stage.store.edited.put(example.rows)
    if tour:
        tour.play_the_past(stage)
    stage.put(*example.scopes_row, Scope=example.company, Mode="enforce")
    # The standing access that it has taken over by then is kept, and raises no hold.
    stage.step()
    # Edits are dated by the tick, and the history needs these two in their order.
    stage.clock.advance(MINUTE)
    owner = example.cells("eligible", example.production, "Owner", "group:incident")
    held = RowId("Assignments", "security", "incident")
    if tour:
        tour.leave_work(stage, held, owner)
    else:
        stage.put(*example.scopes_row, Scope=example.company, Mode="enforce", Profile="strict")
        stage.put(*held, **owner)
    tenant.grant(
        "rbac", example.development, "Contributor", example.principal("intern@example.com")
    )
    stage.play(datetime.now(UTC) - tenant.clock())
    reader = example.cells("eligible", example.development, "Reader", "new-starter@example.com")
    stage.put("Assignments", "web", "new-starter", **reader)
    return stage
