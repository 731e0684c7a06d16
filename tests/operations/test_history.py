import json

import pytest
from msgspec import structs

from reconciler.operations.approve import holds, release
from reconciler.operations.history import HistoryFilter, history
from reconciler.operations.pause import pause
from tests.support.alerting import DAY, HOUR, AlertingEstate
from tests.support.commands import run
from tests.support.world import World

MARKUP = "[bold]x[/bold] \x1b[2J \u202e"


@pytest.fixture(scope="module")
def estate():
    """Grants are made on 5 January and renewed on 14 February; one goes on the 19th."""
    estate = AlertingEstate()
    estate.web = estate.tenant.add_resource_group(estate.sub, "web")
    estate.sign_in = estate.tenant.directory[estate.user].sign_in_name
    estate.declare("by-name", Principal=estate.sign_in, Justification=MARKUP, TicketNumber="T-1")
    estate.declare("by-id", Scope=estate.web, Role="Contributor")
    pattern = f"{estate.sub}/resourceGroups/w*"
    estate.declare("owners", Scope=pattern, Role="Owner", Principal="group:Operators")
    estate.play(HOUR)
    [(hold, _)] = holds(estate.laptop())
    release(estate.laptop(), hold)
    estate.play(45 * DAY)
    estate.declare("by-id", Scope=estate.web, Role="Contributor", State="absent")
    estate.play(HOUR)
    pause(estate.laptop(), "An incident.")
    return estate


def actions(estate, *args):
    result = run(estate.stage, "history", "--json", *args)
    assert result.exit_code == 0
    return sorted(entry["action"] for entry in json.loads(result.stdout))


def test_a_principal_is_found_by_any_of_its_names_whichever_the_rows_used(estate):
    expected = ["add"] * 3 + ["create"] * 2 + ["edit", "remove"] + ["renew"] * 2
    for name in (estate.user.upper(), estate.sign_in.upper(), "Web-Oncall"):
        assert actions(estate, "--principal", name) == expected, name
    assert actions(estate, "--principal", "group:operators") == [
        "add",
        "approve",
        "create",
        "renew",
    ]


def test_a_scope_takes_in_what_is_below_it_and_the_patterns_that_match_it(estate):
    inside = actions(estate, "--scope", estate.web.upper())
    assert (inside.count("add"), inside.count("create")) == (2, 2)
    assert actions(estate, "--scope", estate.mg) == actions(estate, "--scope", estate.sub)
    assert actions(estate, "--scope", estate.sub).count("create") == 3
    unseen = run(estate.stage, "history", "--scope", estate.mg.replace("corp", "other"))
    assert "could not be read" in unseen.stderr


@pytest.mark.parametrize(
    "row", ["by-id", "team/by-id", "assignments/team/by-id", "Assignments team/by-id"]
)
def test_a_row_is_found_as_messages_name_it_or_by_its_keys(estate, row):
    assert actions(estate, "--row", row) == ["add", "create", "edit", "remove", "renew"]


def test_dates_count_whole_days_and_read_no_other(estate, monkeypatch):
    tables, asked = estate.stage.backend.tables, []
    scan = tables.scan
    monkeypatch.setattr(tables, "scan", lambda *a, **k: asked.append(k) or scan(*a, **k))
    assert actions(estate, "--since", "14 Feb 2027", "--until", "2027-02-14") == ["renew"] * 3
    assert asked == [{"between": ("2027-02-14", "2027-02-14")}]
    assert actions(estate, "--since", "1d") == ["edit", "pause", "remove"]
    assert "create" not in actions(estate), "with no filter, only the last 30 days"


def test_the_text_says_who_what_when_and_why_and_shows_markup_as_text(estate):
    text = run(estate.stage, "history", "--since", "2027-01-01").stdout
    for words in (
        "2027-01-05 09:31  create eligible Reader for web-oncall at Production",
        "create eligible Owner for Operators at Production/web [privileged]",
        'State: blank -> "absent"',
        "Row Assignments team/by-id is absent.",
        "ticket T-1",
        r"[bold]x[/bold] \x1b[2J \u202e",
        "An incident.",
    ):
        assert words in text
    assert "\x1b" not in text
    assert text.rindex("add row") < text.index("create ")
    assert run(estate.stage, "history", "--principal", "nobody").stdout.startswith("Nothing found.")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("--since", "03/04/2027"), "two ways"),
        (("--until", "soon"), "--until"),
        (("--since", "1d", "--until", "7d"), "swap them"),
        (("--row", "Asignments/team/a"), "TABLE is one of"),
    ],
)
def test_a_question_that_cannot_be_read_is_wrong_usage(estate, args, words):
    result = run(estate.stage, "history", *args)
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.fixture
def approved_removals():
    """A world in which one approval has released the removal of many grants, and their rows."""
    world = World()
    rows = world.declare_many(30)
    world.settle()
    for row in rows:
        row.delete()
    world.step()
    world.approve()
    return world, rows


def approvals_of(world, principal):
    found = history(world.stage.command_runtime(), HistoryFilter(principal), pytest.fail)
    return [entry for entry in found if entry.action == "approve"]


def test_an_approval_of_several_changes_is_found_without_reading_its_labels(approved_removals):
    world, rows = approved_removals
    [approval] = world.audit("command")
    world.store.audit.add([structs.replace(approval, details=())])
    assert len(approvals_of(world, rows[7].cells["Principal"])) == 1
    assert len(approvals_of(world, "Member-7")) == 1
    assert approvals_of(world, world.user) == []


def test_an_approval_stored_without_its_principals_is_found_by_its_labels(approved_removals):
    world, rows = approved_removals
    [approval] = world.audit("command")
    world.store.audit.add([structs.replace(approval, principals={})])
    assert len(approvals_of(world, rows[7].cells["Principal"])) == 1
    assert approvals_of(world, world.user) == []
