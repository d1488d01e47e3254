"""The console in a real browser. Any error in the browser's own console fails the test."""

import os
import re
from datetime import UTC, datetime

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import watchkeep
from tests.support import browser, server
from tests.support.console import compose_file, populate


@pytest.fixture(scope="module")
def chromium():
    if not browser.CHROMIUM:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    expect.set_options(timeout=30_000)
    with browser.chromium() as launched:
        yield launched


@pytest.fixture
def page(chromium):
    errors = []
    with chromium.new_context(viewport=browser.WIDE) as context:
        opened = context.new_page()
        opened.on(
            "console", lambda message: message.type == "error" and errors.append(f"{message.text} {message.location}")
        )
        opened.on("pageerror", errors.append)
        yield opened
    # The browser also logs the status of a form that was refused.
    assert [error for error in errors if not re.search("status of 40[01]", str(error))] == []


@pytest.fixture
def site(new_target, page):
    with server.site(new_target("sqlite")) as serving:
        page.goto(serving.url + "/")
        assert_accessible(page)
        page.get_by_label("Token").fill(serving.token("ada"))
        press(page, "Sign in")
        expect(page.get_by_role("heading", level=1)).to_have_text("Nothing is remembered yet")
        yield serving
        # Before the site goes, or a late request for the icon would find nothing.
        page.close()


@pytest.fixture
def world(site):
    return populate(site.admin, datetime.now(UTC))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go(page, section):
    page.get_by_role("navigation", name="Console").get_by_role("link", name=section).click()


def assert_accessible(page):
    page.wait_for_load_state()
    violations = Axe().run(page).response["violations"]
    serious = [one for one in violations if one["impact"] in ("serious", "critical")]
    assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


def test_from_a_notice_to_its_diagnosis_to_a_closed_incident(page, site, world):
    go(page, "Notices")
    page.locator(".notice h2 a").click()
    answer = page.get_by_role("region", name="Diagnosis")
    expect(answer).to_contain_text("Create the index")
    expect(answer).to_be_in_viewport(ratio=1)
    press(page, "Open an incident")
    expect(page.get_by_role("status")).to_contain_text("Opened the incident")
    expect(answer).to_contain_text("Missing index on db:orders")
    page.get_by_text("Close the incident…").click()
    form = page.locator(".fold[open]")
    form.get_by_label("Where the cause lay").fill("db:orders")
    form.get_by_label("Fault").fill("missing_index")
    form.get_by_label("What fixed it").fill("Create the index")
    assert_accessible(page)
    press(page, "Close the incident")
    expect(page.get_by_role("status")).to_contain_text("Closed the incident as succeeded")
    closed = site.admin.episodes.get(page.url.rpartition("/")[2]).episode
    assert (closed.outcome, closed.cause.fault, closed.fix) == ("succeeded", "missing_index", "Create the index")


def test_finding_a_wrong_memory_editing_it_and_seeing_who_was_told(page, site, world):
    go(page, "Memory")
    page.get_by_role("searchbox").fill("how many connections")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Best matches")).to_be_visible()
    page.get_by_role("link", name="The pool holds 20 connections").click()
    page.get_by_text("Edit…").click()
    page.get_by_role("textbox", name="Text").fill("The pool holds 50 connections")
    press(page, "Save")
    expect(page.locator(".stored")).to_have_text("The pool holds 50 connections")
    expect(page.locator("#told")).to_contain_text("triage-bot")
    expect(page.locator("#told")).to_contain_text("The pool holds 20 connections")
    assert_accessible(page)
    assert site.admin.note(site.admin.note(world.note).replaced_by).author == "ada"


def test_opening_a_mission_and_verifying_its_receipt(page, site, world):
    go(page, "Ledger")
    page.get_by_role("link", name="Size the pool").click()
    press(page, "Verify receipt")
    expect(page.get_by_role("status")).to_contain_text("The receipt verifies")
    assert_accessible(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download receipt").click()
    checked = watchkeep.check_receipt(download.value.path().read_text(), site.admin.ledger.keys()[0].key)
    assert checked.record.id == world.bundle


def test_working_the_review_queue_from_the_keyboard(page, site):
    bot = site.admin.acting_as("bot", role="agent")
    for text in ("The disk is full", "Backups run on Sundays", "Nobody reads that report"):
        bot.remember(text)
    first, second, third = (item.id for item in site.admin.review())
    page.goto(f"{site.url}/review")
    page.once("dialog", lambda question: question.dismiss())
    for key in "jjx":
        page.keyboard.press(key)
    page.once("dialog", lambda question: question.accept())
    assert len(site.admin.review()) == 3
    page.keyboard.press("x")
    expect(page.locator(".item")).to_have_count(2)
    expect(page.locator(".item").last).to_be_focused()
    page.keyboard.press("c")
    expect(page.locator(".item")).to_have_count(1)
    statuses = [site.admin.why(record).record.status for record in (first, second, third)]
    assert statuses == ["observed", "retracted", "confirmed"]


def test_a_refusal_far_down_the_queue_is_on_the_screen(page, site):
    for number in range(8):
        site.admin.episodes.open(f"Late load {number}", about="source:orders")
    page.set_viewport_size(browser.NARROW)
    page.goto(f"{site.url}/review")
    last = page.locator(".item").last
    last.get_by_text("Explain…").click()
    last.get_by_label("Where the cause lay").fill("Source:Orders")
    last.get_by_role("button", name="Save the cause").click()
    expect(last.get_by_role("alert")).to_be_in_viewport(ratio=1)
    assert_accessible(page)
    last.get_by_label("Where the cause lay").fill("source:orders")
    last.get_by_role("button", name="Save the cause").click()
    expect(page.locator(".item")).to_have_count(7)


def test_typing_outlives_a_revoked_token(page, site):
    go(page, "Memory")
    page.get_by_text("Add a note…").click()
    page.get_by_role("textbox", name="Note").first.fill("Two lines\nof thought")
    site.admin.token.revoke("ada")
    press(page, "Remember")
    expect(page.get_by_role("alert")).to_contain_text("revoked")
    page.get_by_label("Token").fill(site.token("ada"))
    press(page, "Sign in")
    press(page, "Remember")
    expect(page.get_by_role("status")).to_have_text("Remembered.")
    assert [note.text for note in site.admin.notes()] == ["Two lines\nof thought"]


def test_a_folder_is_uploaded_and_a_long_error_leaves_room_on_a_phone(page, site, tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops" / "compose.yaml").write_bytes(compose_file("web").read())
    page.set_viewport_size(browser.NARROW)
    page.get_by_role("link", name="Upload files").click()
    page.get_by_label("Or a folder").set_input_files(tmp_path / "ops")
    press(page, "See the dry run")
    press(page, "Apply this import")
    expect(page.get_by_role("status")).to_have_text("Imported")
    site.admin.watch.check("service:web", "run", "error", kind="run", message="Database Error in model orders\n" * 30)
    go(page, "Notices")
    press(page, "Check now")
    page.locator(".notice h2 a").click()
    expect(page.get_by_role("button", name="Acknowledge")).to_be_in_viewport(ratio=1)
    expect(page.get_by_role("link", name="Settings")).to_be_in_viewport(ratio=1)


def test_the_graph_traces_a_path_and_leads_on(page, site, world):
    page.goto(f"{site.url}/entities/db:orders")
    checkout = page.locator(".node", has_text="checkout")
    checkout.hover()
    expect(page.locator(".node.aside")).to_contain_text("storage")
    checkout.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("checkout")


@pytest.mark.parametrize(("scheme", "size"), [("light", browser.WIDE), ("dark", browser.NARROW)])
def test_every_page_is_accessible_and_fits_the_screen(page, site, world, scheme, size):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size(size)
    for path in world.pages:
        page.goto(site.url + path)
        page.evaluate("document.querySelectorAll('main details').forEach(details => details.open = true)")
        assert_accessible(page)


def test_the_ui_command_prints_a_url_that_is_signed_in(page, tmp_path):
    with browser.ui(tmp_path / "new.db", "--embedder", "none", "--author", "ada") as url:
        page.goto(url)
        page.get_by_role("link", name="Add a note").click()
        page.get_by_text("Add a note…").click()
        page.get_by_role("textbox", name="Note").first.fill("The spare key is with reception")
        press(page, "Remember")
        expect(page.get_by_role("status")).to_have_text("Remembered.")
        page.locator("summary", has_text="ada").click()
        page.get_by_label("Theme").select_option("dark")
        page.reload()
        expect(page.locator("html")).to_have_css("color-scheme", "dark")
    with watchkeep.open(tmp_path / "new.db", embedder=None) as memory:
        assert [(note.author, note.source) for note in memory.notes()] == [("ada", "human")]
