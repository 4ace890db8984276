import com.jcraft.jzlib.*;
import java.io.*;
import java.util.Random;

/** Compresses and expands text with JZlib. */
public class Zlib {
    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        StringBuilder words = new StringBuilder();
        while (words.length() < 100_000) words.append(Integer.toString(random.nextInt(1 + random.nextInt(3000)) * 7919, 36)).append(' ');
        byte[] text = words.toString().getBytes();
        Harness.serve(() -> {
            try {
                ByteArrayOutputStream packed = new ByteArrayOutputStream();
                try (OutputStream out = new DeflaterOutputStream(packed)) { out.write(text); }
                return packed.size() + new InflaterInputStream(new ByteArrayInputStream(packed.toByteArray())).readAllBytes().length;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }
}
