"""The API tutorial and Swagger UI, against a real server."""

import os
import re
import subprocess

import pytest
from playwright.sync_api import expect

from tests.hotels.api.endpoints import get_operations
from tests.support.site import ROOT

pytestmark = pytest.mark.xdist_group("demo")


def test_tutorial_output_matches_its_comments(demo):
    (script,) = re.findall("```sh\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    environment = os.environ | {"API": f"{demo.url.rstrip('/')}/api/v1", "no_proxy": "127.0.0.1"}
    command = ["bash", "-euo", "pipefail", "-c", script]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert process.returncode == 0, process.stdout + process.stderr
    output_lines, expected_lines = process.stdout.splitlines(), re.findall(r"\S +# (.+)", script)
    assert "paris" in output_lines
    assert "null" not in process.stdout
    assert output_lines[-5:] == expected_lines


def test_swagger_ui_executes_a_request_without_third_parties(page):
    page.goto("/api/v1/docs/")
    expect(page.locator(".opblock")).to_have_count(len(get_operations()), timeout=30_000)
    page.get_by_text("Picks for this visitor").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"reasons"', timeout=30_000)
    assert page.external_urls == []
