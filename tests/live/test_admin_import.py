"""Previewing, importing and undoing a large file in Chromium, with real background jobs."""

import pytest
from playwright.sync_api import expect

from hotels.importing.uploads.views import MAX_INLINE_BYTES
from tests.support.site import Site

pytestmark = pytest.mark.xdist_group("admin-import")
HOTEL_COUNT = 4500
JOB_TIMEOUT_MS = 90_000
CREATE_USER = "User.objects.create_superuser('ada', password='a long walk').pk"


@pytest.fixture(params=[False, pytest.param(True, marks=pytest.mark.celery)])
def demo(request):
    """Replace the shared demo site, whose generated hotels an import would delete."""
    with Site(**{} if request.param else {"REDIS_URL": ""}) as site:
        site.serve("serve", "--workers", 2).evaluate(CREATE_USER)
        if request.param:
            site.celery("worker", "--concurrency", 1)
        yield site


def test_large_file_is_mapped_imported_once_and_undone(demo, page, tmp_path):
    def upload_file(content):
        (path := tmp_path / "hotels.csv").write_text(content)
        page.goto("/admin/hotels/hotel/import/")
        page.get_by_label("File:").set_input_files(path)
        page.get_by_label("Currency:").fill("EUR")
        page.get_by_role("button", name="Preview", exact=True).click()

    def wait_for_text(text):
        expect(page.get_by_text(text).first).to_be_visible(timeout=JOB_TIMEOUT_MS)

    def check_layout(name):
        for width in 375, 1280:
            page.set_viewport_size({"width": width, "height": 900})
            page.screenshot(path=tmp_path / f"{name}-{width}.png", full_page=True)
            assert page.evaluate("document.documentElement.scrollWidth") <= width

    page.goto("/admin/")
    page.get_by_label("Username").fill("ada")
    page.get_by_label("Password").fill("a long walk")
    page.get_by_role("button", name="Sign In").click()
    page.wait_for_url("**/admin/")
    header = "id,name,city,PVP\n"
    rows = [
        f"h{n},Generated Hotel of the Long Test Avenue {n},Lyon,164\n" for n in range(HOTEL_COUNT)
    ]
    assert len("".join(rows)) > MAX_INLINE_BYTES
    upload_file(header + "".join(rows))
    expect(page.get_by_role("progressbar")).to_be_visible()
    wait_for_text("4,500 hotels added")
    page.get_by_label("PVP").select_option("price")
    page.get_by_role("button", name="Preview again").click()
    wait_for_text("Prices are in EUR")
    page.get_by_role("button", name="Import", exact=True).dblclick()
    wait_for_text("Imported: 4,500 hotels added")

    upload_file(header + rows[0].replace("164", "1.64") + rows[1] + "x,Orme,Lyon,90\n")
    expect(page.locator("#changed-hotels td")).to_have_text(["price", "164", "1.64"])
    check_layout("preview")
    page.get_by_role("button", name="Import", exact=True).dblclick()
    wait_for_text("Imported: 1 hotel added, 2 updated (1 changed, 1 unchanged)")
    assert demo.execute_sql("SELECT COUNT(*) FROM hotels_bulkchange") == [(2,)]

    page.get_by_role("link", name="History and undo").click()
    for number, summary in (2, "1 changed, 1 deleted"), (1, "4,500 deleted"):
        page.get_by_role("link", name=f"Import {number}").click()
        check_layout(f"import-{number}")
        page.get_by_role("button", name="Undo this import").dblclick()
        wait_for_text(f"Undone: {summary}.")
    assert demo.execute_sql("SELECT COUNT(*) FROM hotels_hotel") == [(0,)]
