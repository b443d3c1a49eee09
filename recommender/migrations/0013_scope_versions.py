"""Version the items of each scope separately."""

from typing import Any

from django.db import migrations, models


def copy_items_versions(apps: Any, schema_editor: Any) -> None:
    """Start every scope at its catalogue's version, so that no earlier cache key is reused."""
    alias = schema_editor.connection.alias
    scope_versions = apps.get_model("recommender", "ScopeVersion").objects.using(alias)
    for state in apps.get_model("recommender", "CatalogueState").objects.using(alias):
        scope_versions.create(catalogue=state.name, scope="*", items_version=state.items_version)


class Migration(migrations.Migration):
    dependencies = [
        ("recommender", "0012_standard_constraint_names"),
    ]

    operations = [
        migrations.AlterField(
            model_name="cataloguestate",
            name="state_version",
            field=models.BigIntegerField(
                default=0, help_text="Rises with a new population, rule or experiment."
            ),
        ),
        migrations.CreateModel(
            name="ScopeVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("catalogue", models.CharField(max_length=100)),
                ("scope", models.CharField(blank=True, max_length=200)),
                ("items_version", models.BigIntegerField(default=0)),
                ("overrides_version", models.BigIntegerField(default=0)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("catalogue", "scope"), name="unique_scope_version"
                    )
                ],
            },
        ),
        migrations.RunPython(copy_items_versions, migrations.RunPython.noop),
    ]
