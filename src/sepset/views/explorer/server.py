"""The explorer's server: on loopback only, for this machine's own browser, with no file but its own styles and script.

Django renders a `Page` for each request: for an address when it is opened, and for each action that page.js posts.
This module is also Django's URL configuration, and `guard` is its only middleware.
"""

import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from django.conf import settings
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.urls import path
from django.views.decorators.http import require_http_methods, require_safe

from sepset import kinds
from sepset.core.errors import InputError, SepsetError
from sepset.core.names import printable
from sepset.views.explorer.address import MODEL_FIELD, address_of, fingerprint
from sepset.views.explorer.pages import Page

MOST_BYTES = 20_000_000  # in a request
_LOOPBACK = "127.0.0.1"
_OWN_HOSTS = (_LOOPBACK, "localhost")
_TEMPLATES = Path(__file__).parent / "templates"
_STATIC_TYPES = {".css": "text/css", ".js": "text/javascript"}
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# Django's settings are one for the whole process, so each server puts its page in the request, under this key.
_SERVED_KEY = "sepset.page"
_ONE_AT_A_TIME = threading.Lock()  # Two tabs share a model's caches, and Graphviz is not safe on threads.

_View: TypeAlias = Callable[[HttpRequest], HttpResponse]


class _ServedPage(NamedTuple):
    """The one page that a server serves."""

    page: Page
    title: str
    fingerprint: str  # of its model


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


def _respond(request: HttpRequest) -> HttpResponse:
    served: _ServedPage = request.META[_SERVED_KEY]
    with _ONE_AT_A_TIME:
        return _open(served, request.GET) if request.method == "GET" else _act(served, request)


def _open(served: _ServedPage, form: QueryDict) -> HttpResponse:
    """The page at an address. If that cannot be followed, it is the opening page, with the reason."""
    try:
        context = served.page.context(form, None)
    except SepsetError as error:
        context = served.page.context(QueryDict(), None)
        context["error"] = f"The address was not followed: {printable(error)}."
    return _rendered(served, form, context)


def _act(served: _ServedPage, request: HttpRequest) -> HttpResponse:
    """The page after an action. Its `fields` are a query: the state, with the action's name and value."""
    if request.POST.get("showing") != served.fingerprint:
        message = f"That was not applied: the server has gone over to another model, {served.title}."
        return _refusal(message, status=409)
    form = QueryDict(request.POST.get("fields"))
    try:
        context = served.page.context(form, request.FILES.get("file"))
    except SepsetError as error:
        return _refusal(f"That was not applied: {printable(error)}.", status=400)
    return _rendered(served, form, context)


def _rendered(served: _ServedPage, form: QueryDict, context: dict[str, Any]) -> HttpResponse:
    messages = [context.get("error", "")]
    if form.get(MODEL_FIELD, served.fingerprint) != served.fingerprint:
        messages.insert(0, f"This address was made for another model. Its names were looked up in {served.title}.")
    framing = {
        "title": served.title,
        "fingerprint": served.fingerprint,
        "address": address_of(served.fingerprint, context["state"]),
        "error": " ".join(messages).strip(),
    }
    return HttpResponse(render_to_string(served.page.template, context | framing))


def handler500(request: HttpRequest) -> HttpResponse:
    """Django calls this, by its name, when a page fails."""
    traceback.print_exc()
    return _refusal("That was not applied, because of a fault in sepset. The terminal has the details.", status=500)


def _static_file(source: Path) -> _View:
    def respond(request: HttpRequest) -> HttpResponse:
        return HttpResponse(source.read_bytes(), content_type=f"{_STATIC_TYPES[source.suffix]}; charset=utf-8")

    return respond


urlpatterns = [
    path("", require_http_methods(["GET", "POST"])(_respond)),
    *(
        path(file.name, require_safe(_static_file(file)))
        for file in _TEMPLATES.iterdir()
        if file.suffix in _STATIC_TYPES
    ),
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
        raise InputError(f"this {kind.name} has no page to explore")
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
        DATA_UPLOAD_MAX_NUMBER_FIELDS=None,  # Each finding is a field.
        TIME_ZONE=None,
        USE_I18N=False,
    )


def make_server(model: object, data: object, title: str, port: int = 0) -> ThreadedWSGIServer:
    """A server of a model's page, bound and ready for `serve_forever`. Port 0 takes a free one."""
    _configure_django()
    application = get_wsgi_application()
    served = _ServedPage(page_for(model, data), printable(title), fingerprint(model))
    try:
        server = ThreadedWSGIServer((_LOOPBACK, port), _QuietRequestHandler)
    except OSError as error:
        raise InputError(f"port {port} cannot be opened: {error.strerror}") from None
    server.set_app(lambda environ, start_response: application(environ | {_SERVED_KEY: served}, start_response))
    return server
