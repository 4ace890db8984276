import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntUnaryOperator;

/** Loops whose objects last one trip. The argument names one. */
public class ShortLived {
    record Vector(double x, double y, double z) {
        Vector plus(Vector other) { return new Vector(x + other.x, y + other.y, z + other.z); }
        Vector times(double scale) { return new Vector(x * scale, y * scale, z * scale); }
        double dot(Vector other) { return x * other.x + y * other.y + z * other.z; }
    }

    static long vectors(double[] numbers) {
        double sum = 0;
        for (int i = 0; i + 2 < numbers.length; i++) {
            Vector point = new Vector(numbers[i], numbers[i + 1], numbers[i + 2]);
            sum += point.times(0.5).plus(new Vector(1, 2, 3)).dot(point);
        }
        return (long) sum;
    }

    static long iterators(List<List<Integer>> rows) {
        long sum = 0;
        for (List<Integer> row : rows) for (int value : row) sum += value;
        return sum;
    }

    static long entries(Map<Integer, Integer> map) {
        long sum = 0;
        for (int round = 0; round < 100; round++) {
            for (Map.Entry<Integer, Integer> entry : map.entrySet()) sum += entry.getKey() ^ entry.getValue();
        }
        return sum;
    }

    static int twice(IntUnaryOperator step, int value) { return step.applyAsInt(step.applyAsInt(value)); }

    static long closures(int[] values) {
        long sum = 0;
        for (int value : values) {
            IntUnaryOperator add = n -> n + value;
            sum += twice(n -> add.applyAsInt(n) * 3, value >> 2);
        }
        return sum;
    }

    static Long doubled(Long value) { return value * 2; }

    static long boxes(int[] values) {
        long sum = 0;
        for (int value : values) sum += doubled((long) value);
        return sum;
    }

    static int[] divide(int dividend) { return new int[] {dividend / 7, dividend % 7}; }

    static long pairs(int[] values) {
        long sum = 0;
        for (int value : values) {
            int[] both = divide(value);
            sum += both[0] ^ both[1];
        }
        return sum;
    }

    static long optionals(String[] words) {
        long sum = 0;
        for (String word : words) sum += Optional.of(word).filter(it -> !it.isEmpty()).orElseThrow().length();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        double[] numbers = new double[2000];
        int[] values = new int[2000];
        String[] words = new String[2000];
        List<List<Integer>> rows = new ArrayList<>();
        Map<Integer, Integer> map = new HashMap<>();
        for (int i = 0; i < values.length; i++) {
            numbers[i] = values[i] = i * 37 % 1001;
            words[i] = "word" + values[i];
            if (i % 5 == 0) rows.add(new ArrayList<>());
            rows.get(i / 5).add(values[i]);
            map.put(i % 12, i);
        }
        Harness.serve(switch (args[0]) {
            case "vectors" -> () -> vectors(numbers);
            case "iterators" -> () -> iterators(rows);
            case "entries" -> () -> entries(map);
            case "closures" -> () -> closures(values);
            case "boxes" -> () -> boxes(values);
            case "pairs" -> () -> pairs(values);
            case "optionals" -> () -> optionals(words);
            default -> throw new IllegalArgumentException(args[0]);
        });
    }
}
