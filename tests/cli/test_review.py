import csv
import io
import json
from unittest.mock import patch

import pytest
from msgspec.structs import replace

from reconciler.sandbox import Fault
from reconciler.store.backend import Entity, StorageError
from reconciler.store.records import Records
from tests.support.commands import run
from tests.support.people import said
from tests.support.reviews import ReviewsWorld
from tests.support.world import DAY, HOUR, MINUTE


@pytest.fixture
def world():
    world = ReviewsWorld(ReviewEvery="30d")
    world.grant = world.declare(Justification="Runs the shop")
    world.settle()
    return world


def decisions(world):
    return world.store.reviews.between(None).reviews


def evidence(world, *args):
    return json.loads(world.run("report", "--reviews", "--json", *args).stdout)


def test_it_lists_what_is_due_within_30_days_with_who_and_why(world):
    world.row("Scopes", "web", Scope=world.rg, ReviewEvery="32d")
    world.declare("later", Scope=world.rg)
    world.settle()
    out = said(world.run("review"))
    assert "team/grant due in 30 days (2027-02-03)" in out and "later" not in out
    assert "eligible Reader for web-oncall at production" in out and "Runs the shop" in out
    mistyped = said(world.run("review", "--partition", "taem"))
    assert 'no row in the partition "taem". The nearest: team.' in mistyped
    world.go_to(33)
    assert "overdue by 3 days" in said(world.run("review"))


def test_its_json_is_a_status_with_the_review(world):
    [status] = (
        e for e in json.loads(world.run("status", "--json").stdout) if e["row_key"] == "grant"
    )
    listed = world.due()["grant"]
    assert status.items() <= listed.items()
    assert (listed["due"][:10], listed["last_used"]) == ("2027-02-03", None)
    assert listed["suggestion"] == "keep"


def test_a_disabled_account_is_suggested_for_dropping_unless_graph_fails(world):
    world.tenant.disable_principal(world.user)
    assert "drop, as the account is disabled" in said(world.run("review"))
    world.on_reads(Fault.fail(403), "/v1.0/")
    out = said(world.run("review"))
    assert "did not say which accounts are disabled" in out and "Suggestion: keep" in out


def test_only_90_watched_days_without_use_suggest_a_drop(world):
    world.rules.edit(Unreviewed="report")
    world.declare("used", Role="Contributor")
    world.declare("standing", Type="active", Role="Network Contributor")
    world.go_to(50, 20 * DAY)
    world.tenant.activate(world.sub, "Contributor", world.user)
    world.go_to(85, 20 * DAY)
    # Time in which the service is down is not watched.
    world.clock.advance(10 * DAY)
    assert {row["suggestion"] for row in world.due().values()} == {"keep"}
    world.settle()
    due = world.due()
    suggested = {name: row["suggestion"] for name, row in due.items()}
    assert suggested == {"grant": "drop", "used": "keep", "standing": "keep"}
    assert due["used"]["last_used"].startswith("2027-02-23")


def test_a_gap_in_the_record_is_not_taken_for_disuse(world):
    world.rules.edit(Unreviewed="report")
    world.skip(100 * DAY)
    world.settle()
    assert world.due()["grant"]["suggestion"] == "keep"


def test_a_gap_that_has_not_ended_is_not_taken_for_disuse(world):
    world.rules.edit(Unreviewed="report")
    world.go_to(95, 30 * DAY)
    assert world.due()["grant"]["suggestion"] == "drop"
    world.clock.advance(20 * DAY)
    world.tenant.activate(world.sub, "Reader", world.user)
    assert world.due()["grant"]["suggestion"] == "keep"
    for args in (["review"], ["explain", world.user]):
        out = said(world.run(*args))
        assert "not used" not in out and "a gap in the record" in out


@pytest.mark.parametrize(
    "args",
    [
        ["review", "--partition", "team"],
        ["review", "--keep", "grant", "-y"],
        ["report", "--reviews", "--partition", "team"],
    ],
)
def test_only_the_views_with_the_partition_are_read(world, args):
    other = world.add_subscription()
    world.stage.put("Assignments", "data", "read", **world.grant.cells | {"Scope": other})
    world.stage.put("Scopes", "security", "staging", Scope=other, Mode="enforce")
    world.stage.delete("Scopes", "team", "staging")
    world.settle()
    world.step()
    with patch.object(Records, "view", autospec=True, side_effect=Records.view) as view:
        assert world.run(*args).exit_code == 0
    assert {call.args[1] for call in view.call_args_list} == {"", world.sub.lower()}


def test_a_drop_says_which_other_rows_lose_the_access(world):
    world.stage.put("Assignments", "data", "twin", **world.grant.cells)
    world.settle()
    assert "Also declared by: data/twin" in said(world.decide("drop", world.grant))


def test_a_drop_is_refused_before_the_question_to_whoever_cannot_write_assignments(world):
    runtime = world.stage.command_runtime(world.reviewer)
    with patch.object(runtime.store.edited, "check_writable", side_effect=StorageError("No.")):
        result = run(world.stage, "review", "--drop", "grant", answer="y", runtime=runtime)
    assert result.exit_code == 1 and "A drop writes Assignments" in said(result)
    assert "Drop 1 row" not in said(result) and not decisions(world)


def test_the_evidence_says_when_a_confirmation_has_not_counted(world):
    world.decide("keep", world.grant)
    world.grant.edit(Duration="200d")
    world.settle()
    assert evidence(world)[0]["outcome"].startswith("Not counted")
    world.keep(world.grant)
    assert evidence(world)[1]["outcome"] == "Confirmed."


def test_the_evidence_follows_a_dropped_grant_that_no_view_shows():
    world = ReviewsWorld(Mode="observe", Undeclared="ignore")
    world.grant = world.declare().exists()
    world.settle()
    world.decide("drop", world.grant)
    world.settle()
    world.grant.delete()
    world.settle()
    assert world.grant.live and evidence(world)[0]["outcome"].startswith("Not removed")
    world.grant.revoke()
    world.play(HOUR, 15 * MINUTE)
    assert evidence(world)[0]["outcome"].startswith("Not live")


def test_the_evidence_says_when_a_drop_was_undone_before_it_took_effect(world):
    world.decide("drop", world.grant)
    world.grant.edit()
    world.settle()
    assert evidence(world)[0]["outcome"].startswith("Not removed: a row declares it again")


def test_the_evidence_does_not_take_a_lagging_list_for_access_that_is_back(world):
    world.decide("drop", world.grant)
    world.step()
    assert not world.grant.live and world.grant.says[1] == "in-flight"
    outcome = evidence(world)[0]["outcome"]
    assert outcome.startswith("Removed at") and "live again" not in outcome


def test_the_evidence_says_that_a_confirmed_row_has_been_widened(world):
    world.grant.edit(Until="2027-12-01")
    world.settle()
    world.keep(world.grant)
    world.grant.edit(Until="")
    world.settle()
    assert "has been widened since" in evidence(world)[0]["outcome"]


def test_what_ended_unreviewed_has_its_date_in_the_evidence_and_is_not_suggested_back(world):
    world.go_to(47, 30 * DAY)
    assert "Removed at 2027-02-18" in evidence(world)[0]["outcome"]
    assert world.due()["grant"]["suggestion"] == "drop"


@pytest.mark.parametrize("failing", ["reviews", "audit", "edited"])
def test_no_access_is_dropped_without_its_evidence(world, failing):
    runtime = world.stage.command_runtime(world.reviewer)
    method = "write_if_unchanged" if failing == "edited" else "add"
    with patch.object(getattr(runtime.store, failing), method, side_effect=StorageError("No.")):
        result = run(world.stage, "review", "--drop", "grant", "-y", runtime=runtime)
    world.settle()
    assert result.exit_code == 1 and world.grant.live
    assert ("is recorded" in said(result)) == bool(decisions(world)) == (failing == "edited")
    assert all(line["outcome"].startswith("Not removed") for line in evidence(world))
    assert world.decide("drop", world.grant).exit_code == 0


def test_the_evidence_takes_the_filters_and_finds_rows_that_are_gone(world):
    world.tenant.add_resource_group(world.sub, "a-vdi")
    last = world.tenant.add_resource_group(world.sub, "b-vdi")
    person = world.tenant.add_user("Pat")
    pattern = f"{world.sub}/resourceGroups/*-vdi"
    pools = world.declare("pools", Scope=pattern, Role="Contributor", Principal=person)
    world.settle()
    role_id = world.tenant.find("eligible", last, "Contributor", person).role
    world.keep(world.grant, pools)
    pools.delete()
    world.go_to(32, 30 * DAY)

    def listed(*args):
        return [(line["row_key"], line["decision"]) for line in evidence(world, *args)]

    names = person, "Pat", world.tenant.directory[person].sign_in_name
    filters = [("--principal", name) for name in names]
    for each in (*filters, ("--role", "contributor"), ("--role", role_id), ("--scope", last)):
        assert listed(*each) == [("pools", "keep")], each
    assert listed("--role", "Reader") == [("grant", "keep"), ("grant", "overdue")]
    assert len(listed("--scope", world.sub)) == 3
    assert "could not be read" in world.run("report", "--reviews", "--scope", world.mg).stdout
    assert (
        "Only what matches role Reader"
        in world.run("report", "--reviews", "--role", "Reader").stdout
    )


def test_the_evidence_does_not_pass_off_what_nobody_reviews_as_reviewed(world):
    world.row("Scopes", "web", Scope=world.rg, ReviewEvery="off")
    world.declare("exempt", Scope=world.rg)
    world.stray()
    world.settle()
    whole = world.run("report", "--reviews")
    assert "<b>1 of 3</b> live grants" in whole.stdout and not whole.stderr
    for args in (["--partition", "taem"], ["--scope", world.rg]):
        assert "none can be overdue" in world.run("report", "--reviews", "--csv", *args).stderr


def test_the_page_keeps_the_spelling_of_a_type(world):
    world.keep(world.grant)
    assert "<bdi>eligible Reader" in world.run("report", "--reviews").stdout


def test_a_decision_is_in_history_with_its_reviewer(world):
    world.keep(world.grant)
    entries = json.loads(world.run("history", "--json", "--principal", world.user).stdout)
    [entry] = (each for each in entries if each["action"] == "keep")
    assert entry["actor"].startswith("rita@") and entry["justification"] == "Still on call"
    assert "keep eligible Reader for web-oncall" in said(world.run("history", "--row", "grant"))


def test_a_pass_dated_in_the_future_is_none_since_a_drop(world):
    world.decide("drop", world.grant, person=world.user)
    state = world.store.shards.get(world.sub)
    world.store.shards.put(replace(state, started=state.started + 365 * DAY))
    assert evidence(world)[0]["outcome"] == "Not removed yet: no pass has run since."


def test_a_drop_sets_absent_under_the_reviewers_name_and_the_evidence_follows_it(world):
    world.grant.edit(state="present")
    world.step()
    assert "Dropped 1 row" in said(world.decide("drop", world.grant, person=world.user))
    assert evidence(world)[0]["outcome"].startswith("Not removed yet")
    world.settle()
    assert not world.grant.live and not world.due()
    assert world.audit("row")[-1].actor.startswith("web-oncall@")
    world.grant.edit()
    world.settle()
    outcome = evidence(world)[0]["outcome"]
    assert outcome.startswith("Removed at 2027-01-04") and "It is live again" in outcome


def test_a_pattern_is_reviewed_once_for_all_its_matches(world):
    for name in ("a", "b", "c", "d"):
        world.tenant.add_resource_group(world.sub, f"{name}-vdi")
    row = world.declare("pools", Scope=f"{world.sub}/resourceGroups/*-vdi")
    world.go_to(20)
    assert "and at 1 more scope" in said(world.run("review"))
    world.keep(row)
    assert world.due_day(row) == 50


@pytest.mark.parametrize("whose", ["user", "group"])
def test_nobody_confirms_their_own_access(world, whose):
    principal = world.user if whose == "user" else world.tenant.add_group("All", [world.group])
    own = world.declare("own", Role="Contributor", Principal=principal)
    others = world.declare("app", Type="rbac", Principal=world.app)
    world.settle()
    result = world.decide("keep", others, own, person=world.user)
    assert result.exit_code == 1 and "nobody may confirm" in said(result)
    assert not decisions(world)


@pytest.mark.parametrize("decision", ["keep", "drop"])
def test_a_row_that_changes_while_the_question_is_open_is_not_decided_on(world, decision):
    def answer(*_, **__):
        world.grant.edit(Role="Contributor")
        return True

    with patch("click.confirm", answer):
        result = world.run("review", f"--{decision}", "grant", answer="y")
    assert result.exit_code == 1 and "Contributor" in said(result) and not decisions(world)
    assert "has changed since the last pass" in said(world.decide(decision, world.grant))


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["--keep", "grnat", "-y"], 1, "The nearest: team/grant"),
        (["--keep", "zzz", "-y"], 1, "has no row"),
        (["--keep", "twin", "-y"], 1, "could be other/twin, team/twin"),
        (["--keep", "grant", "anchor", "-y"], 1, "is not under review"),
        (["--keep", "grant"], 1, "add --yes"),
        (["--keep", "a/b/c/d"], 2, "names no row"),
        (["--keep"], 2, "Name the rows"),
        (["grant"], 2, "Add --keep or --drop"),
        (["--keep", "grant", "--drop", "twin"], 2, "not both"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_recorded(world, args, code, words):
    world.stage.put("Assignments", "other", "twin", **world.declare("twin").cells)
    result = world.run("review", *args)
    assert result.exit_code == code and words in said(result) and not decisions(world)


def test_without_the_table_nothing_is_dropped_and_init_is_named(world):
    world.storage.tables.drop("Reviews")
    assert "pim-reconciler init" in said(world.decide("drop", world.grant))
    world.settle()
    assert world.grant.live and "grant" in world.due()


def test_a_wrong_clock_records_nothing(world):
    runtime = world.stage.command_runtime(world.reviewer)
    runtime.clock = lambda: world.clock() + HOUR
    result = run(world.stage, "review", "--keep", "grant", "-y", runtime=runtime)
    assert "clock is 1 hour ahead" in said(result) and not decisions(world)


def test_the_evidence_keeps_to_its_days_and_lists_what_is_overdue(world):
    world.keep(world.grant, reason="first")
    world.skip(10 * DAY)
    world.keep(world.grant, reason="second")
    world.go_to(41)
    lines = evidence(world, "--since", "2027-01-05", "--until", "2027-01-14")
    assert [(e["decision"], e["reason"]) for e in lines] == [("keep", "second"), ("overdue", None)]
    assert "Last confirmed by rita" in lines[1]["outcome"]
    assert [e["reason"] for e in evidence(world, "--until", "2027-01-13")] == ["first", None]
    assert world.run("report", "--since", "7d").exit_code == 2


def test_a_reason_stays_text_in_the_page_and_the_csv(world):
    world.keep(world.grant, reason="=cmd()<script>alert(1)</script>")
    page = world.run("report", "--reviews").stdout
    assert "<script>" not in page and "&lt;script&gt;" in page
    text = world.run("report", "--reviews", "--csv").stdout.lstrip("\ufeff")
    [line] = csv.DictReader(io.StringIO(text))
    assert not line["reason"].startswith("=") and "cmd()" in line["reason"]


def test_the_evidence_says_when_a_decision_cannot_be_read(world):
    world.storage.tables.put("Reviews", Entity("2027-01-04", "x", {"Format": 1, "Data": "{"}))
    result = world.run("report", "--reviews")
    assert "1 decision cannot be read" in result.stdout and "is damaged" in result.stderr
