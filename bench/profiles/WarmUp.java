import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;

/** Evaluates expression trees in short, equal rounds, and prints the nanoseconds that each took. */
public class WarmUp {
    /** Taken before `main` is called, so that the first round includes compiling that. */
    static final long START = System.nanoTime();

    interface Node {
        long value(long[] variables);
    }

    record Variable(int index) implements Node {
        public long value(long[] variables) {
            return variables[index];
        }
    }

    record Sum(Node left, Node right) implements Node {
        public long value(long[] variables) {
            return left.value(variables) + right.value(variables);
        }
    }

    record Product(Node left, Node right) implements Node {
        public long value(long[] variables) {
            return left.value(variables) * right.value(variables);
        }
    }

    record Applied(LongUnaryOperator function, Node argument) implements Node {
        public long value(long[] variables) {
            return function.applyAsLong(argument.value(variables));
        }
    }

    static Node tree(int seed, int depth) {
        return switch (depth == 0 ? 3 : seed % 3) {
            case 0 -> new Sum(tree(seed * 5 + 1, depth - 1), tree(seed + 4, depth - 1));
            case 1 -> new Product(tree(seed + 1, depth - 1), tree(seed * 7 + 2, depth - 1));
            case 2 -> new Applied(seed % 2 == 0 ? x -> x ^ x >>> 7 : x -> -x, tree(seed + 7, depth - 1));
            default -> new Variable(seed & 3);
        };
    }

    static long step(List<Node> trees, long[] variables) {
        long sum = 0;
        for (Node tree : trees) {
            sum += tree.value(variables);
        }
        return sum;
    }

    static void round(List<Node> trees, long[] variables) {
        for (int i = 0; i < 20; i++) {
            variables[i & 3] += step(trees, variables) | 1;
        }
    }

    public static void main(String[] args) {
        List<Node> trees = new ArrayList<>();
        for (int seed = 0; seed < 6; seed++) {
            trees.add(tree(seed, 3));
        }
        long[] variables = {1, 2, 3, 4};
        long[] ends = new long[3001];
        ends[0] = START;
        for (int i = 1; i < ends.length; i++) {
            round(trees, variables);
            ends[i] = System.nanoTime();
        }
        StringBuilder out = new StringBuilder().append(variables[0]);
        for (int i = 1; i < ends.length; i++) {
            out.append(' ').append(ends[i] - ends[i - 1]);
        }
        System.out.println(out);
    }
}
