"""The explorer's server: on loopback only, for this machine's own browser, with no file but its own two.

Django renders a `Page` for each request, and htmx swaps the new view into the browser's page. This module is also
Django's URL configuration, and `guard` is its only middleware.
"""

from collections.abc import Callable
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple, TypeAlias

from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_http_methods, require_safe

from sepset import kinds
from sepset.core.errors import InputError, SepsetError
from sepset.core.names import printable
from sepset.views.explorer.pages import Page

MOST_BYTES = 20_000_000  # in a request
_LOOPBACK = "127.0.0.1"
_OWN_HOSTS = (_LOOPBACK, "localhost")
_TEMPLATES = Path(__file__).parent / "templates"
_HTMX = resources.files("django_htmx") / "static/django_htmx/htmx-2.min.js"
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Django's settings are one for the whole process, so each server puts its page in the request, under this key.
_SERVED_KEY = "sepset.page"

_View: TypeAlias = Callable[[HttpRequest], HttpResponse]


class _ServedPage(NamedTuple):
    """The one page that a server serves."""

    page: Page
    title: str


def _refusal(message: str, status: int) -> HttpResponse:
    return HttpResponse(message, content_type="text/plain; charset=utf-8", status=status)


def _is_from_own_page(request: HttpRequest) -> bool:
    """Another site's page can send requests to loopback, or have its own name lead there. This tells both."""
    port = request.META["SERVER_PORT"]
    host = request.headers.get("Host", "")
    if host not in [f"{name}:{port}" for name in _OWN_HOSTS]:
        return False
    return request.headers.get("Origin") in (None, f"http://{host}")


def guard(respond: _View) -> _View:
    """Middleware that refuses a request from another site or one that is too large, and adds the security headers."""

    def guarded(request: HttpRequest) -> HttpResponse:
        if not _is_from_own_page(request):
            return _refusal("This page answers only its own address.", status=403)
        length = request.headers.get("Content-Length") or "0"
        if not length.isdecimal() or int(length) > MOST_BYTES:
            return _refusal(f"The page takes up to {MOST_BYTES / 1e6:g} MB; use `sepset decode`.", status=413)
        response = respond(request)
        for name, value in _SECURITY_HEADERS.items():
            response[name] = value
        return response

    return guarded


def _render_page(request: HttpRequest) -> HttpResponse:
    served: _ServedPage = request.META[_SERVED_KEY]
    try:
        context = served.page.context(request.POST, request.FILES.get("file"))
    except SepsetError as error:
        return _refusal(printable(error), status=400)
    # htmx asks only for the view, so a template may leave out what never changes.
    framing = {"title": served.title, "whole": "HX-Request" not in request.headers}
    return HttpResponse(render_to_string(served.page.template, context | framing))


def _static_file(source: Traversable, content_type: str) -> _View:
    def respond(request: HttpRequest) -> HttpResponse:
        return HttpResponse(source.read_bytes(), content_type=f"{content_type}; charset=utf-8")

    return respond


urlpatterns = [
    path("", require_http_methods(["GET", "POST"])(_render_page)),
    path("page.css", require_safe(_static_file(_TEMPLATES / "page.css", "text/css"))),
    path("htmx.js", require_safe(_static_file(_HTMX, "text/javascript"))),
]


class _QuietRequestHandler(WSGIRequestHandler):  # type: ignore[misc]
    """Answers at once, and logs nothing."""

    disable_nagle_algorithm = True  # It would hold each answer back for 40 ms.

    def log_message(self, *_: object) -> None:
        pass


def page_for(model: object, data: object) -> Page:
    """The page that a model's entry in `sepset.kinds` names."""
    kind = kinds.of(model)
    if kind.page is None:
        raise InputError(f"a {kind.name} has no page to explore")
    page_class: Callable[..., Page] = kinds.resolve(kind.page)
    return page_class(model, data) if kind.page_takes_data else page_class(model)


def _configure_django() -> None:
    if settings.configured:
        return
    settings.configure(
        ALLOWED_HOSTS=list(_OWN_HOSTS),
        ROOT_URLCONF=__name__,
        MIDDLEWARE=[f"{__name__}.guard"],
        TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [_TEMPLATES]}],
        DATA_UPLOAD_MAX_MEMORY_SIZE=MOST_BYTES,
        TIME_ZONE=None,
        USE_I18N=False,
    )


def make_server(model: object, data: object, title: str, port: int = 0) -> ThreadedWSGIServer:
    """A server of a model's page, bound and ready for `serve_forever`. Port 0 takes a free one."""
    _configure_django()
    application = get_wsgi_application()
    served = _ServedPage(page_for(model, data), printable(title))
    try:
        server = ThreadedWSGIServer((_LOOPBACK, port), _QuietRequestHandler)
    except OSError as error:
        raise InputError(f"port {port} cannot be opened: {error.strerror}") from None
    server.set_app(lambda environ, start_response: application(environ | {_SERVED_KEY: served}, start_response))
    return server
