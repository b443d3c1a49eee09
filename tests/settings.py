"""Django settings for the test suite."""

import atexit
import os
import shutil
import tempfile

# The shell may export the variables of a real site.
for name in [name for name in os.environ if name.startswith("INNKLING_")]:
    del os.environ[name]
os.environ["INNKLING_DATA_DIR"] = tempfile.mkdtemp(prefix="innkling-test-")
atexit.register(shutil.rmtree, os.environ["INNKLING_DATA_DIR"], ignore_errors=True)

from config.settings import *  # noqa: E402, F403
from config.settings import DATA_DIR, DATABASES, INSTALLED_APPS  # noqa: E402

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A real file, as in production: the in-memory default locks differently between threads.
    DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}

# Background work is tested against real server and worker processes, in tests/live.
RECOMMENDER = {"BACKGROUND": "off", "CONSENT_WORDING": "site-1", "IDLE_VISITOR_DAYS": 180}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
INSTALLED_APPS = [*INSTALLED_APPS, "tests.bookshop"]
ROOT_URLCONF = "tests.urls"
