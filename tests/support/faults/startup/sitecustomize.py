"""The fault runs' settings. Python imports this in each process that has this folder on its PYTHONPATH."""

import os

from planner import settings

settings.JOB_HANDLERS |= {
    "plan": "tests.support.faults.handlers.compute_plan",
    "sweep": "tests.support.faults.handlers.compute_chunk",
}
if lease_s := os.environ.get("FAULTS_LEASE_S"):
    settings.JOB_LEASE_S = settings.JOB_REPUBLISH_S = settings.DELIVERY_LEASE_S = float(lease_s)
    settings.PERIODIC_JOBS = dict.fromkeys(settings.PERIODIC_JOBS, float(lease_s))
