import gc
from itertools import count

import pytest
from django.utils import timezone

from planner.accounts.models import Team
from planner.accounts.users import ensure_user
from planner.catalog.tables import seed_catalog
from planner.cli.startup import GC_THRESHOLD
from planner.core.moments import parse_moment
from tests.support import locks, programs
from tests.support.capacity import POOL
from tests.support.client import Api
from tests.support.receiver import receiving
from tests.support.specs import TRAINING


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="Fail the run if any test is skipped.")


def pytest_configure():
    gc.set_threshold(GC_THRESHOLD)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Tests that share a server or a cache go to one process. They are the slowest, so they start first."""
    for item in items:
        if item.path.parent.name == "live":
            item.add_marker(pytest.mark.xdist_group("site" if "site" in item.fixturenames else item.path.stem))
        elif item.path.stem in ("test_accuracy", "test_every_route", "test_properties"):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    yield
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--forbid-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, and --forbid-skips is set.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        seed_catalog()


@pytest.fixture(autouse=True)
def _seeded_again(request, django_db_blocker):
    """A test with real transactions ends by emptying every table."""
    yield
    if "transactional_db" in request.fixturenames:
        with django_db_blocker.unblock():
            seed_catalog()


@pytest.fixture(autouse=True)
def slow_work_under_a_lock(monkeypatch):
    """Fails any test in which the product searches, or reads a file, inside a transaction."""
    found = locks.watch(monkeypatch)
    yield found
    assert not found, f"Slow work was done inside a transaction:\n{found[0]}"


@pytest.fixture
def team(db):
    return Team.objects.create(slug="pretraining", name="Pretraining")


@pytest.fixture
def owner(team):
    user = ensure_user(username="owner")
    team.members.add(user)
    return Api(user)


@pytest.fixture
def teammate(team):
    user = ensure_user(username="teammate")
    team.members.add(user)
    return Api(user)


@pytest.fixture
def outsider(db):
    return Api(ensure_user(username="outsider"))


@pytest.fixture
def reviewer(db):
    return Api(ensure_user(username="reviewer", role="reviewer"))


@pytest.fixture
def viewer(team):
    """On the team, so that only the role holds them back."""
    user = ensure_user(username="viewer", role="viewer")
    team.members.add(user)
    return Api(user)


@pytest.fixture
def admin(db):
    return Api(ensure_user(username="admin", role="admin"))


@pytest.fixture
def scenario(owner, team):
    return owner.save("Baseline", TRAINING, team=team.slug)


@pytest.fixture
def pool(admin):
    """Eight nodes of eight, at $2 a GPU-hour."""
    return admin.create("pools/", POOL)


@pytest.fixture
def clock(monkeypatch):
    """Call it with a time, and the clock stays within that second."""
    ticks = count(1)

    def set_to(moment):
        monkeypatch.setattr(timezone, "now", lambda: parse_moment(moment).replace(microsecond=next(ticks)))

    return set_to


@pytest.fixture(scope="session")
def postgres():
    with programs.postgres() as server:
        yield server


@pytest.fixture
def receiver(settings):
    """A server on loopback, to which webhooks may be sent."""
    settings.ALLOW_PRIVATE_WEBHOOKS = True
    with receiving() as server:
        yield server


@pytest.fixture
def redis():
    with programs.redis() as server:
        yield server
