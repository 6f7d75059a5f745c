import pytest


@pytest.fixture(autouse=True)
def _fleet(clock, team, pool):
    clock("2030-01-01")
