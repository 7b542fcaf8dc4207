"""Ships an order as an action, with Django: python with_django.py ORDER_ID"""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from uuid import uuid4

import django
from django.conf import settings
from django.db import connection, models, transaction

from verdicts import require_clean

# In a project, settings.py does this. The other PG* variables name the server and the login.
DATABASE = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
settings.configure(DATABASES={"default": DATABASE})
django.setup()


class Order(models.Model):
    status: "models.TextField[str, str]" = models.TextField()

    class Meta:
        app_label = "shop"
        db_table = "orders"


@contextmanager
def action(agent_id: str, *changes: Mapping[str, object]) -> Iterator[None]:
    action_id = str(uuid4())
    # `durable` refuses to nest, since an outer transaction would put the commit off past the wait.
    with transaction.atomic(durable=True):
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT deedglass.begin_action(%s, NULL, %s, NULL, NULL),"
                " pg_logical_emit_message(true, 'pgwitness.footprint', %s::text)",
                [action_id, agent_id, json.dumps({"v": 1, "changes": changes})],
            )
        yield
    require_clean(action_id)


def ship(order_id: int) -> None:
    change = {
        "table": "public.orders",
        "operation": "update",
        "keys": [{"id": order_id}],
        "columns": ["status"],
    }
    with action("shipping-bot", change):
        Order.objects.filter(pk=order_id).update(status="shipped")


if __name__ == "__main__":
    ship(int(sys.argv[1]))
