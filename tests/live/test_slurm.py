"""The Slurm export, applied to a real `slurmctld`. Its clock is the real one, so windows are days from today."""

import pytest

from planner.core.moments import DAY, midnight, now
from tests.support.capacity import POOL, act, booked
from tests.support.slurm import CORES_PER_NODE, NODES, slurm

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("pool", "team")]

TODAY = midnight(now())
AGREES = "Slurm agrees with the bookings.\n"
# An operator's habits, none of which may change the result.
HABITS = {"TZ": "Asia/Kathmandu", "SLURM_TIME_FORMAT": "relative", "SQUEUE_USERS": "nobody", "SINFO_PARTITION": "other"}


def day(number):
    return f"{TODAY + number * DAY:%Y-%m-%dT%H:%M:%S}"


def name(request):
    return f"cap-{request['id']:04}"


def book(admin, gpus, start, end, **others):
    return booked(admin, gpus=gpus, start=day(start), end=end and day(end), **others)


def amend(admin, request, **changes):
    return act(admin, act(admin, request, "amend", changes | {"submit": True}), "approve")


@pytest.fixture
def cluster():
    with slurm() as started:
        yield started


@pytest.fixture
def apply(admin, cluster):
    """Applies the export twice, sees that the second time does nothing, and gives each start, end and size."""

    def applied(query=""):
        script = admin.get(f"exports/slurm/?{query}").text
        applied.output = cluster.run("sh", input=script, **HABITS).stdout
        found = cluster.reservations()
        again = cluster.run("bash", input=script, **HABITS)
        assert (again.stdout, again.stderr, cluster.reservations()) == (AGREES, "", found)
        return {
            name: (
                "begun" if fields["State"] == "ACTIVE" else fields["StartTime"],
                fields["EndTime"],
                int(fields["CoreCnt"]) / CORES_PER_NODE,
            )
            for name, fields in found.items()
        }

    return applied


def start_job(cluster, *options, account="pretraining"):
    cluster.run("salloc", "--no-shell", "--immediate=30", "--time=60", f"--account={account}", *options)


def queue_job(cluster, request, *options):
    cluster.run("sbatch", "--account=pretraining", f"--reservation={name(request)}", "--wrap=true", *options)


def jobs(cluster):
    """Each job's state and reservation, oldest first."""
    lines = cluster.run("squeue", "--noheader", "--sort=i", "--format=%T %v %Q").stdout.splitlines()
    return [("HELD" if priority == "0" else state, named) for state, named, priority in map(str.split, lines)]


def reserve(cluster, reservation, *terms):
    usual = ["StartTime=now", f"EndTime={day(9)}", "Accounts=pretraining", "PartitionName=atlas", "NodeCnt=1"]
    given = {term.partition("=")[0]: term for term in (*usual, *terms)}
    cluster.run("scontrol", "create", "reservation", f"ReservationName={reservation}", *given.values())


def test_a_future_booking_is_created_shortened_postponed_and_cancelled(admin, cluster, apply):
    first = book(admin, 32, 2, 12)
    assert apply() == {name(first): (day(2), day(12), 4)}
    fields = cluster.reservations()[name(first)]
    assert (fields["Accounts"], fields["PartitionName"]) == ("pretraining", "atlas")
    shorter = amend(admin, first, end=day(8))
    assert apply() == {name(shorter): (day(2), day(8), 4)}
    later = amend(admin, shorter, gpus=64, start=day(5), end=day(11))
    assert apply() == {name(later): (day(5), day(11), 8)}
    act(admin, later, "cancel")
    assert apply() == {}


def test_a_running_booking_gives_way_to_an_amendment_and_gets_its_end_back(admin, apply):
    running = book(admin, 32, -3, 12)
    assert apply() == {name(running): ("begun", day(12), 4)}
    larger = amend(admin, running, gpus=64, start=day(4))
    assert apply() == {name(running): ("begun", day(4), 4), name(larger): (day(4), day(12), 8)}
    later = amend(admin, larger, start=day(7))
    assert apply() == {name(running): ("begun", day(7), 4), name(later): (day(7), day(12), 8)}
    act(admin, later, "cancel")
    assert apply() == {name(running): ("begun", day(12), 4)}
    at_once = amend(admin, running, gpus=64)
    assert apply() == {name(at_once): ("begun", day(12), 8)}
    act(admin, at_once, "release")
    assert apply() == {}


def test_a_cluster_that_missed_every_step_catches_up(admin, apply):
    running, past, mistaken = book(admin, 32, -3, 12), book(admin, 8, -9, -2), book(admin, 8, -1, 5)
    larger = amend(admin, running, gpus=48, start=day(4))
    for request in (past, mistaken):
        act(admin, request, "void", {"reason": "A mistake"})
    assert apply() == {name(running): ("begun", day(4), 4), name(larger): (day(4), day(12), 6)}
    act(admin, running, "void", {"reason": "A mistake"})
    assert apply() == {name(larger): (day(4), day(12), 6)}


def test_a_booking_with_no_end_outlasts_a_year(admin, apply):
    service = book(admin, 8, -400, None, kind="inference")
    assert apply() == {name(service): ("begun", "2100-01-01T00:00:00", 1)}


def test_parts_of_a_node_share_one_and_can_be_shortened(admin, apply):
    whole, quarter, rest = book(admin, 56, -2, 12), book(admin, 2, -1, 12), book(admin, 6, -1, 12)
    kept = {name(whole): ("begun", day(12), 7), name(rest): ("begun", day(12), 6 / 8)}
    assert apply() == kept | {name(quarter): ("begun", day(12), 2 / 8)}
    one = amend(admin, quarter, gpus=1, start=day(3))
    assert apply() == kept | {name(quarter): ("begun", day(3), 2 / 8), name(one): (day(3), day(12), 1 / 8)}


def test_a_busy_cluster_takes_a_booking(admin, cluster, apply):
    start_job(cluster, f"--nodes={NODES}", "--exclusive", account="other")
    request = book(admin, 32, -1, 12)
    assert apply() == {name(request): ("begun", day(12), 4)}
    assert jobs(cluster) == [("RUNNING", "(null)")]


def test_the_teams_jobs_use_its_reservation_unasked_and_outlive_it(admin, cluster, apply):
    request = book(admin, 64, -1, 12)
    apply()
    start_job(cluster, f"--nodes={NODES}", "--exclusive")
    queue_job(cluster, request)
    assert jobs(cluster) == [("RUNNING", name(request)), ("PENDING", name(request))]
    act(admin, request, "release")
    assert apply() == {}
    assert jobs(cluster) == [("RUNNING", "(null)"), ("HELD", "(null)")]
    assert "scontrol release 2" in apply.output


def test_later_reservations_move_off_the_nodes_that_a_running_one_needs_and_keep_their_jobs(admin, cluster, apply):
    running = book(admin, 32, -1, 12)
    smaller = amend(admin, running, gpus=8, start=day(3), end=day(4))
    other = book(admin, 32, 5, 12)
    apply()
    nodes = cluster.reservations()[name(running)]["Nodes"]
    assert cluster.reservations()[name(other)]["Nodes"] == nodes
    queue_job(cluster, other)
    queue_job(cluster, other, "--hold")
    act(admin, smaller, "cancel")
    assert apply() == {name(running): ("begun", day(12), 4), name(other): (day(5), day(12), 4)}
    assert cluster.reservations()[name(running)]["Nodes"] == nodes
    assert jobs(cluster) == [("PENDING", name(other)), ("HELD", name(other))]


def test_reservations_that_were_made_otherwise_are_put_right(admin, cluster, apply):
    requests = [book(admin, 8, -1, 9) for _ in range(5)]
    faults = ["Accounts=other", "NodeCnt=2", "PartitionName=renamed", f"StartTime={day(1)}", f"EndTime={day(365)}"]
    for request, fault in zip(requests, faults, strict=True):
        reserve(cluster, name(request), fault)
    assert apply() == {name(request): ("begun", day(9), 1) for request in requests}
    found = {(each["Accounts"], each["PartitionName"], each["Flags"]) for each in cluster.reservations().values()}
    assert found == {("pretraining", "atlas", "IGNORE_JOBS,MAGNETIC")}


def test_a_reservation_with_no_booking_goes_only_where_the_script_lists_all_bookings(admin, cluster, apply):
    reserve(cluster, "cap-999999")
    reserve(cluster, "cap-999998", "PartitionName=renamed")
    reserve(cluster, "cap-repairs")
    assert len(apply("team=pretraining")) == 3
    admin.create("pools/", POOL | {"slug": "twin", "partitions": ["atlas"]})
    assert len(apply("pool=atlas")) == 3
    assert apply().keys() == {"cap-999998", "cap-repairs"}


def test_the_script_fails_if_slurm_gives_fewer_nodes_and_still_makes_the_rest(admin, cluster):
    reserve(cluster, "repairs", "NodeCnt=6")
    short, later = book(admin, 32, -1, 5), book(admin, 8, 20, 25)
    done = cluster.run("sh", input=admin.get("exports/slurm/").text, check=False)
    assert done.returncode == 1
    left = done.stderr.partition("Left to do:")[2]
    assert (name(short) in left, name(later) in left) == (True, False)
    assert cluster.reservations()[name(later)]["NodeCnt"] == "1"


def test_a_script_that_is_old_or_cut_short_reserves_no_time_that_is_over(admin, cluster, clock):
    clock(day(-10))
    _, begun = book(admin, 8, -8, -6), book(admin, 8, -8, 3)
    script = admin.get("exports/slurm/").text
    assert cluster.run("sh", input=script[: script.rindex("BOOKINGS")], check=False).returncode
    assert cluster.reservations() == {}
    cluster.run("sh", input=script)
    assert list(cluster.reservations()) == [name(begun)]
