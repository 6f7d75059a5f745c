from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from planner.capacity.usage.sacct import elapsed_s, gpus_by_type

seeded = settings(derandomize=True, max_examples=200, deadline=None)
kinds = st.dictionaries(st.sampled_from(["h100", "a100", "1g.10gb"]), st.integers(1, 4096), min_size=1)


@seeded
@given(st.integers(0, 10**8))
def test_elapsed_reads_back_as_slurm_writes_it(seconds):
    days, clock = seconds // 86400, f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    assert elapsed_s(f"{days}-{clock}" if days else clock) == seconds


@seeded
@given(kinds, st.sampled_from(["total", "parts", "both"]), st.randoms())
def test_gpus_are_counted_once_in_any_order(counts, shown, random):
    parts = [f"gres/gpu:{kind}={count}" for kind, count in counts.items()] * (shown != "total")
    parts += [f"gres/gpu={sum(counts.values())}"] * (shown != "parts") + ["cpu=8", "gres/gpumem=80G", "gres/gpuutil=9"]
    random.shuffle(parts)
    assert gpus_by_type(",".join(parts))[""] == sum(counts.values())


@seeded
@given(st.lists(st.sampled_from(["gres/gpu", ":", "=", ",", "-", "1", "09", "²", "٣", ".", " ", "e"])).map("".join))
def test_any_cell_is_a_count_or_a_plain_refusal(text):
    with suppress(ValueError):
        assert elapsed_s(text) >= 0
    with suppress(ValueError):
        assert gpus_by_type(text)[""] >= 0
