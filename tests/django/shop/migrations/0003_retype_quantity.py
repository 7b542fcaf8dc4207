from typing import ClassVar

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies: ClassVar[list[tuple[str, str]]] = [("shop", "0002_rename_total")]
    operations: ClassVar[list[migrations.operations.base.Operation]] = [
        migrations.AlterField("Order", "quantity", models.BigIntegerField())
    ]
