"""Create and drive a new Django project. This module imports only the standard library."""

import subprocess
import sys

HOST_CODE = {
    "config/settings.py": """
INSTALLED_APPS += ["shop", "users"]
ALLOWED_HOSTS = ["testserver"]
""",
    "config/urls.py": """
from django.views.generic import ListView
from shop.models import Plant
home = ListView.as_view(model=Plant, template_name="shop/home.html", context_object_name="plants")
urlpatterns += [path("", home)]
""",
    "shop/models.py": """
class Plant(models.Model):
    price, height = models.FloatField(), models.IntegerField()
    kind = models.CharField(max_length=20)
    def __str__(self):
        return f"{self.height} cm"
    def get_absolute_url(self):
        return f"/plants/{self.pk}/"
""",
}
"""What the guide assumes that a host has before it adds the plugin."""


def create_project(directory):
    """Run `startproject` and `startapp`, which refuse a name that an installed package uses."""
    for command in ["startproject", "config", "."], ["startapp", "users"], ["startapp", "shop"]:
        subprocess.run([sys.executable, "-I", "-m", "django", *command], cwd=directory, check=True)


def append_code(directory, code_by_path):
    for path, code in code_by_path.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        with (directory / path).open("a") as file:
            file.write(code)


def run_command(directory, *arguments, expected_status=0):
    """Run a management command, assert its exit status, and return its output."""
    process = subprocess.run(
        [sys.executable, "manage.py", *arguments],
        cwd=directory,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=180,
    )
    assert process.returncode == expected_status, process.stdout
    return process.stdout


def run_script(directory, code):
    return run_command(directory, "shell", "--no-imports", "-c", code)
