"""Two editors of one row never undo each other unknowingly, in memory or in Azurite."""

import pytest

from reconciler.cloud.http import new_session
from reconciler.core.ids import RowId
from reconciler.demo.stage import Stage
from reconciler.formats import FileRow
from reconciler.operations.errors import RowsChanged
from reconciler.operations.onboarding.edits import compare, write_edits
from reconciler.operations.write_rows import write_rows
from reconciler.sandbox import SimClock, Tenant
from reconciler.settings import Settings
from reconciler.store.backend import StorageError
from reconciler.store.backend.azure import in_azure
from tests.support.commands import run
from tests.support.world import START, World

ROW, OTHER = RowId("Assignments", "web", "a"), RowId("Assignments", "web", "b")
OLD, THEIRS, MINE = ({"Role": role} for role in ("Reader", "AcrPull", "Contributor"))
RACES = {
    "both add": (None, THEIRS, MINE),
    "both change": (OLD, THEIRS, MINE),
    "change what they deleted": (OLD, None, MINE),
    "delete what they changed": (OLD, THEIRS, None),
    "both delete": (OLD, None, None),
}


@pytest.fixture(params=["memory", "azure", "azure without batches"])
def stage(request):
    tenant = Tenant(SimClock(START))
    if request.param == "memory":
        return Stage(tenant)
    settings = Settings.read({"RECONCILER_STORAGE": request.getfixturevalue("storage_connection")})
    stage = Stage(tenant, in_azure(settings, None, new_session()))
    if request.param == "azure without batches":
        stage.backend.tables._tables_without_batches.add("Assignments")
    return stage


def store(stage, row, cells):
    if cells is None:
        stage.store.edited.delete([row])
    else:
        stage.store.edited.put({row: cells})


def at_the_last_moment(monkeypatch, stage, act):
    """Somebody acts after the rows were checked and the editor recorded."""
    tables = stage.backend.tables
    real = tables.write_if_unchanged

    def overtaken(table, writes):
        if table != "Intents":
            act()
        return real(table, writes)

    monkeypatch.setattr(tables, "write_if_unchanged", overtaken)


def recorded(stage):
    records = stage.store.editors.between(None, stage.clock())
    return {write.row for record in records for write in record.writes}


@pytest.mark.parametrize("is_late", [False, True], ids=["while asking", "while writing"])
def test_a_row_that_changed_is_not_written(stage, monkeypatch, is_late):
    for read, theirs, mine in RACES.values():
        store(stage, ROW, read)
        stored = stage.store.edited.rows()
        with monkeypatch.context() as patch, pytest.raises(RowsChanged) as raised:
            if is_late:
                at_the_last_moment(patch, stage, lambda theirs=theirs: store(stage, ROW, theirs))
            else:
                store(stage, ROW, theirs)
            write_rows(stage.command_runtime(), {ROW: mine, OTHER: MINE}, stored)
        assert raised.value.rows == [(ROW, read, theirs, mine)]
        assert stage.store.edited.rows() == ({ROW: theirs} if theirs else {})
        assert "nothing was written" in str(raised.value)
        assert recorded(stage) == set()


def test_rows_that_did_not_change_are_added_changed_and_deleted_together(stage):
    rows = [RowId("Assignments", f"team-{n % 12}", str(n)) for n in range(36)]
    stage.store.edited.put(dict.fromkeys(rows[:24], OLD))
    wanted = dict.fromkeys(rows[12:], MINE)
    write_rows(stage.command_runtime(), dict.fromkeys(rows) | wanted, stage.store.edited.rows())
    assert stage.store.edited.rows() == wanted
    assert recorded(stage) == set(rows)


def test_rows_written_before_the_clash_are_counted_and_keep_their_editor(stage, monkeypatch):
    first = RowId("Policies", "web", "a")
    at_the_last_moment(monkeypatch, stage, lambda: store(stage, ROW, THEIRS))
    with pytest.raises(RowsChanged, match="stopped after 1 other row"):
        write_rows(stage.command_runtime(), {first: MINE, ROW: MINE}, {})
    assert stage.store.edited.rows() == {first: MINE, ROW: THEIRS}
    assert recorded(stage) == {first}


def test_an_import_writes_none_of_its_steps_if_a_row_of_the_last_has_changed(stage):
    last = RowId("Scopes", "web", "rules")
    edits = compare([FileRow(ROW, MINE, "line 1"), FileRow(last, {"Mode": "off"}, "line 2")], {})
    store(stage, last, {"Mode": "enforce"})
    with pytest.raises(RowsChanged):
        write_edits(stage.command_runtime(), edits)
    assert list(stage.store.edited.rows()) == [last]


@pytest.mark.parametrize("fails", [False, True], ids=["overtaken", "refused"])
def test_an_edit_that_was_not_written_puts_no_name_on_the_same_cells(monkeypatch, fails):
    world = World()
    row = world.declare()
    world.step()

    def act():
        if fails:
            raise StorageError("Storage refused.")
        row.edit(Duration="30d")

    at_the_last_moment(monkeypatch, world.stage, act)
    with pytest.raises((RowsChanged, StorageError)):
        world.write_as(world.approver, {row.id: row.cells | {"Duration": "30d"}})
    row.edit(Duration="30d")
    world.step()
    assert [(e.action, e.actor) for e in world.audit("row")][-1] == ("edit", "")


def test_import_shows_both_versions(monkeypatch, tmp_path):
    world, file = World(), tmp_path / "team.csv"
    row = world.declare(Duration="30d")
    cells = row.cells | {"RowKey": "grant", "Duration": "60d"}
    file.write_text(f"{','.join(cells)}\n{','.join(cells.values())}\n")
    at_the_last_moment(monkeypatch, world.stage, lambda: row.edit(Duration="90d"))
    result = run(world.stage, "import", file, "--partition", "team", "--yes")
    assert result.exit_code == 1
    assert "Duration 30d 90d 60d" in " ".join(result.stderr.split())
    assert world.store.edited.get(RowId(*row.id))["Duration"] == "90d"


def test_rows_of_many_teams_are_checked_without_reading_the_partitions_between(monkeypatch):
    stage = Stage(Tenant(SimClock(START)))
    rows = {RowId("Assignments", f"team-{number}", "a"): OLD for number in range(50)}
    stage.store.edited.put(rows)
    monkeypatch.delattr(type(stage.backend.tables), "scan")
    assert stage.store.edited.entities(rows).keys() == rows.keys()
