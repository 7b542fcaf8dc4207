from typing import ClassVar

from django.db import migrations


class Migration(migrations.Migration):
    dependencies: ClassVar[list[tuple[str, str]]] = [("shop", "0001_orders")]
    operations: ClassVar[list[migrations.operations.base.Operation]] = [
        migrations.RenameField("Order", "total", "amount")
    ]
