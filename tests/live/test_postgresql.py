import os
import subprocess
import sys
from pathlib import Path

import pytest

LOCKS_AND_RAW_SQL = [
    *("tests/planner/test_racing_decisions.py", "tests/planner/test_racing_admins.py", "tests/planner/test_jobs.py"),
    *("tests/api/capacity/test_usage.py", "tests/api/capacity/test_room.py", "tests/api/test_bad_input.py"),
    "tests/planner/test_periodic.py",
]
THE_REST = ["tests/api", "tests/planner", *(f"--ignore={path}" for path in LOCKS_AND_RAW_SQL)]


@pytest.mark.parametrize(
    "tests", [pytest.param(LOCKS_AND_RAW_SQL, id="locks"), pytest.param(THE_REST, id="rest", marks=pytest.mark.long)]
)
def test_the_api_and_job_tests_also_pass_on_postgresql(postgres, tests):
    """SQLite ignores row locks and column lengths, and a Django process has one kind of database."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests]
    env = os.environ | {"TEST_DATABASE_URL": postgres.new_database()}
    run = subprocess.run(command, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:]
