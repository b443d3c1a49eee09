"""The process's gazetteer, which is rebuilt when `NamesVersion` changes."""

from threading import Lock, Thread
from uuid import UUID

from django.db import connection

from hotels.models import NamesVersion
from hotels.suggestions.gazetteer import Gazetteer

MAX_BLOCKING_REBUILD_NAMES = 20_000
"""A larger index is rebuilt in a thread, and requests use the previous one meanwhile."""


class GazetteerCache:
    """Holds one gazetteer, and lets one thread at a time build the next."""

    def __init__(self) -> None:
        self._current: tuple[UUID | None, Gazetteer] | None = None
        self._lock = Lock()

    def get(self) -> Gazetteer:
        version = next(iter(NamesVersion.objects.values_list("token", flat=True)), None)
        if current := self._current:
            if current[0] == version:
                return current[1]
            if len(current[1].index) > MAX_BLOCKING_REBUILD_NAMES:
                if not self._lock.locked():
                    Thread(target=self._rebuild_in_thread, args=[version], daemon=True).start()
                return current[1]
        return self._rebuild(version)

    def _rebuild(self, version: UUID | None) -> Gazetteer:
        # The version was read before the names, so a change in between causes another rebuild.
        with self._lock:
            if not self._current or self._current[0] != version:
                self._current = version, Gazetteer()
            return self._current[1]

    def _rebuild_in_thread(self, version: UUID | None) -> None:
        try:
            self._rebuild(version)
        finally:
            connection.close()


get_gazetteer = GazetteerCache().get
