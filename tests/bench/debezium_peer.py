"""Counts and discards a slot's changes with Debezium's embedded engine.

Arguments: the folder of its jars, the port, the password, and how many changes to expect.
Python is called once for each batch, so nearly all the time is the engine's.
"""

import os
import sys
from typing import Any

import jpype  # type: ignore[import-not-found]


def main() -> None:
    jars, port, password, expected = sys.argv[1:]
    jpype.startJVM(classpath=[f"{jars}/*"])
    settings = jpype.JClass("java.util.Properties")()
    for name, value in {
        "name": "peer",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "topic.prefix": "peer",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "postgres",
        "database.password": password,
        "database.dbname": "shop",
        "plugin.name": "pgoutput",
        "slot.name": "pgwitness_shop",
        "publication.name": "deedglass_pub",
        "publication.autocreate.mode": "disabled",
        "snapshot.mode": "no_data",
        # In its favour: it does not idle between polls, and below it serializes nothing.
        "poll.interval.ms": "10",
    }.items():
        settings.setProperty(name, value)
    left = int(expected)

    def handle_batch(events: Any, committer: Any) -> None:
        nonlocal left
        left -= events.size()
        if left <= 0:
            os._exit(0)
        committer.markBatchFinished()

    engine = "io.debezium.engine.DebeziumEngine"
    consumer = jpype.JProxy(f"{engine}$ChangeConsumer", {"handleBatch": handle_batch})
    builder = jpype.JClass(engine).create(jpype.JClass("io.debezium.embedded.Connect"))
    builder.using(settings).notifying(consumer).build().run()
    sys.exit(f"the engine stopped with {left} changes to go")


if __name__ == "__main__":
    main()
