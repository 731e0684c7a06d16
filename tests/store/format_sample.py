"""Writes a sample of all that is stored: `python -m tests.store.format_sample`.

Run it once for each new format version. The samples of released versions are never rewritten.
"""

import gzip
import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from reconciler.core.ids import RowId
from reconciler.demo.stage import Stage
from reconciler.operations.approve import holds, release
from reconciler.operations.write_rows import write_rows
from reconciler.sandbox import Fault, SimClock, Tenant
from reconciler.store import codec, names
from reconciler.store.pause import Pause

SAMPLES = Path(__file__).with_name("formats")


def busy_stage():
    """Stopped with a write in doubt, and with work, cues, alerts and events waiting."""
    tenant = Tenant(SimClock(datetime(2027, 1, 4, tzinfo=UTC)))
    group = tenant.add_management_group("corp")
    scope = tenant.add_subscription("production", group)
    tenant.give_rights(group)
    tenant.add_resource_group(scope, "web-vdi")
    admins, user = tenant.add_group("admins"), tenant.add_user("web-lead")
    stage = Stage(tenant)

    def declare(row, **cells):
        stage.put("Assignments", "web", row, **{"Scope": scope, "Principal": user, **cells})

    stage.put("Scopes", "security", "all", Scope=group, Mode="enforce")
    stage.put("Roles", "security", "look", Name="Looker", AssignableScopes=scope, Actions="*/read")
    stage.put("Policies", "security", "read", Scope=scope, Role="Reader", EligibleMax="90d")
    pattern = "/subscriptions/*/resourceGroups/*-vdi"
    declare("pools", Scope=pattern, Role="Looker", Principal="group:admins", Type="rbac")
    declare("own", Role="Owner", Principal=admins, Until="2028-01-01")
    declare("read", Role="Reader")
    declare("work", Role="Contributor", Type="active", Duration="30d")
    stage.play(timedelta(minutes=30))
    command = stage.command_runtime(admins)
    release(command, holds(command)[0][0])
    write_rows(command, {RowId("Scopes", "security", "one"): {"Scope": scope}}, {})
    stage.play(timedelta(hours=1))

    tenant.revoke("eligible", scope, "Reader", user)
    stage.delete("Assignments", "web", "work")
    declare("own", Role="Owner", Principal=admins, Until="soon")
    stage.play(timedelta(hours=1))
    declare("new", Role="Reader", Principal=admins)
    declare("newer", Role="Contributor", Principal=admins)
    faults = [Fault.lost_reply(), None]
    tenant.fault = lambda request: faults.pop() if request.is_write and faults else None
    stage.tick()
    stage.work()
    tenant.add_resource_group(scope, "data-vdi")
    stage.deliver_events()
    stage.store.service.pause(Pause(stage.clock(), "security@example.com", "An incident"))
    return stage


def contents(backend):
    tables = {
        table: {
            f"{row.partition}/{row.row}": dict(row.values) for row in backend.tables.scan(table)
        }
        for table in names.TABLES
    }
    blobs = {}
    for container in (names.SNAPSHOTS, names.RECORDS):
        for name in backend.blobs.names(container):
            data = backend.blobs.read(container, name).data
            blobs[f"{container}/{name}"] = (
                data if data[:1] == b"{" else gzip.decompress(data)
            ).decode()
    message = backend.queues.receive(names.QUEUE, timedelta(minutes=1))
    return msgspec.to_builtins({"tables": tables, "blobs": blobs, "message": message.text})


if __name__ == "__main__":
    sample = SAMPLES / f"{codec.FORMAT}.json"
    if sample.exists():
        sys.exit(f"Format {codec.FORMAT} has its sample, which never changes; raise FORMAT first.")
    sample.write_text(json.dumps(contents(busy_stage().backend), indent=1) + "\n")
