"""A day's work of the sandbox's four people, in Chromium, with the service on Azurite."""

from datetime import UTC, datetime, timedelta

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from reconciler.core.ids import RowId
from reconciler.demo.playground import Playground, playground
from reconciler.operations.doctor.console import check_table_writers
from tests.support.browser import Browser


class Desk(Browser):
    """Goes only by what the pages say: the text of links, labels and buttons."""

    def __init__(self, driver, running: Playground):
        super().__init__(driver, None, running.tour.url)
        self.running, self.example = running, running.example

    def sign_in(self, title):
        self.open("/.auth/logout")
        self.choose(title)

    def named(self, text, beside="", tags="a button"):
        """The control with that text, in the list item or table row that mentions `beside`."""
        item = f"//main//*[self::li or self::tr][contains(., '{beside}')]" if beside else ""
        kinds = " or ".join(f"self::{tag}" for tag in tags.split())
        path = f"{item}//*[{kinds}][starts-with(normalize-space(), '{text}')]"
        found = self.driver.find_elements(By.XPATH, path)
        assert found, f"No {text!r} beside {beside!r} in: {self.text}"
        return found[0]

    def choose(self, text, beside=""):
        with self.new_page():
            self.named(text, beside).send_keys(Keys.ENTER)

    def tick(self, label, beside=""):
        self.named(label, beside, "label").find_element(By.TAG_NAME, "input").send_keys(" ")

    def fill(self, label, text):
        field = self.find("#" + self.named(label, tags="label").get_attribute("for"))
        field.clear()
        field.send_keys(text)

    def pick(self, label, start, name):
        """Type the start of a name, and take the first suggestion by keyboard."""
        self.fill(label, start)
        first = "return document.querySelector('[role=option] bdi')?.textContent"
        WebDriverWait(self.driver, 60, 0.05).until(lambda d: d.execute_script(first) == name)
        self.press(Keys.DOWN, Keys.ENTER)

    def live(self, type_, scope, role, principal):
        return self.example.tenant.find(type_, scope, role, self.example.people[principal])

    def until(self, condition):
        """Let the service run until this holds."""

        def after_a_step(_):
            self.running.keep_up(with_service=True)
            return condition()

        return WebDriverWait(self.driver, 120, 2).until(after_a_step)


@pytest.fixture(scope="module")
def desk(driver, azurite):
    # The sandbox starts an Azurite of its own. The fixture skips the tests where it cannot.
    with playground(False, print, with_console=True) as running:
        running.keep_up(with_service=True)
        yield Desk(driver, running)


def test_doctor_passes_the_sandboxs_console(desk):
    runtime = desk.running.stage.command_runtime()
    assert [each.state for each in check_table_writers(runtime)] == ["ok"]


def test_the_sandboxs_history_has_each_rows_edits_in_one_order(desk):
    entries = desk.running.stage.store.audit.between()
    edits = [(each.rows, each.at) for each in entries if each.kind == "row"]
    assert len(set(edits)) == len(edits) > 0


def test_an_engineer_mends_a_row_revokes_a_stray_grant_and_gives_access(desk):
    development, production = desk.example.development, desk.example.production
    desk.sign_in("Platform engineer")
    desk.choose("Edit", beside="Raeder")
    desk.pick("Role", "monitoring re", "Monitoring Reader")
    desk.choose("Continue")
    assert "Create eligible Monitoring Reader for search-engineers at Development" in desk.text
    desk.choose("Save")

    stray = ("rbac", development, "Contributor", "intern@example.com")
    assert desk.live(*stray)
    desk.choose("Attention")
    desk.choose("Revoke", beside="intern")
    desk.fill("Why", "Given by hand")
    desk.choose("Continue")
    assert "Remove plain assignment of Contributor for intern at Development" in desk.text
    desk.choose("Revoke")

    desk.choose("Access")
    desk.choose("Add access")
    desk.pick("Who", "support-dev", "support-developer")
    desk.pick("Where", "Production/sup", "Production/support")
    desk.pick("Role", "monitoring re", "Monitoring Reader")
    desk.tick("30 days")
    desk.fill("Why", "Looks into slow tickets")
    desk.choose("Continue")
    desk.choose("Give access")

    support = f"{production}/resourceGroups/support"
    given = desk.until(
        lambda: desk.live("eligible", support, "Monitoring Reader", "support-developer@example.com")
    )
    assert timedelta(days=29) < given.end - datetime.now(UTC) <= timedelta(days=31)
    assert desk.live("eligible", development, "Monitoring Reader", "group:search-engineers")
    desk.until(lambda: not desk.live(*stray))


def test_a_lead_keeps_and_drops_their_teams_access_on_one_page(desk):
    web = f"{desk.example.development}/resourceGroups/web"
    dropped = ("active", web, "Cost Management Reader", "web-lead@example.com")
    vault = desk.example.existing_grants[RowId("Assignments", "web", "secrets")].scope
    unused = ("eligible", vault, "Key Vault Secrets Officer", "group:web-oncall")
    assert desk.live(*dropped)
    assert desk.live(*unused)
    desk.sign_in("Web team lead")
    desk.choose("Reviews")
    assert "payments" not in desk.text
    assert "Suggested: drop, as it was not used in" in desk.find(".review li").text
    desk.tick("Drop", beside="Cost Management Reader")
    assert "5 to keep, 2 to drop, 0 for later" in desk.text
    desk.choose("Record the decisions")
    assert "Recorded: 5 kept, 2 dropped." in desk.text

    desk.until(lambda: not desk.live(*dropped) and not desk.live(*unused))
    assert desk.live("active", web, "Contributor", "group:web-engineers")
    desk.choose("Reviews")
    assert "Nothing is due for review" in desk.text


def test_an_approver_sees_who_asks_and_why_and_approves(desk):
    owner = ("eligible", desk.example.production, "Owner", "group:incident")
    assert not desk.live(*owner)
    desk.sign_in("Security approver")
    desk.choose("Approvals")
    desk.choose("Decide", beside="Owner")
    for fact in ("engineer@example.com", "Leads the response to outages", "Access ends"):
        assert fact in desk.text
    desk.fill("Your reason", "Agreed at the review")
    desk.choose("Approve")
    desk.until(lambda: desk.live(*owner))

    desk.choose("In force")
    desk.choose("Open", beside="Owner")
    assert "Agreed at the review" in desk.text


def test_an_auditor_finds_who_can_reach_a_scope_and_who_changed_what(desk):
    desk.sign_in("Auditor")
    desk.choose("Access")
    desk.choose("Production", beside="Network Contributor")
    tenant = desk.example.tenant
    there = [each for each in tenant.grants() if each.scope == desk.example.production]
    holders = {tenant.directory[each.principal].name for each in there}
    assert "network" in holders
    page = desk.text
    assert [name for name in holders if name not in page] == []
    desk.choose("History")
    desk.fill("Whose access", "group:incident")
    desk.choose("Show")
    assert "Added the row Owner for group:incident at Production By engineer@" in desk.text
    assert "Undo" not in desk.text
    desk.choose("Tables")
    assert "Rules for Example" in desk.text
    assert not desk.driver.find_elements(By.CSS_SELECTOR, "main :is(form, .button)")
    desk.open("/rows/new")
    assert "You may not do that" in desk.text
