"""Sends one delivery by mail, as a Standard Webhook or to Slack. Nothing here touches the database."""

import base64
import hmac
import html
import json
import smtplib
import time
from dataclasses import dataclass
from http import HTTPStatus

from django.conf import settings
from django.core.mail import EmailMessage
from django.utils.encoding import force_str
from django.utils.http import parse_http_date_safe

from costmodel.core.units import DAY_S
from planner.core.moments import iso
from planner.core.outbound import Unreachable, connection_fault, posting
from planner.core.redaction import redacted
from planner.notifications.models import Delivery, Notification, Webhook

SECRET_PREFIX = "whsec_"
TIMEOUT_S = 15.0


@dataclass(frozen=True)
class Outcome:
    error: str = ""
    """Blank if it was delivered."""
    http_status: int | None = None
    retry_after_s: float = 0


def send(delivery: Delivery) -> Outcome:
    if delivery.webhook:
        return _post(delivery.notification, delivery.webhook)
    return _mail(delivery.notification, delivery.recipients)


def _mail(notification: Notification, recipients: list[str]) -> Outcome:
    if not settings.EMAIL_URL:
        return Outcome("The mail was not sent, since this worker has no EMAIL_URL.")
    try:
        EmailMessage(notification.subject, _text(notification), to=recipients).send()
    except (OSError, ValueError) as error:
        return Outcome(redacted(f"The mail was not sent: {_mail_fault(error)}"))
    return Outcome()


def _mail_fault(error: Exception) -> str:
    """The mail server's own reply is kept, since only it says what to change."""
    if isinstance(error, smtplib.SMTPResponseException):
        return f"the server answered {error.smtp_code}, {force_str(error.smtp_error, errors='replace')}"
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return "the server refused every recipient."
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return "the server does not offer the encryption or the sign-in that EMAIL_URL asks for."
    if isinstance(error, OSError):
        return f"the server could not be reached, as {connection_fault(error)}."
    return "an address is not valid."


def _post(notification: Notification, hook: Webhook) -> Outcome:
    payload = _for_slack(notification) if hook.format == Webhook.Format.SLACK else _standard(notification)
    body, message_id, sent_s = json.dumps(payload), notification.message_id, int(time.time())
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(sent_s),
        "webhook-signature": signature(hook.secret, message_id, sent_s, body),
    }
    allow_private = settings.ALLOW_PRIVATE_WEBHOOKS
    try:
        with posting(hook.url, allow_private=allow_private, timeout_s=TIMEOUT_S, headers=headers, content=body) as got:
            if got.is_success:
                return Outcome(http_status=got.status_code)
            return Outcome(_refusal(got.status_code), got.status_code, _seconds(got.headers.get("Retry-After", "")))
    except Unreachable as error:
        return Outcome(str(error))


def signature(secret: str, message_id: str, sent_s: int, body: str) -> str:
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    return f"v1,{base64.b64encode(hmac.digest(key, f'{message_id}.{sent_s}.{body}'.encode(), 'sha256')).decode()}"


def _standard(notification: Notification) -> dict[str, object]:
    words = {"subject": notification.subject, "text": notification.body, "url": _link(notification) or None}
    return {"type": notification.event, "timestamp": iso(notification.created_at), "data": notification.data | words}


def _for_slack(notification: Notification) -> dict[str, object]:
    """Escaping keeps users' text from making links and mentions, and the switches from being formatted or fetched."""
    text = html.escape(f"{notification.subject}\n\n{_text(notification)}", quote=False)
    return {"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _text(notification: Notification) -> str:
    return f"{notification.body}\n\n{_link(notification)}".rstrip()


def _link(notification: Notification) -> str:
    return settings.PUBLIC_URL and f"{settings.PUBLIC_URL}{notification.path}"


def _refusal(status: int) -> str:
    if status == HTTPStatus.GONE:
        return "The receiver answered 410, so this webhook was switched off."
    is_redirect = HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST
    return f"The receiver answered {status}." + " Redirects are not followed." * is_redirect


def _seconds(retry_after: str) -> float:
    """A `Retry-After` of seconds or a date, up to a day."""
    until_s = parse_http_date_safe(retry_after) or 0
    return min(max(float(retry_after) if retry_after.isdecimal() else until_s - time.time(), 0), DAY_S)
