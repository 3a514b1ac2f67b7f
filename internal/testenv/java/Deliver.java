import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.JsonByteArray;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Runs embedded Debezium until it has delivered a number of changes. Its arguments are a file of the connector's
 * properties, a broker's address, and that number.
 */
public class Deliver {
    private static long left;

    public static void main(String[] arguments) throws Exception {
        Properties properties = new Properties();
        try (Reader in = Files.newBufferedReader(Path.of(arguments[0]))) {
            properties.load(in);
        }
        left = Long.parseLong(arguments[2]);
                toKafka(properties, arguments[1]).using((success, message, error) -> fail(message, error)).build().run();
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
}
