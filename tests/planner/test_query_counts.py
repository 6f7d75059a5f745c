"""No page, report or export makes more queries as the company grows. `benchmarks/scale.py` gives the times."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.support.fleet import NOT_READABLE, Size, addresses, admins_client, fill
from tests.support.locks import rolled_back

FEW = Size(scenarios=5, requests=9, pools=2, teams=2, usage_rows=20, sweep_points=2, exports_a_pool=1)
MORE = Size(scenarios=9, requests=100, pools=3, teams=5, usage_rows=90, sweep_points=5, exports_a_pool=1)


def query_counts(size):
    counts = {}
    with rolled_back():
        fill(size)
        client = admins_client()
        for name, address in addresses().items():
            # What lists no stored rows is slow to draw, and a download makes the same queries in any format.
            if any(part in name for part in ("/explore/", "/catalog/", "format=")):
                continue
            with CaptureQueriesContext(connection) as queries:
                status = client.get(address).status_code
            assert status < 400 or status in NOT_READABLE, name
            counts[name] = len(queries)
    return counts


def test_no_page_or_report_makes_more_queries_for_more_rows(db):
    few, more = query_counts(FEW), query_counts(MORE)
    assert few["/capacity/"] > 0
    assert {name: (few[name], count) for name, count in more.items() if count > few[name]} == {}
