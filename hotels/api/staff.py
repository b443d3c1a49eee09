"""Bulk import of hotels and offers. The serializers check types, and the importer the values."""

from collections.abc import Callable
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from hotels.api import offer_serializers, serializers
from hotels.api.schema import describe_endpoint
from hotels.importing.exchange_rates import write_exchange_rates
from hotels.importing.hotels import import_hotel_records
from hotels.importing.mapping.attributes import is_attribute_field
from hotels.importing.offer_rows import FileOptions, ImportResult
from hotels.importing.options import ImportOptions
from hotels.importing.rates import RateOptions, import_rate_records
from hotels.importing.rooms import import_room_records
from hotels.importing.storage.rooms import ROOM_FIELDS
from hotels.importing.stored_rates import list_stored_rates
from hotels.importing.uploads.views import IMPORT_PERMISSIONS
from hotels.models import Attribute, ExchangeRate, Hotel
from recommender.api.base import StaffAPIView
from recommender.api.errors import build_envelope, build_error
from recommender.host import Refusal
from recommender.tables.errors import ImportFileError, InvalidRowsError, RowErrors


class ImportView(StaffAPIView):
    """The base class of the import views, with a larger body limit."""

    max_body_bytes = 4 * 1024 * 1024
    body_fields = None


class HotelImportView(ImportView):
    """Adds, updates and retires hotels atomically. Staff only."""

    @describe_endpoint(
        "write_hotels",
        "Add, update and retire hotels: all of them, or none",
        {200: serializers.HotelsWrittenSerializer},
        request=serializers.HotelChangesSerializer,
        example={
            "dry_run": True,
            "hotels": [{"external_id": "h17", "name": "Le Tilleul", "destination": "Paris"}],
        },
    )
    def post(self, request: Request) -> Response:
        self.require_staff(*IMPORT_PERMISSIONS)
        body = serializers.HotelChangesSerializer().run_validation(self.body)
        options = ImportOptions(
            rating_scale=10,
            dry_run=body["dry_run"],
            user_id=request.user.pk,
            source="The staff API",
        )
        _flatten_attributes(body["hotels"])
        report = import_hotel_records(body["hotels"], options)
        if report.row_errors:
            return _build_row_errors_response("hotels", report.row_errors)
        if report.error_message:
            raise Refusal("hotels", "refused", report.error_message)
        external_ids = [hotel["external_id"] for hotel in body["hotels"]]
        id_pairs = Hotel.objects.filter(external_id__in=external_ids).values_list(
            "external_id", "pk"
        )
        return Response(
            {
                "written": report.written,
                "added": report.added,
                "updated": report.updated,
                **{
                    kind: report.counts.get(kind, 0) for kind in ("changed", "unchanged", "retired")
                },
                "changes": report.largest_changes,
                "sample_removed": report.sample_removed,
                "ids": dict(id_pairs),
            }
        )


class RateImportView(ImportView):
    """Reads nightly rates, and sets them atomically. Staff only."""

    query_fields = tuple(offer_serializers.RateQuerySerializer().fields)

    @describe_endpoint(
        "read_rates",
        "Read a hotel's room types and rates",
        {200: offer_serializers.StoredRatesSerializer},
        query=offer_serializers.RateQuerySerializer().fields,
    )
    def get(self, request: Request) -> Response:
        self.require_staff("hotels.change_hotel")
        query = offer_serializers.RateQuerySerializer().run_validation(request.query_params)
        if not (hotel := Hotel.objects.filter(external_id=query["external_id"]).first()):
            raise Refusal("external_id", "unknown_hotel", "No hotel has this external_id.")
        rooms = [
            {name: getattr(room, name) for name in ROOM_FIELDS}
            | {"external_id": hotel.external_id, "room_id": room.code}
            | {"price": room.price and float(room.price)}
            for room in hotel.room_types.order_by("pk")
        ]
        return Response(
            {
                "calendar": hotel.has_calendar,
                "currency": hotel.destination.currency,
                "rooms": rooms,
                "rates": list_stored_rates(hotel, query["first_night"], query["last_night"]),
            }
        )

    @describe_endpoint(
        "write_rates",
        "Price, close and reset nights: all of them, or none",
        {200: offer_serializers.RatesWrittenSerializer},
        request=offer_serializers.RateChangesSerializer,
        example={
            "dry_run": True,
            "rates": [{"external_id": "h17", "date": "2030-05-01", "price": 140}],
        },
    )
    def post(self, request: Request) -> Response:
        self.require_staff("hotels.change_hotel")
        body = offer_serializers.RateChangesSerializer().run_validation(self.body)
        rates = body.pop("rates")
        options = RateOptions(**body)
        return _run_import("rates", options, lambda: import_rate_records(rates, options))


class RoomImportView(ImportView):
    """Adds, updates and retires room types atomically. Staff only."""

    @describe_endpoint(
        "write_rooms",
        "Add, update and retire room types",
        {200: offer_serializers.RatesWrittenSerializer},
        request=offer_serializers.RoomChangesSerializer,
        example={
            "dry_run": True,
            "rooms": [{"external_id": "h17", "room_id": "DBL", "capacity": 2}],
        },
    )
    def post(self, request: Request) -> Response:
        self.require_staff("hotels.change_hotel")
        body = offer_serializers.RoomChangesSerializer().run_validation(self.body)
        rooms = body.pop("rooms")
        options = FileOptions(**body)
        return _run_import("rooms", options, lambda: import_room_records(rooms, options))


class ExchangeRateImportView(ImportView):
    """Sets exchange rates atomically. Staff only."""

    @describe_endpoint(
        "write_exchange_rates",
        "Set the value of one euro in other currencies",
        {200: offer_serializers.RatesWrittenSerializer},
        request=offer_serializers.ExchangeRateChangesSerializer,
        example={"dry_run": True, "date": "2027-01-04", "rates": {"USD": 1.1}},
    )
    def post(self, request: Request) -> Response:
        self.require_staff("hotels.change_hotel")
        body = offer_serializers.ExchangeRateChangesSerializer().run_validation(self.body)
        rates = [ExchangeRate(code, rate, body["date"]) for code, rate in body["rates"].items()]
        return _run_import(
            "rates",
            FileOptions(dry_run=body["dry_run"]),
            lambda: ImportResult(write_exchange_rates(rates, body["dry_run"]), RowErrors()),
        )


def _flatten_attributes(hotels: list[dict[str, Any]]) -> None:
    """Replace each hotel's `attributes` with import fields, and reject an undeclared key."""
    fields = {attribute.key: attribute.import_field for attribute in Attribute.objects.all()}
    for index, hotel in enumerate(hotels):
        for key, value in hotel.pop("attributes", {}).items():
            if not is_attribute_field(field := fields.get(key, key)):
                message = f"{key!r} is not declared. Write it as number:KEY or label:KEY."
                raise Refusal(f"hotels[{index}].attributes", "unknown", message)
            if isinstance(value, list | dict | bool):
                message = f"{key!r} must be a number, a string or null."
                raise Refusal(f"hotels[{index}].attributes", "invalid", message)
            hotel[field] = value


def _run_import(field: str, options: FileOptions, run: Callable[[], ImportResult]) -> Response:
    try:
        result = run()
    except InvalidRowsError as exception:
        return _build_row_errors_response(field, exception.row_errors)
    except ImportFileError as exception:
        raise Refusal(field, "refused", exception.message) from None
    skipped = _build_row_errors(field, result.row_errors)
    return Response({"written": not options.dry_run, "summary": result.summary, "skipped": skipped})


def _build_row_errors(field: str, row_errors: RowErrors) -> list[Any]:
    return [
        build_error(f"{field}[{index}]", "bad_row", message)
        for index, (_, message) in sorted(row_errors.rows.items())
    ]


def _build_row_errors_response(field: str, row_errors: RowErrors) -> Response:
    return Response(build_envelope(_build_row_errors(field, row_errors)), 400)
