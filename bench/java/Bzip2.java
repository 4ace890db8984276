import java.io.*;
import java.util.*;
import org.apache.commons.compress.compressors.bzip2.*;

/** Compresses and expands lines of a log with Commons Compress's bzip2. */
public class Bzip2 {
    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        StringBuilder log = new StringBuilder();
        for (int time = 0; log.length() < 60_000; time += random.nextInt(500))
            log.append(time).append(" GET /").append(Integer.toString(random.nextInt(1 + random.nextInt(900)) * 7919, 36)).append(random.nextInt(9) == 0 ? " 404\n" : " 200\n");
        byte[] text = log.toString().getBytes();
        Harness.serve(() -> {
            try {
                ByteArrayOutputStream packed = new ByteArrayOutputStream();
                try (OutputStream out = new BZip2CompressorOutputStream(packed, 1)) { out.write(text); }
                return packed.size() + Arrays.hashCode(new BZip2CompressorInputStream(new ByteArrayInputStream(packed.toByteArray())).readAllBytes());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }
}
