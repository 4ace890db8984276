import com.fasterxml.jackson.core.*;
import java.io.*;
import java.util.Random;

/** Writes records as JSON with Jackson's generator, and reads them back with its streaming parser. */
public class Jackson {
    static byte[] write(JsonFactory factory) throws IOException {
        Random random = new Random(1);
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (JsonGenerator out = factory.createGenerator(bytes)) {
            out.writeStartArray();
            for (int id = 0; id < 2000; id++) {
                out.writeStartObject();
                out.writeNumberField("id", id);
                out.writeStringField("customer", "Zo\u00eb \"" + Integer.toString(random.nextInt(1 << 30), 36) + '"');
                out.writeBooleanField("paid", random.nextBoolean());
                out.writeNumberField("price", random.nextInt(100_000) / 100.0);
                out.writeArrayFieldStart("items");
                for (int left = random.nextInt(6); left > 0; left--) out.writeNumber(random.nextLong() >> random.nextInt(8, 64));
                out.writeEndArray();
                out.writeEndObject();
            }
            out.writeEndArray();
        }
        return bytes.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        JsonFactory factory = new JsonFactory();
        Harness.serve(() -> {
            try (JsonParser in = factory.createParser(write(factory))) {
                long checksum = 0;
                for (JsonToken token; (token = in.nextToken()) != null; )
                    checksum = 31 * checksum + switch (token) {
                        case FIELD_NAME, VALUE_STRING -> in.getText().hashCode();
                        case VALUE_NUMBER_INT -> in.getLongValue();
                        case VALUE_NUMBER_FLOAT -> Double.doubleToLongBits(in.getDoubleValue());
                        default -> token.ordinal();
                    };
                return checksum;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }
}
