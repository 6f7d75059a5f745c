"""What every form and page does in the browser, and across the server's processes."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.forms import filled
from tests.support.specs import TRAINING

pytestmark = pytest.mark.long
ASK = {"team": "forms", "pool": "forms", "gpus": 8, "start": "2041-03-01", "end": "2041-03-11"}


@pytest.fixture(scope="module", autouse=True)
def _fleet(site):
    site.api.create("teams/", {"slug": "forms", "name": "Forms"})
    site.api.create("pools/", {"slug": "forms", "name": "Forms", "accelerator": "h100-sxm", "gpus": 16})


@pytest.fixture(scope="module")
def scenario(site):
    made = site.api.create("scenarios/", {"name": "For forms", "spec": TRAINING | {"gpus": 16}})
    site.api.finished_plan(made)
    return made


def filed_for(site, purpose):
    return [
        each for each in site.api.send("GET", "requests/?pool=forms").json()["results"] if each["purpose"] == purpose
    ]


def request_form(visit, purpose, **options):
    return visit(f"/requests/new/?team=forms&pool=forms&gpus=8&end=2041-03-11T00:00&purpose={purpose}", **options)


def test_identical_posts_at_once_file_one_request_and_land_on_it(site):
    cookies, url = {each["name"]: each["value"] for each in site.cookies("admin", "admin")}, f"{site.url}/requests/new/"
    form = filled(requests.get(url, cookies=cookies, timeout=60)) | ASK | {"purpose": "At once", "save": "submit"}

    def send(_):
        return requests.post(url, form, cookies=cookies, allow_redirects=False, timeout=60).headers["Location"]

    with ThreadPoolExecutor(3) as threads:
        landed = set(threads.map(send, range(3)))
    assert landed == {f"/requests/{each['id']}/" for each in filed_for(site, "At once")}
    assert len(landed) == 1


def test_a_double_click_sends_one_post_and_the_form_works_after_going_back(visit, site):
    page, saves = request_form(visit, "Twice"), []
    page.on("request", lambda sent: sent.method == "POST" and sent.is_navigation_request() and saves.append(sent))
    page.get_by_role("button", name="Submit for review").dblclick(delay=30)
    expect(page.get_by_role("status")).to_contain_text("is with the reviewers")
    assert (len(saves), len(filed_for(site, "Twice"))) == (1, 1)
    page.go_back()
    page.get_by_label("Purpose").fill("After going back")
    page.get_by_role("button", name="Submit for review").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("After going back")


def test_what_was_typed_outlives_the_session(visit, site):
    page = request_form(visit, "", user="signed-out", role="admin")
    page.context.clear_cookies()
    page.get_by_label("Purpose").fill("Typed with no session")
    expect(page.get_by_role("alert").get_by_role("link", name="Sign in in another tab")).to_be_visible()
    visit.faults.pop()  # htmx logs the refusal too.
    visit.expect_refusal(403)
    page.get_by_role("button", name="Submit for review").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("You are signed out")
    visit.expect_refusal(403)
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in in another tab").click()
    link = site.installation.run("user", "link", "signed-out", check=True).stdout
    opened.value.goto(re.search(r"/sign-in/\S+", link)[0])
    page.get_by_role("button", name="Send it").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Typed with no session")


def test_adjusting_an_option_keeps_the_purpose_and_a_phone_keeps_the_answer_in_view(visit, scenario):
    page = visit(f"/capacity/options/?scenario={scenario['id']}", viewport=PHONE)
    page.get_by_label("Purpose").fill("Typed before adjusting")
    page.get_by_role("button", name="Adjust").first.click()
    expect(page.get_by_label("Purpose")).to_have_value("Typed before adjusting")
    page.get_by_label("Purpose").focus()
    expect(page.locator("#preview .answer")).to_be_in_viewport()


def test_halving_the_gpus_refills_the_end_and_the_list_judges_the_grant(visit, site, scenario):
    body = ASK | {"plan": scenario["plan"]["id"], "gpus": 16, "start": "2042-01-01", "end": None, "submit": True}
    asked = site.api.create("requests/", body | {"purpose": "Halved"})
    page = visit(f"/requests/{asked['id']}/")
    page.get_by_text("Grant less, or later").click()
    page.get_by_label("GPUs", exact=True).fill("8")
    expect(page.get_by_label("End (UTC)")).not_to_be_empty()
    assert page.get_by_label("End (UTC)").input_value() > asked["end"]
    expect(page.get_by_label("The check")).to_contain_text("Matches its plan")
    page.get_by_label("End (UTC)").fill(asked["end"][:16])
    expect(page.get_by_label("The check")).to_contain_text("Granted too little")
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.get_by_role("status")).to_contain_text("is approved")
    page.goto("/requests/?pool=forms")
    expect(page.get_by_role("row", name="Halved")).to_contain_text("Granted too little")


def test_a_sample_is_downloaded_and_imported_once_by_a_double_click(visit):
    page = visit("/capacity/import/bookings/")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download a sample file").click()
    page.get_by_label("File").set_input_files(download.value.path())
    page.get_by_role("button", name="Import", exact=True).dblclick(delay=30)
    expect(page.get_by_text("Imported.", exact=True)).to_be_visible()
    page.get_by_role("link", name=re.compile(r"import \d")).click()
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("was undone")


def test_a_command_is_copied_with_no_clipboard_api_as_over_plain_http(visit):
    page = visit("/capacity/import/usage/", permissions=["clipboard-read"])
    page.evaluate("window.clipboard = navigator.clipboard; delete Navigator.prototype.clipboard")
    page.get_by_role("button", name="Copy").press("Enter")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("clipboard.readText()").strip() == page.locator("#command").text_content()
