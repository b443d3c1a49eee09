"""The `create_api_key` command."""

from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from recommender.models import ApiKey
from recommender.visitors.api_keys import issue_api_key


class Command(BaseCommand):
    help = "Create a key for the server API, and print it as the last line of standard output."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="The system that will use the key.")
        parser.add_argument(
            "--scope",
            action="append",
            choices=ApiKey.Scope.values,
            help="Repeat it for several scopes. Default: every scope.",
        )

    def handle(self, *args: Any, name: str, scope: list[str] | None, **options: Any) -> None:
        api_key = ApiKey(name=name.strip(), scopes=sorted(set(scope or ApiKey.Scope.values)))
        try:
            ApiKey._meta.get_field("name").clean(api_key.name, api_key)
        except ValidationError as error:
            raise CommandError(f"Invalid name: {' '.join(error.messages)}") from error
        token = issue_api_key(api_key)
        message = f"Created a key for {', '.join(api_key.scopes)}. It is shown only once."
        self.stderr.write(message, style_func=str)
        self.stdout.write(token)
