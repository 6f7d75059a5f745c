from django.db import models

from planner.accounts.models import User
from planner.core.storage import ExactJSONField


class IdempotencyRecord(models.Model):
    """The response to a POST with an Idempotency-Key, kept to be replayed if the POST is retried.

    Its status is 0 until there is a response.
    """

    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64, help_text="Of the request's address and body.")
    status = models.PositiveSmallIntegerField(default=0)
    lease_expires_at = models.DateTimeField(null=True, help_text="Until when the request counts as under way.")
    headers = ExactJSONField(default=dict)
    body = models.BinaryField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        db_table = "api_answer"
        constraints = (models.UniqueConstraint(fields=["user", "key"], name="one_answer_a_key"),)

    def __str__(self) -> str:
        return self.key
