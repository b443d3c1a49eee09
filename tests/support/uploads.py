"""Requests to the admin's import page."""

from django.core.files.uploadedfile import SimpleUploadedFile

IMPORT_URL = "/admin/hotels/hotel/import/"
CSV_CONTENT = (
    b"name,city,price,lat,lon\n<b>Orme</b>,Lyon,80,45,4\nB,Lyon,90,45.01,4\nC,Lyon,99,45.02,4"
)


def preview_import(client, content=CSV_CONTENT, **options):
    data = {"file": SimpleUploadedFile("h.csv", content), **options}
    return client.post(IMPORT_URL, data, follow=True)


def submit_preview(page, **changes):
    """Submit the form of `page` with its displayed values and `changes`."""
    data = {field.name: field.value() for field in page.context["form"] if field.value()}
    return page.client.post(page.request["PATH_INFO"], data | changes, follow=True)


def confirm_import(page, **changes):
    return submit_preview(page, confirm="1", **changes)
