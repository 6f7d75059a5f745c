import pytest

from hardware_catalog.models import Cluster
from tests.support.capacity import booked
from tests.support.capacity_pages import text
from tests.support.forms import chosen, confirm, filled, send, signed_in
from tests.support.measured import CLUSTER


def previewed(site, path):
    """The page's own sample, sent back to it under the name that it is downloaded with."""
    page = site.get(path)
    assert 'href="?sample"' in page.text
    sample = site.get(f"{path}?sample")
    return send(site, page, file=chosen(sample["Content-Disposition"].split('"')[1], sample.content))


@pytest.mark.parametrize("subject", ["usage", "bookings"])
def test_a_ledgers_sample_imports_with_no_warning(admin, team, pool, clock, subject):
    clock("2030-02-28")
    booked(admin, gpus=64)  # From tomorrow, so the sample's booking must wait for room.
    site, path = signed_in(admin), f"/capacity/import/{subject}/"
    preview = previewed(site, path)
    assert preview.context["outcome"]["warnings"] == []
    assert "Imported." in text(site.post(path, filled(preview) | {"import": "yes"}, follow=True))


@pytest.mark.parametrize(
    "path", ["/import/catalog/", "/import/model/", f"/calibration/{CLUSTER}/runs/", "/calibration/aws-g5/runs/"]
)
def test_a_catalogs_or_a_clusters_sample_imports_with_no_warning(admin, path):
    site = signed_in(admin)
    preview = previewed(site, path)
    assert preview.context["report"].get("warnings", []) == []
    assert confirm(site, preview).status_code == 302
    if "catalog" in path:
        assert Cluster.objects.get(key="sample-cluster").price.usd_per_gpu_hour == 2.5


@pytest.mark.parametrize(
    ("subject", "columns"), [("usage", "team, start, end and gpus"), ("bookings", "team, pool, gpus, start, end")]
)
def test_a_wrong_header_is_told_the_columns_of_the_sample(admin, team, pool, subject, columns):
    site = signed_in(admin)
    refused = send(site, site.get(f"/capacity/import/{subject}/"), file=chosen("x.csv", "who,when\nus,today\n"))
    assert refused.status_code == 400
    assert columns in str(refused.context["failure"])
