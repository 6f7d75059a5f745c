from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.utils import timezone


class Role(models.TextChoices):
    """What a user may do. Everyone reads everything, a viewer does nothing else, and an admin may act for anyone."""

    VIEWER = "viewer"
    MEMBER = "member"
    REVIEWER = "reviewer"
    ADMIN = "admin"


class Period(models.TextChoices):
    """The calendar period, in UTC, that a team's budget covers."""

    MONTH = "month"
    QUARTER = "quarter"
    YEAR = "year"


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username=(username or "").lower())

    def create_superuser(self, username: str, password: str | None = None) -> "User":
        """Makes an admin, for `manage.py createsuperuser`."""
        user = self.model(username=username.lower(), role=Role.ADMIN)
        user.set_password(password)
        user.save()
        return user


class User(AbstractBaseUser):
    """A person or a program. The name is in lower case."""

    USERNAME_FIELD = "username"

    username = models.CharField(max_length=150, unique=True)
    email = models.CharField(max_length=254, blank=True)
    email_is_trusted = models.BooleanField(default=False, help_text="An admin or the sign-on provider gave it.")
    role = models.CharField(max_length=20, choices=Role, default=Role.MEMBER)
    is_active = models.BooleanField(default=True)
    revocations = models.PositiveIntegerField(default=0, help_text="How often all their sessions have been ended.")
    created_at = models.DateTimeField(auto_now_add=True)
    updated_at = models.DateTimeField(auto_now=True)

    objects: ClassVar[UserManager] = UserManager()

    class Meta:
        ordering = ("username",)
        constraints = (models.CheckConstraint(condition=models.Q(role__in=Role.values), name="user_has_a_known_role"),)

    def get_session_auth_hash(self) -> str:
        """What a session must hold to be valid. Until a first revocation it is Django's own, as older sessions have."""
        return super().get_session_auth_hash() + str(self.revocations or "")


class Team(models.Model):
    """People who may change each other's work."""

    slug = models.CharField(max_length=100, unique=True)
    name = models.CharField(max_length=200)
    members = models.ManyToManyField(User, related_name="teams")
    account = models.CharField(max_length=100, blank=True, help_text="In the scheduler. If blank, the slug.")
    cost_centre = models.CharField(max_length=100, blank=True, help_text="Finance's code for it.")
    budget_gpu_hours = models.FloatField(null=True, help_text="For each period.")
    budget_usd = models.FloatField(null=True, help_text="For each period.")
    budget_period = models.CharField(max_length=20, choices=Period, default=Period.QUARTER)
    weight = models.FloatField(default=1, help_text="Its claim on a crowded pool, beside other teams' weights.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ("slug",)

    def __str__(self) -> str:
        return self.slug

    @property
    def scheduler_account(self) -> str:
        return self.account or self.slug


class FormerName(models.Model):
    """A slug, account or name that a team has given up. What ran under it until then stays the team's."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="former_names")
    name = models.CharField(max_length=200, help_text="In lower case, as imports match it.")
    until = models.DateTimeField()

    class Meta:
        ordering = ("until", "id")

    def __str__(self) -> str:
        return self.name


class Token(models.Model):
    """An API credential. Only its digest is kept, with enough of its start to recognise it by."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=200, blank=True, help_text="What it is for.")
    prefix = models.CharField(max_length=20, db_index=True)
    digest = models.CharField(max_length=64, unique=True)
    read_only = models.BooleanField(default=False)
    expires_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.prefix

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class CalendarFeed(models.Model):
    """A user's secret address for the bookings. Calendar programs cannot send a token."""

    user = models.OneToOneField(User, models.CASCADE, related_name="calendar_feed")
    digest = models.CharField(max_length=64, unique=True)

    def __str__(self) -> str:
        return f"calendar feed of {self.user}"


class SignInLink(models.Model):
    """A one-time link that signs a browser in. Using it deletes it."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"


class Identity(models.Model):
    """A user's OpenID Connect identity: the issuer and subject, the only claims that are unique and never change."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["issuer", "subject"], name="identity_of_one_user"),
            models.UniqueConstraint(fields=["issuer", "user"], name="one_identity_a_provider"),
        )

    def __str__(self) -> str:
        return f"identity of {self.user}"
