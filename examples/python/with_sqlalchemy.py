"""Ships an order as an action, with SQLAlchemy: python with_sqlalchemy.py ORDER_ID"""

import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from uuid import uuid4

from sqlalchemy import create_engine, text
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from verdicts import require_clean

# The PG* variables name the server and the login.
engine = create_engine("postgresql+psycopg://")

BEGIN_ACTION = text(
    "SELECT deedglass.begin_action(:action_id, NULL, :agent_id, NULL, NULL),"
    " pg_logical_emit_message(true, 'pgwitness.footprint', CAST(:footprint AS text))"
)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    status: Mapped[str]


@contextmanager
def action(agent_id: str, *changes: Mapping[str, object]) -> Iterator[Session]:
    action_id, footprint = str(uuid4()), json.dumps({"v": 1, "changes": changes})
    with Session(engine) as session, session.begin():
        session.execute(
            BEGIN_ACTION, {"action_id": action_id, "agent_id": agent_id, "footprint": footprint}
        )
        yield session
    require_clean(action_id)


def ship(order_id: int) -> None:
    change = {
        "table": "public.orders",
        "operation": "update",
        "keys": [{"id": order_id}],
        "columns": ["status"],
    }
    with action("shipping-bot", change) as session:
        session.get_one(Order, order_id).status = "shipped"


if __name__ == "__main__":
    ship(int(sys.argv[1]))
