import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicLong;

/** Counts and discards a slot's changes. Arguments: port, password, how many changes to expect. */
public final class DebeziumPeer {
    private DebeziumPeer() {}

    public static void main(String[] args) {
        Properties settings = new Properties();
        settings.setProperty("name", "peer");
        settings.setProperty("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
        settings.setProperty("offset.storage", "org.apache.kafka.connect.storage.MemoryOffsetBackingStore");
        settings.setProperty("topic.prefix", "peer");
        settings.setProperty("database.hostname", "127.0.0.1");
        settings.setProperty("database.port", args[0]);
        settings.setProperty("database.user", "postgres");
        settings.setProperty("database.password", args[1]);
        settings.setProperty("database.dbname", "shop");
        settings.setProperty("plugin.name", "pgoutput");
        settings.setProperty("slot.name", "pgwitness_shop");
        settings.setProperty("publication.name", "deedglass_pub");
        settings.setProperty("publication.autocreate.mode", "disabled");
        settings.setProperty("snapshot.mode", "no_data");
        // In its favour: no serialization, and no idling between polls.
        settings.setProperty("poll.interval.ms", "10");

        AtomicLong left = new AtomicLong(Long.parseLong(args[2]));
        DebeziumEngine.create(Connect.class)
                .using(settings)
                .notifying((events, committer) -> {
                    if (left.addAndGet(-events.size()) <= 0) {
                        Runtime.getRuntime().halt(0);
                    }
                    committer.markBatchFinished();
                })
                .build()
                .run();
        throw new IllegalStateException("the engine stopped with " + left + " changes to go");
    }
}
