"""The thread in each worker that empties the outbox, beside the worker's jobs."""

import logging
import threading
import time
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue

from planner.jobs.outages import RETRY_S, surviving_outage, until_answered
from planner.notifications.channels import Outcome, send
from planner.notifications.deliveries import claim_due, record_attempt
from planner.notifications.models import Delivery

logger = logging.getLogger(__name__)

POLL_S = 0.5


class Sender:
    """Each attempt has a thread of its own, so that a receiver that hangs holds up no other.

    Only the thread that calls `step` uses the database.
    """

    def __init__(self) -> None:
        self._busy: set[int | None] = set()
        self._finished: SimpleQueue[tuple[Delivery, Outcome]] = SimpleQueue()

    def step(self, *, wait_s: float) -> None:
        """Starts what is due, and records an attempt if one ends within `wait_s`."""
        for delivery in claim_due(busy=self._busy):
            threading.Thread(target=self._attempt, args=[delivery], daemon=True).start()
            self._busy.add(delivery.webhook_id)
        with suppress(Empty):
            delivery, outcome = self._finished.get(timeout=wait_s)
            self._busy.discard(delivery.webhook_id)
            until_answered(partial(record_attempt, delivery, outcome))

    def _attempt(self, delivery: Delivery) -> None:
        try:
            outcome = send(delivery)
        except Exception as error:
            logger.exception("Delivery %s failed", delivery)
            outcome = Outcome(f"Ridgeline failed with {type(error).__name__}. The worker's log has the cause.")
        self._finished.put((delivery, outcome))


def start_sender(**_: object) -> None:
    """The thread dies with its process. What it was sending is sent again when the lease runs out."""
    threading.Thread(target=_send_for_ever, daemon=True).start()


def _send_for_ever() -> None:
    sender = Sender()
    while True:
        try:
            with surviving_outage():
                sender.step(wait_s=POLL_S)
        except Exception:
            logger.exception("The outbox could not be read")
            time.sleep(RETRY_S)
