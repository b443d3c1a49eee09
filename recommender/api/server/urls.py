"""The routes of the server API, which `api_urls` mounts under `server/`."""

from recommender.api.server import events, users
from recommender.api.server.base import ServerView
from recommender.api.server.rankings import ServerRankingsView

SERVER_ROUTES: dict[str, type[ServerView]] = {
    "rankings/": ServerRankingsView,
    "events/": events.ServerEventsView,
    "users/merge/": users.UserMergeView,
    "users/export/": users.UserExportView,
    "users/erase/": users.UserErasureView,
}
