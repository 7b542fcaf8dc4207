from typing import ClassVar

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies: ClassVar[list[tuple[str, str]]] = [("shop", "0003_retype_quantity")]
    operations: ClassVar[list[migrations.operations.base.Operation]] = [
        migrations.AddField("Order", "priority", models.IntegerField(default=0))
    ]
