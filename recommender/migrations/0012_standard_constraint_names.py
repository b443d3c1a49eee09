import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("recommender", "0011_standard_names"),
    ]

    operations = [
        migrations.AlterModelOptions(
            name="covieweditems",
            options={},
        ),
        migrations.AlterModelOptions(
            name="ratelimitcounter",
            options={},
        ),
        migrations.RemoveConstraint(
            model_name="covieweditems",
            name="companions_once",
        ),
        migrations.RemoveConstraint(
            model_name="populationpin",
            name="one_hold_each",
        ),
        migrations.AlterField(
            model_name="cachedranking",
            name="visitor",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="cached_rankings",
                to="recommender.visitor",
            ),
        ),
        migrations.AlterField(
            model_name="posterior",
            name="sampling_mode",
            field=models.PositiveSmallIntegerField(choices=[(1, "approximate"), (2, "full")]),
        ),
        migrations.AlterField(
            model_name="tombstone",
            name="visitor",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="tombstones",
                to="recommender.visitor",
            ),
        ),
        migrations.AddConstraint(
            model_name="covieweditems",
            constraint=models.UniqueConstraint(fields=("catalogue", "item"), name="co_viewed_once"),
        ),
        migrations.AddConstraint(
            model_name="populationpin",
            constraint=models.UniqueConstraint(
                fields=("catalogue", "strategy"), name="one_pin_each"
            ),
        ),
    ]
