import pytest
from playwright.sync_api import expect

from tests.support.browser import fits_a_phone, wait_for_charts

TEAM, POOL, PLAN = "<i>Team</i>", "<b>Pool</b> & co", '<img src=x onerror="alert(1)">'


def test_a_plan_becomes_a_request_and_then_a_booking_on_the_calendar(visit, site):
    page = visit(user="requester")
    site.api.create("teams/", {"slug": "journey", "name": TEAM, "members": ["requester"]})
    site.api.create("pools/", {"slug": "journey", "name": POOL, "accelerator": "h100-sxm", "gpus": 32})
    page.get_by_role("link", name="New scenario").click()
    page.get_by_role("link", name="Pre-train").click()
    page.get_by_role("combobox", name="Model", exact=True).fill("llama-3.2-1b")
    page.get_by_label("Deadline").fill("")
    page.get_by_label("GPUs", exact=True).fill("32")
    page.get_by_label("Tokens").fill("1T")
    page.get_by_label("Name").fill(PLAN)
    page.get_by_role("button", name="Save and plan").click()

    page.get_by_role("link", name="Request GPUs").click()
    preview = page.get_by_label("What you ask for")
    expect(preview).to_contain_text("for the whole run")
    expect(page.get_by_label("For", exact=True)).to_be_hidden()
    page.get_by_label("Pool").select_option("journey")
    page.get_by_label("Start").fill("2040-03-01T00:00")
    expect(preview).to_contain_text("2040-03-01")
    expect(preview).to_contain_text("32 GPUs for")  # The plan fills this pool, which leaves no room for a spare.
    preview.get_by_role("button", name="Use").click()
    expect(page.get_by_label("Contingency")).not_to_be_empty()
    assert fits_a_phone(page)
    page.get_by_role("button", name="Submit for review").click()
    expect(page.get_by_label("The check")).to_contain_text("Matches its plan")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)

    page = visit("/requests/queue/", user="capacity-reviewer", role="reviewer")
    page.get_by_role("link", name=PLAN).click()
    page.get_by_text("Grant less, or later").click()
    page.get_by_label("GPUs", exact=True).fill("8")
    page.get_by_label("GPUs", exact=True).press("Enter")
    expect(page.get_by_label("The check")).to_contain_text("This is for 8 GPUs")
    expect(page.get_by_label("End (UTC)")).not_to_be_empty()
    page.get_by_label("GPUs", exact=True).fill("32")
    expect(page.get_by_label("End (UTC)")).to_be_empty()
    page.get_by_label("Start").fill("2040-03-05T00:00")
    expect(page.get_by_text("Approving books 32 GPUs from 2040-03-05")).to_be_visible()
    expect(wait_for_charts(page)).to_contain_text("This request")
    assert fits_a_phone(page)
    page.get_by_role("button", name="Approve", exact=True).click()

    page.get_by_role("link", name="See it on the calendar").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(POOL)
    expect(page.get_by_role("row").filter(has_text=PLAN)).to_contain_text("2040-03-05")
    expect(wait_for_charts(page)).to_contain_text(TEAM)
    expect(page.locator("main :is(b, i, img)")).to_have_count(0)
    assert fits_a_phone(page)


@pytest.mark.long
def test_an_upload_is_tried_before_it_is_imported_and_so_is_the_next(visit, site):
    site.api.create("pools/", {"slug": "uploads", "name": "Uploads", "accelerator": "t4", "gpus": 8})
    page = visit("/capacity/")
    card = page.locator(".pool", has_text="Uploads")
    card.scroll_into_view_if_needed()
    expect(card.locator(".plot > svg")).to_contain_text("Pool size")
    card.get_by_role("link", name="Uploads").click()
    page.get_by_role("link", name="Upload usage").click()
    for gpus in (1, 2):
        table = f"team,start,end,gpus\nops,2020-01-01,2020-01-02,{gpus}\n".encode()
        page.get_by_label("File").set_input_files({"name": f"{gpus}.csv", "mimeType": "text/csv", "buffer": table})
        expect(page.get_by_text("Nothing is saved yet.")).to_be_visible()
        expect(page.get_by_role("row", name="unassigned")).to_contain_text(str(24 * gpus))
        page.get_by_role("button", name="Import").click()
        expect(page.get_by_text("Imported.", exact=True)).to_be_visible()


@pytest.mark.long
def test_the_demo_fleet_is_marked_and_its_pages_draw_on_a_phone(visit):
    page = visit("/capacity/")
    expect(page.get_by_text("ridgeline demo remove")).to_be_visible()
    for link in ("Demo H100", "Utilization and budgets"):
        assert fits_a_phone(page)
        page.get_by_role("link", name=link, exact=True).click()
        expect(wait_for_charts(page)).to_have_count(1)
        assert fits_a_phone(page)
        page.go_back()


@pytest.mark.long
def test_a_reviewer_leaves_a_request_out_of_the_allocation_and_approves_the_rest(visit, site):
    site.api.create("teams/", {"slug": "crowd", "name": TEAM})
    site.api.create("pools/", {"slug": "crowd", "name": POOL, "accelerator": "h100-sxm", "gpus": 32})
    asked = {"team": "crowd", "pool": "crowd", "gpus": 32, "start": "2040-03-01", "end": "2040-03-11", "submit": True}
    first, second = (site.api.create("requests/", asked | {"purpose": PLAN})["id"] for _ in range(2))
    page = visit(
        "/capacity/procurement/?pool=crowd&start=2040-03-01&end=2040-03-11&reserved_usd=2",
        user="allocator",
        role="reviewer",
    )
    expect(page.locator(".answer")).to_contain_text("Reserve 32 GPUs")
    expect(wait_for_charts(page)).to_contain_text("Cheapest")

    page.get_by_role("link", name="allocate the queue").click()
    expect(wait_for_charts(page)).to_contain_text("Proposed")
    page.get_by_label("Reason").fill("Typed first")
    tick = page.get_by_label(f"Leave out request {first}")
    tick.press("Space")
    approve = page.get_by_role("button", name="Approve 1 request", exact=True)
    expect(approve).to_be_enabled()
    expect(tick).to_be_focused()
    expect(wait_for_charts(page)).to_contain_text("Proposed")
    assert fits_a_phone(page)
    approve.click()
    expect(page.get_by_role("status")).to_contain_text("1 request is approved")
    granted = site.api.send("GET", f"requests/{second}/").json()
    assert (granted["booking"]["start"], granted["events"][-1]["reason"]) == ("2040-03-01T00:00:00Z", "Typed first")
