import pytest

import costmodel
from costmodel.core import wording


@pytest.mark.parametrize(
    ("write", "value", "expected"),
    [
        (wording.days, 44 / 1440, "44 minutes"),
        (wording.days, 3.85e-5, "3.33 seconds"),
        (wording.days, 1 / 86400, "1 second"),
        (wording.days, 1.5, "36 hours"),
        (wording.days, 999, "999 days"),
        (wording.days, 2770, "7.59 years"),
        (wording.seconds, 34.1, "34.1 s"),
        (wording.seconds, 600, "10 minutes"),
        (wording.milliseconds, 2500, "2,500 ms"),
        (wording.milliseconds, 45_000, "45 s"),
        (wording.microseconds, 1_230_000, "1,230 ms"),
        (wording.number, 2774, "2,770"),
        (wording.exact, 1_234_567.1, "1,234,567.1"),
        (wording.exact, 2e-5, "0.00002"),
        (wording.exact, 3200.0, "3,200"),
    ],
)
def test_a_figure_is_written_in_the_unit_that_suits_it(write, value, expected):
    assert write(value) == expected


def test_a_missed_deadline_gives_the_time_in_years_where_days_would_need_an_exponent():
    spec = {"kind": "training", "model": "llama-3.1-8b", "hardware": "h100-sxm", "tokens": "15T", "gpus": 8}
    plan = costmodel.estimate(spec | {"deadline_days": 30})
    assert f"8 GPUs take {plan['days'] / 365:.3g} years, past the deadline." in plan["reason"]
