import pytest

from hardware_catalog.models import Accelerator, Cluster, Price
from tests.support.pages import broken_links, charts_in, rows_in


@pytest.fixture
def site(client, viewer):
    client.force_login(viewer.user)
    return client


def test_the_matmul_page_shows_the_step_that_one_more_row_costs(site):
    """NVIDIA's example: 108 multiprocessors take 1,536 × 2,304 in exactly one wave of 128 × 256 tiles."""
    page = site.get("/explore/?hardware=a100-sxm-80gb&m=1536&n=2304&k=4096&tile=128×256")
    stairs = {row["size"]: row for row in rows_in(charts_in(page)["Wave quantization along m"])}
    assert (stairs[1536]["Waves"], stairs[1537]["Waves"]) == ("1", "2")
    assert stairs[1537]["us"] > 1.7 * stairs[1536]["us"]
    assert "Ridge point 153" in [row.get("label") for row in rows_in(charts_in(page)["Roofline"])]


@pytest.mark.parametrize(
    ("query", "edge", "sentence"),
    [
        ("m=2304&n=1544", "n", "864 tiles of 64×64 fit in 8 waves. With 8 more columns there are 900, which need 9."),
        ("m=2304&n=1544&tile=256×128", "n", "108 tiles of 256×128 fit in 1 wave. With 8 more columns there are 117"),
        ("m=1537&n=2304&tile=128×256", "m", "108 tiles of 128×256 fit in 1 wave. With 1 more row there are 117"),
    ],
)
def test_the_extra_wave_is_named_and_the_first_staircase_varies_the_edge_that_causes_it(site, query, edge, sentence):
    page = site.get(f"/explore/?hardware=a100-sxm-80gb&k=4096&{query}")
    summary, (title, stairs) = page.context["summary"], next(iter(charts_in(page).items()))
    assert sentence in summary.findings[0]
    assert title == f"Wave quantization along {edge}"
    own, nearest = (row.cells[1:] for row in summary.sections[0].rows[:2])
    drawn = [[row["Tiles"], row["Waves"], row["Time"]] for row in rows_in(stairs)]
    assert (own in drawn, nearest in drawn) == (True, True)


def test_a_usual_name_or_a_tile_from_the_address_stays_chosen(site):
    page = site.get("/explore/?hardware=a100&tile=32×32")
    assert [f'<option value="{given}" selected>' in page.text for given in ("a100", "32×32")] == [True, True]
    assert "on 1 × NVIDIA A100" in page.text


def test_a_shape_that_fills_its_waves_has_no_extra_one(site):
    assert site.get("/explore/?hardware=a100-sxm-80gb&m=2304&n=3072&tile=256×128").context["summary"].findings == []


@pytest.mark.parametrize("query", ["m=1&n=1&k=1", "m=1e12&n=1e12", "gpus=8&measured_us=900&sparse=on", "hardware=t4"])
def test_the_matmul_page_draws_extreme_shapes(site, query):
    assert sorted(charts_in(site.get(f"/explore/?{query}"))) == [
        "Roofline",
        *(f"Wave quantization along {e}" for e in "mn"),
    ]


@pytest.mark.parametrize(
    "dims",
    [
        "10 1000 5 50",
        "10,1000,5,50",
        "[10, 1,000, 5, 50]",
        "10×1000x5;50",
        " 10\t1,000\r\n5\r\n50\r\n",
        "10x1,000, 1,000x5, 5x50",
    ],
)
def test_a_chain_is_read_however_its_edges_are_parted(site, dims):
    best = 10 * 1000 * 5 + 10 * 5 * 50
    assert f"(AB)C, with {best:,} multiplications" in site.get("/explore/chain/", {"dims": dims}).text


def test_the_precision_page_shows_the_same_values_in_every_format(site):
    page = site.get("/explore/precision/", {"values": "257 70000", "precision": "bf16"})
    sums = {row.cells[0]: row.cells[1] for row in page.context["sections"][0].rows}
    assert (sums["fp32"], sums["bf16"], sums["fp16"]) == ("70257", str(256 + 137 * 512), "an overflow")


@pytest.mark.parametrize(
    ("path", "field", "words"),
    [
        ("/explore/?m=tall", "m", "Cannot read"),
        ("/explore/?m=", "m", "required"),
        ("/explore/?hardware=abacus", "hardware", "Unknown hardware"),
        ("/explore/chain/?dims=4+five+6", "dims", "Number 2: Cannot read"),
        ("/explore/precision/?values=3,14%0D%0A2,5", "values", "'3,14' could be one number or two"),
        ("/explore/precision/?values=%00", "values", "Null characters"),
        ("/explore/models/llama-3.2-1b/?seq_len=0", "seq_len", "at least 1"),
    ],
)
def test_a_questions_error_is_beside_its_field(site, path, field, words):
    assert words in site.get(path).context["form"].errors[field][0]


def test_the_hardware_catalog_prices_flops_and_bandwidth(site):
    Price.objects.filter(accelerator="a100-sxm-80gb").update(usd_per_gpu_hour=2)
    offer = site.get("/explore/hardware/A100-SXM-80GB/").context["offer"]
    assert offer.roof.ridge_point == pytest.approx(312e12 / 2039e9)
    assert offer.usd_per_exaflop == pytest.approx(2 / (312e12 * 3600) * 1e18)
    assert offer.usd_per_hour_per_tb_s == pytest.approx(2 / 2.039)


def test_hardware_with_no_price_sorts_last_either_way(site):
    for sort, descends in (("price", False), ("-price", True)):
        prices = [
            row.hardware.usd_per_gpu_hour for row in site.get(f"/explore/hardware/?sort={sort}").context["offers"]
        ]
        known = sorted((price for price in prices if price is not None), reverse=descends)
        assert prices == known + [None] * (Accelerator.objects.count() - len(known))


def test_the_hardware_catalog_opens_with_no_prices_at_all(site):
    Cluster.objects.all().delete()
    Price.objects.all().delete()
    assert charts_in(site.get("/explore/hardware/")) == {}
    assert "No prices" in site.get("/explore/hardware/h100-sxm/").text


@pytest.mark.parametrize("path", ["/explore/hardware/h200-sxm/", "/explore/models/llama-3.2-1b/"])
@pytest.mark.parametrize("who", ["viewer", "admin"])
def test_an_entry_links_only_to_what_its_reader_may_open(request, client, who, path):
    client.force_login(request.getfixturevalue(who).user)
    assert broken_links(client, client.get(path)) == []


def test_models_are_found_by_any_words_and_sorted(site):
    found = site.get("/explore/models/?q=3.1+LLAMA&sort=-parameters").context["page"]
    assert [model.key for model in found] == ["llama-3.1-405b", "llama-3.1-70b", "llama-3.1-8b"]


@pytest.mark.parametrize(
    ("key", "words"),
    [("llama-3.1-8b", "8,030,261,248"), ("qwen3.5-27b", "Recurrent state"), ("deepseek-v3.2", "Index keys")],
)
def test_a_models_page_gives_its_counts(site, key, words):
    assert words in site.get(f"/explore/models/{key}/").text


@pytest.mark.parametrize("path", ["/explore/models/absent/", "/explore/hardware/absent/", "/explore/models/%00/"])
def test_an_unknown_entry_is_not_found(site, path):
    assert site.get(path).status_code == 404
