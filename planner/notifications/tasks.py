"""Starts a sender in each of Celery's processes. It waits until they have forked, since no thread survives that."""

from celery import signals

from planner.notifications.sender import start_sender

signals.worker_process_init.connect(start_sender)
