import java.util.Random;

/** Loops over arrays that C2 does not vectorise. The argument names one. */
public class ArrayLoops {
    static final Random RANDOM = new Random(7);

    static int[] ints(int count, int bound) {
        int[] numbers = new int[count];
        for (int i = 0; i < count; i++) numbers[i] = RANDOM.nextInt(bound);
        return numbers;
    }

    static long prefixSums(int[] from, int[] to, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) to[i] = sum += from[i];
        return to[count / 2];
    }

    static long histogram(int[] values, int[] counts) {
        for (int value : values) counts[value]++;
        long spread = 0;
        for (int i = counts.length - 1; i >= 0; i--) {
            spread = 3 * spread + counts[i];
            counts[i] = 0;
        }
        return spread;
    }

    static long insertionSort(int[] from, int[] to) {
        for (int i = 0; i < to.length; i++) {
            int key = from[i], j = i - 1;
            for (; j >= 0 && to[j] > key; j--) to[j + 1] = to[j];
            to[j + 1] = key;
        }
        return to[to.length / 3];
    }

    static long editDistance(int[] a, int[] b, int[] row, int[] next) {
        for (int j = 0; j <= b.length; j++) row[j] = j;
        for (int i = 1; i <= a.length; i++) {
            next[0] = i;
            for (int j = 1; j <= b.length; j++) {
                int swap = row[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
                next[j] = Math.min(swap, Math.min(row[j], next[j - 1]) + 1);
            }
            int[] old = row;
            row = next;
            next = old;
        }
        return row[b.length];
    }

    static long relax(double[][] grid) {
        for (int i = 1; i < grid.length - 1; i++) {
            for (int j = 0; j < grid[i].length; j++) grid[i][j] = i ^ j;
        }
        for (int i = 1; i < grid.length - 1; i++) {
            double[] above = grid[i - 1], row = grid[i], below = grid[i + 1];
            for (int j = 1; j < row.length - 1; j++) row[j] = 0.25 * (above[j] + below[j] + row[j + 1] + row[j - 1]);
        }
        return (long) grid[grid.length / 2][7];
    }

    static final class Sparse {
        final int[] starts = new int[201], columns = ints(4000, 500), values = ints(4000, 9);

        Sparse() {
            for (int row = 0; row < starts.length; row++) starts[row] = 20 * row;
        }

        long times(int[] vector) {
            long total = 0;
            for (int row = 0; row < starts.length - 1; row++) {
                int sum = 0;
                for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * vector[columns[i]];
                total = total * 3 + sum;
            }
            return total;
        }
    }

    static long reverse(int[] values) {
        for (int pass = 0; pass < 2; pass++) {
            for (int low = 0, high = values.length - 1; low < high; low++, high--) {
                int kept = values[low];
                values[low] = values[high];
                values[high] = kept;
            }
        }
        return values[5];
    }

    static long interleave(int[] pairs, int[] left, int[] right) {
        for (int i = 0, j = 0; i + 1 < pairs.length; i += 2, j++) {
            left[j] = pairs[i] + pairs[i + 1];
            right[j] = pairs[i] - pairs[i + 1];
        }
        return left[9] * 31L + right[77];
    }

    static long countBelow(int[] values, int bound) {
        int count = 0;
        for (int i = 0; i < values.length; i++) if (values[i] < bound) count++;
        return count;
    }

    static final class Scale {
        final int[] weights = {3, 5, 7};
        int last, count;

        long apply(int[][] points) {
            long sum = 0;
            for (int[] point : points) sum += point[0] * weights[0] + point[1] * weights[1] + point[2] * weights[2];
            return sum;
        }

        void note(int value) {
            last = value;
            count++;
        }

        long noteAll(int[] values) {
            count = 0;
            for (int value : values) {
                note(value);
                note(value >> 1);
                note(value >> 2);
            }
            return last + count;
        }
    }

    public static void main(String[] args) throws Exception {
        int[] a = ints(4000, 256), b = ints(4000, 256), c = new int[4000], counts = new int[256];
        int[] word = ints(200, 4), other = ints(200, 4), few = new int[300], many = ints(200_000, 100);
        double[][] grid = new double[60][60];
        Sparse sparse = new Sparse();
        Scale scale = new Scale();
        int[][] points = new int[1000][];
        for (int i = 0; i < points.length; i++) points[i] = ints(3, 100);
        Harness.serve(switch (args[0]) {
            case "prefix" -> () -> prefixSums(a, c, 3999);
            case "histogram" -> () -> histogram(a, counts);
            case "sort" -> () -> insertionSort(a, few);
            case "distance" -> () -> editDistance(word, other, b, c);
            case "relax" -> () -> relax(grid);
            case "sparse" -> () -> sparse.times(a);
            case "reverse" -> () -> reverse(a);
            case "interleave" -> () -> interleave(a, b, c);
            case "count" -> () -> countBelow(many, 50);
            case "points" -> () -> scale.apply(points);
            case "setters" -> () -> scale.noteAll(a);
            default -> throw new IllegalArgumentException(args[0]);
        });
    }
}
