import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Loops whose checks are hoisted and whose objects are replaced, until something goes wrong. */
public class Loops {
    static class Node {
        int number;
        byte small;
        double weight;
        Node next;
    }

    static void copy(int[] from, int[] to, int start, int end, int shift) {
        for (int i = start; i < end; i++) to[i] = from[i + shift] + 1;
    }

    static int downByThree(int[] values, int start, int end) {
        int sum = 0;
        for (int i = start; i >= end; i -= 3) sum = 31 * sum + values[i - end];
        return sum;
    }

    /** The counter wraps before it passes the limit. */
    static int pastTheTop(int[] values, int start) {
        int sum = 0;
        for (int i = start; i <= Integer.MAX_VALUE; i += 2) sum += values[i - start]++;
        return sum;
    }

    static int find(int[] values, int wanted, int end) {
        for (int i = 0; i < end; i++) if (values[i] == wanted) return i;
        return -1;
    }

    static int ring(int i, int[] rare) {
        Node first = new Node(), second = new Node();
        first.next = second;
        second.next = first;
        first.number = i;
        second.small = (byte) (i * 77);
        second.weight = i / 4.0;
        int[] pair = {i, i + 1};
        IntUnaryOperator add = n -> n + first.number;
        try {
            return rare[i % 1000 == 999 ? 1 : 0] + add.applyAsInt(first.next.small) + pair[1];
        } catch (ArrayIndexOutOfBoundsException e) {
            System.out.println((first.next.next == first) + " " + second.small + " " + second.weight
                + " " + pair[0] + " " + add.applyAsInt(1));
            return 0;
        }
    }

    static long boxes(int i) {
        Integer small = i & 127, large = i + 1000;
        Long wide = -(long) (i & 127);
        Character letter = (char) ('a' + i % 26);
        if (i == 4500) {
            System.out.println((small == Integer.valueOf(i & 127)) + " " + (wide == Long.valueOf(-(i & 127)))
                + " " + (letter == Character.valueOf(letter.charValue())) + " " + large);
        }
        return small + large + wide + letter;
    }

    static boolean same(int i) {
        Integer one = i, other = i;
        return one == other;
    }

    static void attempt(Runnable work, int[] shown) {
        try {
            work.run();
        } catch (RuntimeException e) {
            System.out.println(e.getClass().getName());
        }
        System.out.println(java.util.Arrays.hashCode(shown));
    }

    public static void main(String[] args) {
        int[] from = new int[40], to = new int[40];
        List<Integer> list = new ArrayList<>();
        for (int i = 0; i < from.length; i++) list.add(from[i] = i * i);
        long sum = 0;
        for (int i = 0; i < 5000; i++) {
            copy(from, to, i % 3, 38, i % 2);
            sum += downByThree(to, Integer.MIN_VALUE + 40, Integer.MIN_VALUE + 3) + find(from, 900, 40);
            sum += ring(i, new int[1]) + boxes(i) + (same(i % 200) ? 1 : 0);
            if (i % 16 == 0) for (int value : list) sum += value;
            if (i % 50 == 0) {
                try { pastTheTop(to, Integer.MAX_VALUE - 30); } catch (ArrayIndexOutOfBoundsException e) { sum++; }
            }
        }
        System.out.println(sum + " " + find(from, 36, 1000));
        attempt(() -> copy(from, to, 0, 40, 5), to);
        attempt(() -> copy(from, to, 0, 40, -1), to);
        attempt(() -> copy(null, to, 7, 7, 0), to);
        attempt(() -> copy(from, null, 0, 9, 0), to);
        attempt(() -> downByThree(to, Integer.MIN_VALUE + 39, Integer.MIN_VALUE), to);
    }
}
