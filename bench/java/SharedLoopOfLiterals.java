import java.util.function.IntBinaryOperator;

/** One loop that five callers share, each with a closure that it writes at the call. */
public class SharedLoopOfLiterals {
    static class Numbers {
        final int[] values = new java.util.Random(1).ints(200, 0, 1000).toArray();

        int fold(int start, IntBinaryOperator step) {
            for (int value : values) start = step.applyAsInt(start, value);
            return start;
        }
    }

    static int sum(Numbers numbers) { return numbers.fold(0, (sum, x) -> sum + x); }
    static int largest(Numbers numbers) { return numbers.fold(0, Math::max); }
    static int parity(Numbers numbers) { return numbers.fold(0, (bits, x) -> bits ^ x); }
    static int scaled(Numbers numbers, int by) { return numbers.fold(0, (sum, x) -> sum + by * x); }
    static int masked(Numbers numbers, int mask) { return numbers.fold(0, (sum, x) -> sum + (x & mask)); }

    public static void main(String[] args) throws Exception {
        Numbers numbers = new Numbers();
        Harness.serve(() -> {
            long total = 0;
            for (int i = 0; i < 1000; i++)
                total += sum(numbers) + largest(numbers) + parity(numbers) + scaled(numbers, i) + masked(numbers, i);
            return total;
        });
    }
}
