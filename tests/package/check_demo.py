"""Start the installed `innkling demo` in an empty directory and request its pages, for CI."""

import html
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

BROWSER = build_opener(ProxyHandler({}), HTTPCookieProcessor())


def wait_for_url(server, log_path):
    deadline = time.monotonic() + 240
    while not (match := re.search(r"http://127\.0\.0\.1:\d+/", log_path.read_text())):
        assert server.poll() is None, "The server exited before printing its URL."
        assert time.monotonic() < deadline, "Timed out after 240 s waiting for the server's URL."
        time.sleep(0.1)
    return match[0]


def check_pages(base_url, password):
    assets = set()

    def fetch_page(url, **form):
        body = urlencode(form).encode() or None
        with BROWSER.open(urljoin(base_url, html.unescape(url)), body, timeout=60) as response:
            text = response.read().decode(errors="replace")
        if response.headers.get_content_type() == "text/html":
            assets.update(re.findall(r'"(/static/[^"]+\.\w+)"', text))
        return text

    search = fetch_page(re.search(r'href="(/destinations/[^"]+)"', fetch_page("/"))[1])
    # Only the cards, which are in Jinja, link to hotels.
    assert "<h1" in fetch_page(re.search(r'href="(/hotels/\d[^"]*)"', search)[1])
    assert '"results"' in fetch_page("/api/v1/hotels/?destination=paris")
    assert "/static/" in fetch_page("/api/v1/docs/")
    form = fetch_page("/accounts/login/")
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', form)[1]
    fetch_page("/accounts/login/", login="admin", password=password, csrfmiddlewaretoken=token)
    pages = set(re.findall(r'href="(/admin/(?:recommender|hotels)/\w+/)"', fetch_page("/admin/")))
    assert {"/admin/hotels/hotel/", "/admin/recommender/visitor/"} <= pages, pages
    for page in pages:
        assert 'id="content"' in fetch_page(page), page
    assert {"admin", "hotels", "recommender"} <= {asset.split("/")[2] for asset in assets}, assets
    for asset in sorted(assets):
        assert fetch_page(asset), asset
    print(f"The demo serves its pages, {len(pages)} admin pages and {len(assets)} static files.")


with tempfile.TemporaryDirectory() as directory:
    log_path = Path(directory, "log")
    command = [Path(sys.executable).with_name("innkling"), "demo", "--port", "0", "--workers", "1"]
    with log_path.open("w") as output:
        server = subprocess.Popen(
            command, cwd=directory, stdout=output, stderr=output, start_new_session=True
        )
    try:
        base_url = wait_for_url(server, log_path)
        check_pages(base_url, re.search(r"with the password (\S+)", log_path.read_text())[1])
        assert "Traceback" not in log_path.read_text()
    except BaseException:
        print(log_path.read_text())
        raise
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()
