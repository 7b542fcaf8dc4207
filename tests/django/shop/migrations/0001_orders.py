from typing import ClassVar

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies: ClassVar[list[tuple[str, str]]] = []
    operations: ClassVar[list[migrations.operations.base.Operation]] = [
        migrations.CreateModel(
            "Order",
            [
                ("id", models.BigAutoField(primary_key=True)),
                ("total", models.IntegerField()),
                ("quantity", models.IntegerField()),
                ("status", models.CharField(max_length=20)),
                ("updated_at", models.DateTimeField(null=True)),
            ],
        )
    ]
