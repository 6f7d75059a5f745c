"""A project: stages of other kinds of job, summed and scheduled."""
