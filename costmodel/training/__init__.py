"""Training: a job, its layouts, their time and memory, the search among them, and the plan."""
