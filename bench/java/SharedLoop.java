import java.util.function.IntBinaryOperator;

/** One loop that five callers share, each with its own closure in a field. Only a profile can tell which. */
public class SharedLoop {
    final SharedLoopOfLiterals.Numbers numbers = new SharedLoopOfLiterals.Numbers();
    final IntBinaryOperator add, larger, flip, scale, mask;

    SharedLoop(int by) {
        add = (sum, x) -> sum + x;
        larger = Math::max;
        flip = (bits, x) -> bits ^ x;
        scale = (sum, x) -> sum + by * x;
        mask = (sum, x) -> sum + (x & by);
    }

    int sum() { return numbers.fold(0, add); }
    int largest() { return numbers.fold(0, larger); }
    int parity() { return numbers.fold(0, flip); }
    int scaled() { return numbers.fold(0, scale); }
    int masked() { return numbers.fold(0, mask); }

    public static void main(String[] args) throws Exception {
        SharedLoop loop = new SharedLoop(77);
        Harness.serve(() -> {
            long total = 0;
            for (int i = 0; i < 1000; i++) total += loop.sum() + loop.largest() + loop.parity() + loop.scaled() + loop.masked();
            return total;
        });
    }
}
