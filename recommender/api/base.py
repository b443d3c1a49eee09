"""The base view: bearer authentication, JSON, input limits and the error envelope.

It sets every DRF policy itself, so it neither reads nor changes a host's DRF settings.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, cast

from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.metadata import SimpleMetadata
from rest_framework.permissions import SAFE_METHODS
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView

from recommender.api.authentication import BearerAuthentication, StaffAuthentication
from recommender.api.errors import handle_exception
from recommender.api.renderers import JSONObjectParser, JSONOnlyNegotiation, ORJSONRenderer
from recommender.api.serializers import reject_unknown_fields
from recommender.api.throttling import RequestThrottle
from recommender.exceptions import Refusal
from recommender.models import ApiKey, Visitor


class VisitorAPIView(APIView):
    """A view for visitors and accounts, which rejects any input that it does not declare."""

    authentication_classes: Sequence[type[BaseAuthentication]] = [BearerAuthentication]
    permission_classes = []
    parser_classes = [JSONObjectParser]
    renderer_classes = [ORJSONRenderer]
    content_negotiation_class = JSONOnlyNegotiation
    metadata_class = SimpleMetadata
    throttle_classes: Sequence[type[BaseThrottle]] = [RequestThrottle]
    versioning_class = None
    max_body_bytes = 256 * 1024
    query_fields: Collection[str] = ()
    """The query parameters of GET. No other method takes any."""
    body_fields: Collection[str] | None = ()
    """The body fields of POST and PUT. None if the handler rejects unknown fields itself."""

    @property
    def body(self) -> dict[str, Any]:
        """The parsed body, which the parser guarantees to be an object."""
        return cast("dict[str, Any]", self.request.data)

    @property
    def visitor(self) -> Visitor | None:
        return self.request.auth if isinstance(self.request.auth, Visitor) else None

    @property
    def account(self) -> Any:
        """The authenticated user, or None. Loading the user costs one query."""
        user = self.request.user
        return user if user and user.is_authenticated else None

    def require_token(self) -> None:
        """Raise a 401 error unless the request has a valid token."""
        if not self.request.successful_authenticator:
            raise exceptions.NotAuthenticated("Get a token from `POST visitors/`, and send it.")

    def require_visitor(self) -> Visitor:
        """Return the visitor. Raise a 401 error without a token, and a 403 without consent."""
        if visitor := self.visitor:
            return visitor
        self.require_token()
        message = "This account has not agreed to personalisation. Ask, then `POST visitors/`."
        raise Refusal(None, "no_consent", message, 403)

    def require_account(self) -> Any:
        """Return the user. Raise a 401 error without a token, and a 403 for a visitor's token."""
        if account := self.account:
            return account
        if self.visitor:
            raise Refusal(None, "account_required", "Sign in, and send the account's token.", 403)
        raise exceptions.NotAuthenticated("Sign in, and send the account's token.")

    def require_scope(self, scope: ApiKey.Scope) -> None:
        """Raise a 403 error unless the request has an API key with `scope`."""
        if not (isinstance(self.request.auth, ApiKey) and scope in self.request.auth.scopes):
            raise Refusal(None, "missing_scope", f"This API key lacks the scope `{scope}`.", 403)

    def require_staff(self, *permissions: str) -> None:
        """Raise an error unless the caller is staff with all of `permissions`, or a staff key."""
        if isinstance(self.request.auth, ApiKey):
            self.require_scope(ApiKey.Scope.STAFF)
            return
        account = self.require_account()
        if not (getattr(account, "is_staff", False) and account.has_perms(permissions)):
            message = f"This is for staff with the permissions {', '.join(permissions)}."
            raise Refusal(None, "staff_only", message, 403)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        content_length = str(request.META.get("CONTENT_LENGTH", ""))
        if content_length.isdecimal() and float(content_length) > self.max_body_bytes:
            raise Refusal(None, "too_large", f"The body is over {self.max_body_bytes} bytes.", 413)
        if not content_length and "HTTP_TRANSFER_ENCODING" in request.META:
            # Django would read a chunked body as empty, which would drop a search's filters.
            raise Refusal(None, "length_required", "Send a Content-Length, and no chunks.", 411)
        super().initial(request, *args, **kwargs)
        if request.method in self.allowed_methods:
            self.reject_unknown_input(request)

    def get_query_fields(self) -> Collection[str]:
        return self.query_fields

    def reject_unknown_input(self, request: Request) -> None:
        """Raise a `ValidationError` for a query parameter or body field that is not declared."""
        if request.META.get("QUERY_STRING"):
            query_fields = self.get_query_fields() if request.method in SAFE_METHODS else ()
            reject_unknown_fields(request.query_params, query_fields)
        body_fields = self.body_fields if request.method in ("POST", "PUT") else ()
        if body_fields is not None and request.META.get("CONTENT_LENGTH"):
            reject_unknown_fields(self.body, body_fields)

    def finalize_response(
        self, request: Request, response: Response, *args: Any, **kwargs: Any
    ) -> Response:
        response["Cache-Control"] = "private, no-store"
        if response.status_code == 401:
            response["WWW-Authenticate"] = "Bearer"
        return super().finalize_response(request, response, *args, **kwargs)

    def get_exception_handler(self) -> Callable[..., Response | None]:
        return handle_exception


class StaffAPIView(VisitorAPIView):
    """A view that also accepts API keys. Each handler must call `require_staff`."""

    authentication_classes: Sequence[type[BaseAuthentication]] = [StaffAuthentication]
