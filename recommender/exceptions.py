"""Exceptions that report a caller's error."""


class Refusal(Exception):  # noqa: N818 (the name is public)
    """An invalid request. The API responds with its `field`, `code`, message and HTTP `status`."""

    def __init__(self, field: str | None, code: str, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.field, self.code, self.status = field, code, status


class VisitorErasedError(Refusal):
    """A concurrent request deleted the visitor after this request had loaded it."""

    def __init__(self) -> None:
        super().__init__(None, "visitor_erased", "This visitor has just been erased.", 401)
