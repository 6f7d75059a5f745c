"""Takes the secrets out of text that is bound for a log."""

import re

REDACTED = "SECRET"

_SLASH = r"(?:/|%(?:25)?2F)"
_VALUE = r"""[^\s&;"'\\]+"""
_NAMED = r"(?:access_token|id_token|refresh_token|token|client_secret|code_verifier|password|sessionid)"
# Each has one group, which is what comes before the secret.
_FORMS = (
    rf"({_SLASH}(?:sign-in|welcome|calendar-feed){_SLASH}{{1,9}})[\w-]+",
    r"(rl_[0-9a-f]{8})[0-9a-f]+",  # An API token keeps the prefix by which it is listed and revoked.
    r"(whsec_)[\w+/=]+",
    r"(hooks\.slack\.com/)[\w/-]+",
    r"(\b(?:Bearer|Basic) )[\w.~+/=-]{16,}",
    rf"([?&](?:code|state)=){_VALUE}",
    rf"(\b{_NAMED}=){_VALUE}",
    rf"""(\b{_NAMED}\\?["']: ?\\?["']){_VALUE}""",
    r"(://[^\s/:@]*:)[^\s/@]+(?=@)",
)
_SECRET = re.compile("|".join(_FORMS), re.IGNORECASE)


def redacted(text: str) -> str:
    """Replaces the secrets of links, calendar feeds, tokens, sessions, sign-on, webhooks and servers' addresses."""
    return _SECRET.sub(lambda found: found[found.lastindex or 0] + REDACTED, text)
