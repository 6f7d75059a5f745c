"""Token authentication, and the permission that refuses writes with a read-only token."""

import base64
from typing import Any, cast

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.permissions import SAFE_METHODS, BasePermission
from rest_framework.request import Request

from planner.accounts.credentials import valid_token
from planner.accounts.models import Token, User


class TokenAuthentication(BaseAuthentication):
    """Accepts a Bearer token, or the token as a Basic password, which is all that Excel can store."""

    def authenticate(self, request: Request) -> tuple[User, Token] | None:
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        if not scheme:
            return None
        if scheme.lower() not in ("bearer", "basic"):
            raise AuthenticationFailed("Send the header as Authorization: Bearer TOKEN.")
        token = valid_token(credentials.strip() if scheme.lower() == "bearer" else _basic_password(credentials))
        if token is None:
            raise AuthenticationFailed("This token is unknown or has expired. Make one with: ridgeline token create")
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return 'Bearer realm="Ridgeline"'


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": "Also accepted as the password of Basic auth."}


class TokenMayWrite(BasePermission):
    message = "This token is read-only. Use another to change things."

    def has_permission(self, request: Request, view: object) -> bool:
        return request.method in SAFE_METHODS or not (isinstance(request.auth, Token) and request.auth.read_only)


def current_user(request: Request) -> User:
    """The request's authenticated user. Call it only in views that refuse anonymous requests."""
    return cast(User, request.user)


def _basic_password(credentials: str) -> str:
    try:
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return ""
