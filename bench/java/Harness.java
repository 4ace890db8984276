import java.util.function.LongSupplier;

/** Repeats a piece of work, and prints its checksum and its least time in nanoseconds. */
public class Harness {
    /** The first argument is how many milliseconds to go on for. */
    public static void measure(String[] args, LongSupplier work) {
        long checksum = work.getAsLong(), best = Long.MAX_VALUE;
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000;
        while (best == Long.MAX_VALUE || System.nanoTime() < end) {
            long start = System.nanoTime();
            if (work.getAsLong() != checksum) throw new AssertionError("the checksum changed");
            best = Math.min(best, System.nanoTime() - start);
        }
        System.out.println(checksum + " " + best);
    }
}
