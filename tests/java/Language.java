import java.io.Serializable;
import java.util.*;
import java.util.function.*;

/** Instructions, dispatch, initialisation and invokedynamic. */
public class Language {
    interface Named { default String name() { return "named"; } static int twice(int x) { return 2 * x; } }
    interface Titled extends Named { default String name() { return "titled " + Named.super.name(); } }
    interface Sized { int size(); }
    static abstract class Base implements Named, Sized { private int secret() { return 7; } int reveal() { return secret(); } }
    static class One extends Base implements Titled { public int size() { return 1; } }
    static class Two extends Base { public int size() { return 2; } public String name() { return "two"; } int secret() { return 8; } }
    static class D1 {} static class D2 extends D1 {} static class D3 extends D2 {} static class D4 extends D3 {}
    static class D5 extends D4 {} static class D6 extends D5 {} static class D7 extends D6 {}
    static class D8 extends D7 {} static class D9 extends D8 implements Serializable {}
    static class Early { static { System.out.println("early"); } static int value = Late.value + 1; }
    static class Late { static { System.out.println("late"); } static int value = Early.value + 10; }
    static class Fields implements Cloneable {
        byte b = -3; short s = -300; char c = '\uffee'; boolean z = true; long j = -1L << 40; float f = 1.5f; Object o = "o";
        Fields copy() throws Exception { return (Fields) clone(); }
    }
    enum Colour { RED, GREEN { @Override int weight() { return 5; } }, BLUE; int weight() { return ordinal(); } }
    record Point(int x, double y, String label, long[] none) {}

    static final int[] INTS = {0, 1, -1, 7, -33, 64, Integer.MIN_VALUE, Integer.MAX_VALUE};
    static final long[] LONGS = {0, 1, -1, 65, 1L << 40, Long.MIN_VALUE, Long.MAX_VALUE};
    static final double[] DOUBLES = {0, -0.0, 2.5, -3.5, 1e19, -1e-320, Double.NaN, 1 / 0.0, -1 / 0.0};
    static long sum;

    static void mix(long x) { sum = sum * 31 + x; }
    static void mix(double x) { mix(Double.doubleToLongBits(x)); }
    static void mix(boolean x) { mix(x ? 1 : 2); }

    static void ints(int a, int b) {
        mix(a + b); mix(a - b); mix(a * b); mix(a << b); mix(a >> b); mix(a >>> b); mix(a & b | ~a ^ -b);
        if (b != 0) { mix(a / b); mix(a % b); }
        mix((byte) a); mix((char) a); mix((short) a); mix((float) a); mix(a < b); mix(a >= b);
        mix(Math.min(a, b)); mix(Math.max(a, b)); mix(Math.abs(a)); mix(Integer.rotateLeft(a, b));
        mix(Integer.bitCount(a) + Integer.numberOfLeadingZeros(a) * Integer.numberOfTrailingZeros(b)); mix(Integer.reverseBytes(a));
    }

    static void longs(long a, long b) {
        mix(a + b); mix(a - b); mix(a * b); mix(a << b); mix(a >> b); mix(a >>> b); mix(-a); mix((int) a);
        if (b != 0) { mix(a / b); mix(a % b); }
        mix((float) a); mix((double) a); mix(a < b); mix(a == b); mix(Long.compare(a, b)); mix(Math.max(a, b));
        mix(Math.multiplyHigh(a, b)); mix(Long.bitCount(a) + Long.numberOfLeadingZeros(b)); mix(Long.rotateRight(a, (int) b));
    }

    static void doubles(double a, double b) {
        float x = (float) a, y = (float) b;
        mix(a + b); mix(a - b); mix(a * b); mix(a / b); mix(a % b); mix(-a); mix(x * y - x / y); mix(x % y);
        mix((int) a); mix((long) a); mix((int) x); mix((long) x);
        mix(a < b); mix(a <= b); mix(a > b); mix(a >= b); mix(a == b); mix(a != b); mix(!(x < y)); mix(!(x >= y));
        mix(Math.min(a, b)); mix(Math.max(x, y)); mix(Math.abs(a)); mix(Math.sqrt(a)); mix(Math.floor(a)); mix(Math.ceil(a)); mix(Math.rint(a));
    }

    static int switches(int key, String word, Colour colour) {
        int n = switch (key) { case -1 -> 1; case 0, 1 -> 2; case 3 -> 3; default -> 4; };
        n = n * 5 + switch (key) { case Integer.MIN_VALUE -> 1; case 7 -> 2; case 64 -> 3; case Integer.MAX_VALUE -> 4; default -> 0; };
        n = n * 5 + switch (word) { case "Aa" -> 1; case "BB" -> 2; default -> 3; };
        return n * 5 + switch (colour) { case RED -> 1; case GREEN -> 2; case BLUE -> 3; };
    }

    static long shuffles(int i) {
        long[] wide = {1, 2, 3};
        int[] narrow = {4, 5, 6};
        Fields fields = new Fields();
        long a = wide[i % 3]++ + (wide[1] += 5) + fields.j++ + (fields.j = i);
        int k = i;
        k = k++ + ++k + (k = 3) + narrow[k %= 2]-- + (fields.b += 200);
        return a + k + Math.max(i, i > 2 ? k : (k = -k)) + k;
    }

    static int types(Object o) {
        boolean[] tests = {o instanceof Named, o instanceof Titled, o instanceof Base, o instanceof D2, o instanceof D8,
            o instanceof D9, o instanceof Serializable, o instanceof Object[], o instanceof Named[], o instanceof int[],
            o instanceof Object[][], o instanceof Cloneable[], o instanceof String, o instanceof Cloneable};
        int bits = 0;
        for (boolean test : tests) bits = bits * 2 + (test ? 1 : 0);
        return bits;
    }

    static String lambdas(int n) {
        long wide = n * 1000L;
        Supplier<List<String>> make = ArrayList::new;
        Function<Integer, Long> widen = Long::valueOf;
        ToLongFunction<String> length = String::length;
        IntFunction<int[]> array = int[]::new;
        BiFunction<String, Integer, Character> at = String::charAt;
        Runnable both = (Runnable & Serializable) () -> mix(wide);
        Function<Integer, Function<Integer, Double>> curried = a -> b -> a * b + wide / 2.0;
        both.run();
        return make.get() + " " + widen.apply(n) + length.applyAsLong("four") + array.apply(3).length + at.apply("xyz", 1)
            + (both instanceof Serializable) + curried.apply(2).apply(n) + '\u0001' + "\u0002" + (byte) n + 1.0f + null;
    }

    public static void main(String[] args) throws Exception {
        System.out.println(Early.value + " " + Late.value + " " + Arrays.toString(args));
        Object[] objects = {null, new One(), new Two(), new D7(), new D8(), new D9(), new One[0], new int[0], new int[1][1], new String[1][], ""};
        Base[] bases = {new One(), new Two()};
        for (int round = 0; round < 12; round++) {
            sum = 0;
            for (int a : INTS) for (int b : INTS) ints(a, b);
            for (long a : LONGS) for (long b : LONGS) longs(a, b);
            for (double a : DOUBLES) for (double b : DOUBLES) doubles(a, b);
            for (int key : INTS) mix(switches(key, key < 0 ? "Aa" : key > 7 ? "BB" : "c", Colour.values()[round % 3]));
            for (Object o : objects) mix(types(o));
            for (Base base : bases) mix(base.name().hashCode() + base.size() + base.reveal() + Named.twice(round));
            Point point = new Point(round, 0.5, "é\u20ac\ud83d\ude00\0", null);
            System.out.println(sum + " " + shuffles(round) + " " + lambdas(round) + point + point.hashCode()
                + point.equals(new Point(3, 0.5, point.label(), null)) + point.equals("no"));
        }
        Fields f = new Fields().copy();
        System.out.println(f.b + " " + f.s + " " + (int) f.c + f.z + f.j + f.f + f.o);
        System.out.println(Arrays.deepToString(new long[2][1][2]) + Arrays.deepToString(new char[2][0][]));
        System.out.println(Colour.valueOf("GREEN").weight() + " " + EnumSet.allOf(Colour.class) + Colour.GREEN.getDeclaringClass());
        for (Class<?> type : List.of(int.class, int[][].class, One[].class, Titled.class, Point.class, new Object() {}.getClass()))
            System.out.println(type + " " + type.getSimpleName() + " " + type.getSuperclass() + " " + type.getComponentType());
        System.out.println(("con" + "stant" == "constant") + " " + (new String("constant").intern() == "constant"));
        synchronized (f) { System.exit(42); }
    }
}
