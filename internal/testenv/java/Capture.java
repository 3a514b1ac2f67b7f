import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.BufferedWriter;
import java.io.IOException;
import java.io.Reader;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.source.SourceRecord;

/**
 * Runs embedded Debezium until it is killed. Each three arguments are a connector: a file of its properties, the file to
 * write, and "records" for lines of topic, partition, headers, key and value, "avro" for those in Avro, or "values" for values alone.
 */
public class Capture {
    /** A record is listed with the partition that the Java client would choose among this many. */
    private static final int PARTITIONS = 3;

    public static void main(String[] arguments) throws IOException {
        for (int i = 0; i < arguments.length; i += 3) {
            Properties properties = new Properties();
            try (Reader in = Files.newBufferedReader(Path.of(arguments[i]))) {
                properties.load(in);
            }
            BufferedWriter out = Files.newBufferedWriter(Path.of(arguments[i + 1]));
            switch (arguments[i + 2]) {
                case "records" -> start(DebeziumEngine.create(Json.class), properties, out, Capture::inJson);
                case "avro" -> start(DebeziumEngine.create(Connect.class), properties, out, event -> inAvro(event.value()));
                default -> start(DebeziumEngine.create(Json.class), properties, out, ChangeEvent::value);
            }
        }
    }

    private static <T> void start(DebeziumEngine.Builder<T> builder, Properties properties, BufferedWriter out, Function<T, String> spell) {
        new Thread(builder
                .using(properties)
                .using((success, message, error) -> {
                    System.err.println(message);
                    System.exit(1);
                })
                .notifying((events, committer) -> {
                    try {
                        for (T event : events) {
                            String line = spell.apply(event);
                            if (line != null) {
                                out.write(line);
                                out.write('\n');
                            }
                        }
                        out.flush();
                    } catch (IOException e) {
                        throw new UncheckedIOException(e);
                    }
                    if (!events.isEmpty()) {
                        committer.markProcessed(events.get(events.size() - 1));
                    }
                    committer.markBatchFinished();
                })
                .build()).start();
    }

    private static String inJson(ChangeEvent<String, String> event) {
        int partition = event.key() == null ? 0 : BuiltInPartitioner.partitionForKey(event.key().getBytes(StandardCharsets.UTF_8), PARTITIONS);
        String headers = event.headers().stream().map(h -> "\"" + h.getKey() + "\":" + h.getValue()).collect(Collectors.joining(","));
        return "{\"topic\":\"" + event.destination() + "\",\"partition\":" + partition + ",\"headers\":{" + headers + "}"
                + ",\"key\":" + event.key() + ",\"value\":" + event.value() + "}";
    }

    private static String inAvro(SourceRecord r) {
        return "{\"topic\":\"" + r.topic() + "\",\"key\":" + inAvro(r.keySchema(), r.key()) + ",\"value\":" + inAvro(r.valueSchema(), r.value()) + "}";
    }

    private static String inAvro(Schema schema, Object value) {
        AvroData converter = new AvroData(100);
        return value == null ? "null" : AvroText.of(converter.fromConnectSchema(schema), converter.fromConnectData(schema, value));
    }
}
