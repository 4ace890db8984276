import java.lang.reflect.Array;
import java.util.Arrays;

/** The operations on arrays that compiled code has intrinsics for, with each way in which they fail. */
public class WholeArrays {
    static int primitives(int length, int from, int to) {
        byte[] bytes = new byte[length];
        char[] chars = new char[length];
        float[] floats = new float[length];
        long[] longs = new long[length];
        Arrays.fill(bytes, (byte) -length);
        Arrays.fill(floats, -0f);
        Arrays.fill(longs, -1L << to);
        byte[] bytes2 = bytes.clone();
        long[] longs2 = longs.clone();
        int before = length > 0 ? chars[length / 2] : 0;
        Arrays.fill(chars, from, to, '\u2603');
        Arrays.fill(bytes2, from, to, (byte) 0);
        Arrays.fill(longs2, from, to, 5);
        return Arrays.deepHashCode(new Object[] {
            before, length > 0 ? chars[length / 2] : 0, bytes2, chars.clone(), floats.clone(), longs2, Arrays.equals(bytes, bytes2),
            Arrays.mismatch(longs, longs2), Arrays.compare(bytes, 0, to, bytes2, from, length), Arrays.equals(floats, new float[length])});
    }

    /** Arrays of booleans are read and written by the instructions for bytes. */
    static int flags(boolean[] flags, int at) {
        flags[at] = true;
        Arrays.fill(flags, false);
        int seen = flags[at] ? 1 : 0;
        flags[at] = true;
        boolean[] copy = flags.clone();
        flags[at] = false;
        return seen + (copy[at] ? 2 : 0);
    }

    static String references(Object[] array, Object value, int length) {
        Object[] clone = array.clone(), longer = Arrays.copyOf(array, length);
        Arrays.fill(longer, length / 2, length, value);
        Arrays.fill(clone, null);
        return clone.getClass().getName() + longer.getClass().getName() + Arrays.toString(clone) + Arrays.toString(longer);
    }

    static String made(Class<?> element, int length, Object other) {
        Object array = Array.newInstance(element, length);
        return array.getClass().getName() + Array.getLength(array) + Array.getLength(other) + element.isArray();
    }

    public static void main(String[] args) {
        Object[][] arrays = {{1, "a"}, new String[] {"b"}, new Number[] {2, 3.0, null}, new int[0][], null};
        Class<?>[] elements = {int.class, String.class, byte.class, long[].class, WholeArrays.class, void.class, null};
        Object[] others = {args, new char[7], "no array", null};
        long sum = 0;
        for (int i = 0; i < 1500; i++) {
            String outcome;
            boolean late = i > 1200;
            try {
                outcome = switch (i % 3) {
                    case 0 -> "" + primitives(i % 50 + (late ? 0 : 12), i % 7 - (late ? 1 : 0), i % 5 + (late ? 3 : 7));
                    case 1 -> references(arrays[i % (late ? 5 : 2)], "c", i % 7 - (late ? 1 : 0));
                    default -> made(elements[i % (late ? 7 : 2)], i % 11 - (late ? 1 : 0), others[i % (late ? 4 : 2)]);
                };
            } catch (RuntimeException e) {
                outcome = e.getClass().getName();
            }
            sum = sum * 31 + outcome.hashCode() + flags(new boolean[20 + i % 3], i % 20);
            if (i > 1440) System.out.println(outcome + " " + sum);
        }
    }
}
