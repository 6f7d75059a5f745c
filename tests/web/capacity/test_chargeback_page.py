import io
import re
from datetime import datetime
from html import unescape

import pytest
from openpyxl import load_workbook

from tests.support.capacity import POOL, booked, upload
from tests.support.capacity_pages import signed_in, text
from web.capacity import chargeback

URL = "/capacity/chargeback/"
FORMULA = '=HYPERLINK("x")<b>'
USAGE = """team,start,end,gpus
pretraining,2030-03-30,2030-03-31,4
pretraining,2030-04-01,2030-04-02,10
nobody,2030-04-01T00:00,2030-04-01T00:30,1
"""


@pytest.fixture
def site(pool, team, admin, viewer, clock):
    """Pretraining holds 7 H100s at $2 from 30 March to 3 April, and evals 3 T4s at $0.333 on 10 April."""
    clock("2030-05-10")
    admin.patch("teams/pretraining/", {"cost_centre": "0410"})
    admin.create("teams/", {"slug": "evals", "name": FORMULA, "cost_centre": "=1+1"})
    admin.create("pools/", POOL | {"slug": "small", "name": "Small", "accelerator": "t4", "usd_per_gpu_hour": 0.333})
    booked(admin, gpus=7, start="2030-03-30", end="2030-04-03")
    booked(admin, team="evals", pool="small", gpus=3, start="2030-04-10", end="2030-04-11")
    upload(admin, USAGE)
    return signed_in(viewer)


def test_the_last_three_months_add_up_by_team_and_by_month(site):
    page = site.get(URL)
    # Each month has 7 × 48 hours at $2. In April 3 more GPUs ran for 24 hours, and nobody's ran for half of one.
    for row in (
        "Mar 2030 Apr 2030 May 2030 Total (unassigned) – – $1.00 – $1.00",
        f"{FORMULA} =1+1 – $23.98 – $23.98",
        "Pretraining 0410 $672.00 $816.00 – $1,488.00 Total $672.00 $840.98 – $1,512.98",
        "336.00 – 96.00 240.00 – $672.00 $480.00 – $672.00",
        "April 2030 $695.98 – $145.00 $840.98",
        "336.00 72.00 240.00 – 168.00 $672.00 – $144.00 $816.00",
        "672.00 72.50 336.50 240.00 168.00 $1,344.00 $480.00 $145.00 $1,489.00",
        "Total $1,367.98 $480.00 $145.00 $1,512.98",
    ):
        assert row in text(page)
    links = {unescape(link) for link in re.findall(r'href="(\?.*?)"', page.text)}
    # One for each month and team, and the download.
    assert [site.get(URL + link).status_code for link in links] == [200] * (3 + 3 + 1)


def test_a_team_opens_into_its_pools_and_later_pages_keep_the_totals(site, monkeypatch):
    shown = text(site.get(f"{URL}?team=evals&start=2030-04&end=2030-04"))
    assert "72 – – – 72 $23.98 – – $23.98" in shown.partition("April 2030 $23.98 – – $23.98 Small")[2]
    assert "Charged $1.00" in text(site.get(f"{URL}?team=(unassigned)"))
    assert "Nothing to charge" in text(site.get(f"{URL}?team=evals&pool=atlas"))
    monkeypatch.setattr(chargeback, "PAGE_SIZE", 3)
    assert "April 2030 $695.98 – $145.00 $840.98 Pretraining" in text(site.get(f"{URL}?page=2"))


def test_each_caveat_shows_only_where_it_applies(site, admin):
    def caveats(query):
        return [caveat.title for caveat in site.get(f"{URL}?{query}").context["statement"].caveats()]

    assert caveats("start=2030-03&end=2030-03") == []
    assert caveats("") == [
        "May 2030 is not over.",
        "No import of usage covers some past booked hours in Atlas, Small.",
        "$1.00 of use was under accounts that belong to no team.",
    ]
    admin.create("accelerators/", admin.read("accelerators/t4/") | {"key": "own"})
    admin.create("pools/", {"slug": "own", "name": "Own", "accelerator": "own", "gpus": 8})
    booked(admin, pool="own", gpus=8, start="2030-06-01", end="2030-06-02")
    assert caveats("start=2030-06") == ["This period has not begun.", "There is no price for Own."]
    assert "192 – – – 192 No price" in text(site.get(f"{URL}?start=2030-06"))
    assert site.get(f"{URL}?start=2030-06&format=xlsx").status_code == 200


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("start=soon", "start"),
        ("start=0001-01", "start"),
        ("start=2030-04&end=2030-03", "end"),
        ("start=2020-01", "end"),
        ("team=evalz&format=xlsx", "team"),
    ],
)
def test_a_filter_that_makes_no_sense_is_marked_and_shows_no_figures(pool, viewer, clock, query, field):
    clock("2030-05-10")
    page = signed_in(viewer).get(f"{URL}?{query}")
    assert (page.status_code, list(page.context["form"].errors)) == (400, [field])
    assert "statement" not in page.context


def test_the_workbook_has_the_pages_figures_as_numbers_and_names_as_text(site):
    response = site.get(f"{URL}?start=2030-03&end=2030-04&format=xlsx")
    assert "chargeback-2030-03-to-2030-04.xlsx" in response["Content-Disposition"]
    book = load_workbook(io.BytesIO(response.content))
    summary, centres, detail, _ = (list(sheet.values) for sheet in book)
    assert summary[0][0] == "GPU chargeback by team, March 2030 to April 2030"
    assert summary[4:9] == [
        ("Team", "Team id", "Cost centre", "Mar 2030", "Apr 2030", "Total"),
        ("(unassigned)", "(unassigned)", None, 0, 1, 1),
        (FORMULA, "evals", "=1+1", 0, 23.98, 23.98),
        ("Pretraining", "pretraining", "0410", 672, 816, 1488),
        ("Total", None, None, 672, 840.98, 1512.98),
    ]
    assert "No import of usage covers" in summary[10][0]
    assert [(row[0], row[-1]) for row in centres[5:9]] == [
        ("(none)", 1),
        ("0410", 1488),
        ("=1+1", 23.98),
        ("Total", 1512.98),
    ]
    assert (detail[5][0], *detail[5][6:]) == (
        datetime.fromisoformat("2030-03-01"),
        336,
        0,
        96,
        240,
        0,
        672,
        480,
        0,
        672,
    )
    assert detail[-1][-4:] == (1367.98, 480, 145, 1512.98)
    assert not [cell for sheet in book for row in sheet for cell in row if cell.data_type == "f"]
    assert (book["Summary"].freeze_panes, book["Summary"]["F9"].number_format) == ("B6", '"$"#,##0.00')
    assert site.get(f"{URL}?start=2029-01&end=2029-01&format=xlsx").status_code == 200
