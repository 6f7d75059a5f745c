import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.long
def test_the_api_and_job_tests_also_pass_on_postgresql(postgres):
    """SQLite ignores row locks and column lengths, and a Django process has one kind of database."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/api", "tests/planner"]
    env = os.environ | {"TEST_DATABASE_URL": postgres.new_database()}
    run = subprocess.run(command, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:]
