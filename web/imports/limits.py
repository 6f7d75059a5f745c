"""Middleware that refuses oversized uploads by their Content-Length, since Django spools files before any view runs."""

from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from planner.accounts.access import can_write
from planner.capacity.usage.importing import MAX_BYTES as LARGEST_IMPORT_BYTES
from web.errors import error_page
from web.middleware import View


def refuse_huge_uploads(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        if request.content_type != "multipart/form-data" or request.path.startswith("/api/"):
            return get_response(request)
        stated = request.headers.get("Content-Length", "")
        file_bytes = (int(stated) if stated.isdecimal() else 0) - settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if file_bytes > LARGEST_IMPORT_BYTES:
            return error_page(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "No import takes a file this large.", request)
        if file_bytes > 0 and not (request.user.is_authenticated and can_write(request.user)):
            return error_page(HTTPStatus.FORBIDDEN, "Sign in as a member or an admin to send a file.", request)
        return get_response(request)

    return middleware
