import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Prints the committed records of some topics, as Capture lists them. The arguments are a broker, a schema
 * registry, the start of the topics' names, and "latest" to read each value as its subject's last version.
 */
public class ReadAvro {
    private static final Map<String, Schema> SCHEMAS = new HashMap<>();
    private static String registry;

    public static void main(String[] arguments) throws IOException {
        registry = arguments[1];
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        try (KafkaConsumer<byte[], byte[]> consumer = new KafkaConsumer<>(
                Map.of("bootstrap.servers", arguments[0], "isolation.level", "read_committed"),
                new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            List<TopicPartition> partitions = consumer.listTopics().values().stream().flatMap(List::stream)
                    .filter(p -> p.topic().startsWith(arguments[2])).map(p -> new TopicPartition(p.topic(), p.partition())).toList();
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
                for (ConsumerRecord<byte[], byte[]> r : consumer.poll(Duration.ofMillis(100))) {
                    Schema reader = arguments[3].equals("latest") ? schema("/subjects/" + r.topic() + "-value/versions/latest") : null;
                    out.println("{\"topic\":\"" + r.topic() + "\",\"key\":" + read(r.key(), null) + ",\"value\":" + read(r.value(), reader) + "}");
                }
            }
        }
    }

    private static String read(byte[] framed, Schema reader) throws IOException {
        if (framed == null) {
            return "null";
        }
        Schema writer = schema("/schemas/ids/" + ByteBuffer.wrap(framed).getInt(1));
        Schema wanted = reader == null ? writer : reader;
        BinaryDecoder decoder = DecoderFactory.get().binaryDecoder(framed, 5, framed.length - 5, null);
        Object datum = new GenericDatumReader<>(writer, wanted).read(null, decoder);
        if (framed[0] != 0 || !decoder.isEnd()) {
            throw new IOException("a record is not framed as Confluent's are");
        }
        return AvroText.of(wanted, datum);
    }

    private static Schema schema(String path) throws IOException {
        if (!SCHEMAS.containsKey(path)) {
            try (var in = URI.create(registry + path).toURL().openStream()) {
                SCHEMAS.put(path, new Schema.Parser().parse(new ObjectMapper().readTree(in).get("schema").asText()));
            }
        }
        return SCHEMAS.get(path);
    }
}
