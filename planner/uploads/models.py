from django.db import models

from planner.accounts.models import User


class Upload(models.Model):
    """A file that awaits confirmation. It is kept in the database, since the next request may reach another host."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    data = models.BinaryField()
    expires_at = models.DateTimeField()

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.name
