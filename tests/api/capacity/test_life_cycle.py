import pytest

from planner.accounts.users import ensure_user
from tests.support.capacity import ASK, act, booked, column, day, submitted
from tests.support.client import Api, refusal

PATHS = {
    "draft": [],
    "submitted": ["submit"],
    "changes_requested": ["submit", "send-back"],
    "approved": ["submit", "approve"],
    "rejected": ["submit", "reject"],
    "withdrawn": ["withdraw"],
    "cancelled": ["submit", "approve", "cancel"],
}
# An action's statuses, the status that it answers with, and who may take it besides an admin.
RULES = {
    "submit": ({"draft", "changes_requested"}, "submitted", {"owner", "teammate"}),
    "withdraw": ({"draft", "submitted", "changes_requested"}, "withdrawn", {"owner", "teammate"}),
    "send-back": ({"submitted"}, "changes_requested", {"reviewer"}),
    "reject": ({"submitted"}, "rejected", {"reviewer"}),
    "approve": ({"submitted"}, "approved", {"reviewer"}),
    "amend": ({"approved"}, "draft", {"owner", "teammate"}),
    "cancel": ({"approved"}, "cancelled", {"owner", "teammate", "reviewer"}),
    "release": ({"approved"}, "cancelled", {"owner", "teammate", "reviewer"}),
}


@pytest.fixture
def request_in(owner, admin):
    def make(status):
        made = owner.create("requests/", ASK | {"gpus": 1})
        for action in PATHS[status]:
            made = act(admin, made, action)
        return made

    return make


@pytest.mark.parametrize("action", RULES)
def test_an_action_works_from_its_statuses_and_changes_nothing_from_the_others(admin, request_in, action):
    sources, target, _ = RULES[action]
    for status in PATHS:
        before = request_in(status)
        if status in sources:
            assert act(admin, before, action)["status"] == target
        else:
            assert f"is {status}" in refusal(admin.post(f"requests/{before['id']}/{action}/"), 409)[""]
            assert admin.read(f"requests/{before['id']}/") == before


@pytest.mark.parametrize("action", RULES)
def test_an_action_is_open_only_to_its_people(request, request_in, action):
    sources, _, allowed = RULES[action]
    for name in ("owner", "teammate", "outsider", "viewer", "reviewer"):
        response = request.getfixturevalue(name).post(f"requests/{request_in(min(sources))['id']}/{action}/")
        assert response.status_code == (200 if name in allowed else 403), name


def test_everyone_reads_the_check_the_options_and_the_reports(viewer, outsider, client, admin, scenario):
    routes = [f"requests/{booked(admin)['id']}/check/", f"scenarios/{scenario['id']}/options/"]
    routes += [f"reports/{name}/" for name in ("requests", "bookings", "utilization", "pools", "teams")]
    for route in [*routes, "exports/slurm/", "exports/kueue/", "exports/ical/"]:
        assert (viewer.get(route).status_code, outsider.get(route).status_code) == (200, 200), route
        refusal(client.get(f"/api/v1/{route}"), 401)


def test_only_the_team_files_for_it(outsider, reviewer, teammate):
    refusal(outsider.post("requests/", ASK), 403)
    refusal(reviewer.post("requests/", ASK), 403)
    teammate.create("requests/", ASK)


def test_every_step_is_an_event_with_who_and_why(owner, reviewer):
    made = submitted(owner)
    act(reviewer, made, "send-back", {"reason": "Halve it"})
    owner.patch(f"requests/{made['id']}/", {"gpus": 16})
    act(owner, made, "submit")
    events = act(reviewer, made, "approve", {"reason": "Thanks"})["events"]
    assert [tuple(event[name] for name in ("actor", "from_status", "to_status", "reason")) for event in events] == [
        ("owner", "", "draft", ""),
        ("owner", "draft", "submitted", ""),
        ("reviewer", "submitted", "changes_requested", "Halve it"),
        ("owner", "changes_requested", "changes_requested", ""),
        ("owner", "changes_requested", "submitted", ""),
        ("reviewer", "submitted", "approved", "Thanks"),
    ]


def test_a_submitted_request_can_be_neither_edited_nor_deleted(owner):
    route = f"requests/{submitted(owner)['id']}/"
    refusal(owner.patch(route, {"gpus": 64}), 409)
    refusal(owner.delete(route), 409)


def test_a_reviewer_cannot_approve_their_own_and_an_admin_is_noted(team, owner, reviewer, admin):
    team.members.add(reviewer.user)
    handed_in = act(reviewer, owner.create("requests/", ASK), "submit")
    for own in (submitted(reviewer), handed_in):
        assert "another reviewer" in refusal(reviewer.post(f"requests/{own['id']}/approve/"), 403)[""]
    assert "own" not in act(Api(ensure_user(username="b", role="reviewer")), own, "approve")["events"][-1]["note"]
    assert "own request" in booked(admin)["events"][-1]["note"]


def test_approving_a_version_that_has_since_changed_fails(owner, reviewer):
    made = submitted(owner)
    route = f"requests/{made['id']}/"
    seen = {"If-Match": reviewer.get(route)["ETag"]}
    act(reviewer, made, "send-back")
    owner.patch(route, {"gpus": 64, "submit": True})
    refusal(reviewer.post(f"{route}approve/", **seen), 412)


def test_a_smaller_later_grant_is_kept_apart_from_what_was_asked(owner, reviewer):
    granted = act(reviewer, submitted(owner), "approve", {"gpus": 12, "start": "2030-03-05"})
    assert (granted["gpus"], granted["start"], granted["end"]) == (32, day(1), day(11))
    assert granted["booking"] == {
        "gpus": 16,
        "start": day(5),
        "end": day(15),
        "granted_end": day(15),
        "phase": "scheduled",
    }


@pytest.mark.parametrize("more", [{"gpus": 33}, {"start": "2030-02-28"}, {"end": "2030-03-12"}, {"end": "2030-02-01"}])
def test_a_grant_is_never_more_than_was_asked(owner, reviewer, more):
    assert refusal(reviewer.post(f"requests/{submitted(owner)['id']}/approve/", more)).keys() == more.keys()


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"end": "2030-02-01"}, "end"),
        ({"end": "2030-03-01"}, "end"),
        ({"end": None}, "end"),
        ({"start": "soon"}, "start"),
        ({"start": "0001-01-01T00:00+14:00"}, "start"),
        ({"end": "9999-01-01"}, "end"),
        ({"gpus": 0}, "gpus"),
        ({"gpus": None}, "gpus"),
        ({"pool": "atlass"}, "pool"),
        ({"plan": 404}, "plan"),
        ({"kind": "inference", "runs": 2}, "runs"),
    ],
)
def test_a_bad_request_names_its_field_and_saves_nothing(owner, changes, field):
    assert list(refusal(owner.post("requests/", ASK | changes))) == [field]
    assert owner.read("requests/")["count"] == 0


def test_the_phase_follows_the_clock_and_an_ended_booking_stays_as_it_was(admin, clock):
    made = booked(admin)
    for moment, phase in ((day(1), "active"), (day(11), "ended")):
        clock(moment)
        assert admin.read(f"requests/{made['id']}/")["booking"]["phase"] == phase
    assert "ended" in refusal(admin.post(f"requests/{made['id']}/cancel/"), 409)[""]


def test_a_release_ends_the_booking_now_and_keeps_its_past_hours(admin, owner, clock):
    made = booked(admin, gpus=64)
    clock(day(4))
    assert act(owner, made, "release")["booking"]["end"] == day(4)
    booked(admin, gpus=64, start="2030-03-04")
    assert column(admin.read("reports/bookings/"), "booked_gpu_hours") == [64 * 3 * 24, 64 * 7 * 24]


def peaks(api):
    return column(api.read("reports/utilization/?from=2030-03-01&to=2030-03-13"), "peak_booked_gpus")


def test_the_old_terms_hold_until_an_amendment_is_approved_and_the_past_stays(admin, owner, clock):
    made = booked(admin, gpus=40)
    clock(day(4))
    amendment = act(owner, made, "amend", {"gpus": 64, "end": "2030-03-12", "submit": True})
    assert amendment["amends"] == made["id"]
    assert peaks(owner) == [40] * 10 + [0, 0]
    assert owner.read("reports/utilization/?from=2030-03-10&to=2030-03-12")[0]["peak_pending_gpus"] == 24
    act(admin, amendment, "approve")
    assert peaks(owner) == [40] * 3 + [64] * 8 + [0]
    assert owner.read(f"requests/{made['id']}/")["status"] == "amended"


def test_a_booking_that_has_not_begun_moves_whole(admin):
    act(admin, act(admin, booked(admin), "amend", {"start": "2030-03-09", "submit": True}), "approve")
    assert peaks(admin) == [0] * 8 + [32, 32, 0, 0]


def test_an_amendment_without_room_leaves_the_booking_as_it_was(admin):
    made, _ = booked(admin), booked(admin)
    amendment = act(admin, made, "amend", {"gpus": 40, "submit": True})
    assert admin.post(f"requests/{amendment['id']}/approve/").json()["shortfall_gpus"] == 8
    assert admin.read(f"requests/{made['id']}/") == made


def test_a_booking_has_one_open_amendment_which_goes_when_it_is_cancelled(admin):
    made = booked(admin)
    amendment = act(admin, made, "amend")
    assert str(amendment["id"]) in refusal(admin.post(f"requests/{made['id']}/amend/"), 409)[""]
    act(admin, made, "cancel")
    assert admin.read(f"requests/{amendment['id']}/")["status"] == "withdrawn"
