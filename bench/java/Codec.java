import java.util.*;
import java.util.zip.Checksum;
import org.apache.commons.codec.binary.*;
import org.apache.commons.codec.binary.Base64;
import org.apache.commons.codec.digest.*;

/** Encodes and decodes bytes with Commons Codec, and hashes them in four ways. */
public class Codec {
    public static void main(String[] args) throws Exception {
        byte[] message = new byte[100_000];
        new Random(1).nextBytes(message);
        Harness.serve(() -> {
            long checksum = 0;
            for (BaseNCodec codec : new BaseNCodec[] {new Base64(76), new Base32()}) {
                byte[] text = codec.encode(message);
                checksum = 31 * checksum + MurmurHash3.hash128x64(text)[0] + MurmurHash3.hash32x86(codec.decode(text));
                for (Checksum sum : new Checksum[] {new PureJavaCrc32C(), new XXHash32()}) {
                    sum.update(text, 0, text.length);
                    checksum = 31 * checksum + sum.getValue();
                }
            }
            return checksum;
        });
    }
}
