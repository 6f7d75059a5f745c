from tests.support.capacity import act, booked, column, day, submitted
from tests.support.client import refusal


def refused(admin, **terms):
    response = admin.post(f"requests/{submitted(admin, **terms)['id']}/approve/")
    refusal(response, 409)
    return response.json()


def test_bookings_that_never_run_together_are_not_summed(admin):
    booked(admin, end="2030-03-06")
    booked(admin, start="2030-03-06")
    assert booked(admin)["status"] == "approved"


def test_one_crowded_hour_refuses_although_the_gpu_hours_are_there(admin):
    booked(admin, gpus=64, start="2030-03-05T10:00", end="2030-03-05T11:00")
    assert refused(admin, gpus=1)["short_from"] == "2030-03-05T10:00:00Z"


def test_a_refusal_gives_the_shortfall_what_is_in_the_way_and_the_earliest_fit(admin):
    booked(admin, gpus=8, end="2030-03-03")
    blocker = booked(admin, gpus=48, start="2030-03-04", end="2030-03-08")
    booked(admin, gpus=48, start="2030-03-15", end="2030-03-20")
    problem = refused(admin)
    assert problem["shortfall_gpus"] == 48 + 32 - 64
    assert column(problem["in_the_way"], "request") == [blocker["id"]]
    assert problem["earliest_fit"] == {"start": day(20), "end": day(30)}
    assert all(part in problem["detail"] for part in ("16", f"request {blocker['id']}", "2030-03-20"))
    assert booked(admin, **problem["earliest_fit"])["status"] == "approved"


def test_a_job_that_spans_nodes_takes_whole_ones(admin):
    assert booked(admin, gpus=57)["booking"]["gpus"] == 64
    assert refused(admin, gpus=1)["shortfall_gpus"] == 1


def test_a_waiting_request_holds_nothing(admin):
    submitted(admin, gpus=64)
    assert booked(admin, gpus=64)["status"] == "approved"


def test_a_service_with_no_end_needs_room_for_ever_and_holds_it_for_ever(admin):
    far = booked(admin, gpus=64, start="2040-01-01", end="2040-01-02")
    service = {"kind": "inference", "end": None, "gpus": 8}
    assert refused(admin, **service)["earliest_fit"] == {"start": "2040-01-02T00:00:00Z", "end": None}
    act(admin, far, "cancel")
    booked(admin, **service)
    assert refused(admin, gpus=64, start="2090-01-01", end="2090-01-02")["earliest_fit"] is None
