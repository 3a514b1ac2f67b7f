import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs embedded Debezium until it has delivered a number of changes. Its arguments are a file of the connector's
 * properties, a broker's address or a JDBC URL, and that number. The JDBC sink gets its records with no broker in between.
 */
public class Deliver {
    private static long left;

    public static void main(String[] arguments) throws Exception {
        Properties properties = new Properties();
        try (Reader in = Files.newBufferedReader(Path.of(arguments[0]))) {
            properties.load(in);
        }
        left = Long.parseLong(arguments[2]);
        DebeziumEngine.Builder<?> builder = arguments[1].startsWith("jdbc:") ? toDatabase(properties, arguments[1]) : toKafka(properties, arguments[1]);
        builder.using((success, message, error) -> fail(message, error)).build().run();
    }

    private static void fail(String message, Throwable error) {
        System.err.println(message + ": " + error);
        Runtime.getRuntime().halt(1);
    }

    private static DebeziumEngine.Builder<ChangeEvent<byte[], byte[]>> toKafka(Properties properties, String broker) {
        KafkaProducer<byte[], byte[]> producer = new KafkaProducer<>(
                Map.of("bootstrap.servers", broker, "compression.type", "lz4", "batch.size", 1 << 19, "linger.ms", 20),
                new ByteArraySerializer(), new ByteArraySerializer());
        return DebeziumEngine.create(JsonByteArray.class).using(properties).notifying((events, committer) -> {
            for (ChangeEvent<byte[], byte[]> event : events) {
                producer.send(new ProducerRecord<>(event.destination(), event.key(), event.value()), (written, error) -> {
                    if (error != null) {
                        fail("a record is refused", error);
                    }
                });
            }
            if ((left -= events.size()) <= 0) {
                producer.flush();
                Runtime.getRuntime().halt(0);
            }
            committer.markBatchFinished();
        });
    }

    private static DebeziumEngine.Builder<ChangeEvent<SourceRecord, SourceRecord>> toDatabase(Properties properties, String url) throws ReflectiveOperationException {
        SinkTask sink = (SinkTask) Class.forName("io.debezium.connector.jdbc.JdbcSinkConnectorTask").getConstructor().newInstance();
        sink.start(Map.ofEntries(Map.entry("name", "sink"), Map.entry("connection.url", url), Map.entry("connection.username", "postgres"),
                Map.entry("connection.password", "none"), Map.entry("connection.provider", "org.hibernate.hikaricp.internal.HikariCPConnectionProvider"),
                Map.entry("insert.mode", "upsert"), Map.entry("delete.enabled", "true"), Map.entry("primary.key.mode", "record_key"),
                Map.entry("collection.name.format", "shop.orders"), Map.entry("batch.size", "8192"), Map.entry("use.reduction.buffer", "true")));
        return DebeziumEngine.create(Connect.class).using(properties).notifying((events, committer) -> {
            List<SinkRecord> records = new ArrayList<>();
            for (ChangeEvent<SourceRecord, SourceRecord> event : events) {
                SourceRecord r = event.value();
                records.add(new SinkRecord(r.topic(), 0, r.keySchema(), r.key(), r.valueSchema(), r.value(), --left));
            }
            sink.put(records);
            if (left <= 0) {
                sink.put(List.of()); // which throws what the last one has kept to itself
                Runtime.getRuntime().halt(0);
            }
            committer.markBatchFinished();
        });
    }
}
