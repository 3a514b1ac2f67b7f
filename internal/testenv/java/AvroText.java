import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.Encoder;
import org.apache.avro.io.EncoderFactory;

/** Spells Avro's data as JSON, with the text of its schema. */
final class AvroText {
    static String of(Schema schema, Object datum) {
        try {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            Encoder encoder = EncoderFactory.get().jsonEncoder(schema, bytes);
            new GenericDatumWriter<>(schema).write(datum, encoder);
            encoder.flush();
            return "{\"schema\":" + schema + ",\"payload\":" + bytes.toString("UTF-8") + "}";
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
