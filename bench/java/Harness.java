import java.util.function.LongSupplier;

/** For each count on standard input, does a piece of work that often and prints its checksum. */
public class Harness {
    public static void serve(LongSupplier work) throws java.io.IOException {
        long checksum = work.getAsLong();
        for (int count = 0, next; (next = System.in.read()) >= 0; ) {
            if (next != '\n') {
                count = 10 * count + next - '0';
                continue;
            }
            for (; count > 0; count--) if (work.getAsLong() != checksum) throw new AssertionError("the checksum changed");
            System.out.println(checksum);
        }
    }
}
