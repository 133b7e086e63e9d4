"""The server: on loopback only, for this machine's own browser, with no file but its own two."""

from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_http_methods, require_safe

from sepset import kinds
from sepset.core.errors import InputError, SepsetError
from sepset.views.explorer.pages import Page, shown

MOST_BYTES = 20_000_000  # in a request
_TEMPLATES = Path(__file__).parent / "templates"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _text(message: str, status: int) -> Any:
    return HttpResponse(message, "text/plain; charset=utf-8", status)


def guard(respond: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Another site's page can send requests to loopback, or have its own name lead there. Both are refused."""

    def guarded(request: Any) -> Any:
        host, length = request.headers.get("Host", ""), request.headers.get("Content-Length") or "0"
        own = {f"{name}:{request.META['SERVER_PORT']}" for name in ("127.0.0.1", "localhost")}
        if host not in own or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            return _text("This page answers only its own address.", 403)
        if not length.isdecimal() or int(length) > MOST_BYTES:
            return _text(f"The page takes up to {MOST_BYTES / 1e6:g} MB; use `sepset decode`.", 413)
        response = respond(request)
        for name, value in _HEADERS.items():
            response[name] = value
        return response

    return guarded


def _page(request: Any) -> Any:
    page, title = request.META["sepset.page"]
    try:
        context = page.context(request.POST, request.FILES.get("file"))
    except SepsetError as error:
        return _text(shown(error), 400)
    return HttpResponse(
        render_to_string(page.template, context | {"title": title, "whole": "HX-Request" not in request.headers})
    )


def _file(source: Any, kind: str) -> Any:
    return require_safe(lambda request: HttpResponse(source.read_bytes(), f"text/{kind}; charset=utf-8"))


urlpatterns = [
    path("", require_http_methods(["GET", "POST"])(_page)),
    path("page.css", _file(_TEMPLATES / "page.css", "css")),
    path("htmx.js", _file(files("django_htmx") / "static/django_htmx/htmx-2.min.js", "javascript")),
]


class _Handler(WSGIRequestHandler):  # type: ignore[misc]
    disable_nagle_algorithm = True  # It would hold each answer back for 40 ms.

    def log_message(self, *_: Any) -> None:
        pass


def page_for(model: object, data: object) -> Page:
    """The page that a model's entry in `sepset.kinds` names."""
    kind = kinds.of(model)
    if kind.page is None:
        raise InputError(f"a {kind.name} has no page to explore")
    page_class: Callable[..., Page] = kinds.resolve(kind.page)
    return page_class(model, data) if kind.page_takes_data else page_class(model)


def make_server(model: Any, data: Any, title: str, port: int = 0) -> Any:
    """Bound and ready for `serve_forever`. Port 0 takes a free one."""
    if not settings.configured:
        settings.configure(
            ALLOWED_HOSTS=["127.0.0.1", "localhost"],
            ROOT_URLCONF=__name__,
            MIDDLEWARE=[f"{__name__}.guard"],
            TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": [_TEMPLATES]}],
            DATA_UPLOAD_MAX_MEMORY_SIZE=MOST_BYTES,
            TIME_ZONE=None,
            USE_I18N=False,
        )
    django, page = get_wsgi_application(), (page_for(model, data), shown(title))
    try:
        server = ThreadedWSGIServer(("127.0.0.1", port), _Handler)
    except OSError as error:
        raise InputError(f"port {port} cannot be opened: {error.strerror}") from None
    server.set_app(lambda environ, start: django(environ | {"sepset.page": page}, start))
    return server
