import java.lang.invoke.*;
import java.lang.reflect.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** Reflection and VarHandles, and the parts of java.base that are built on them. */
public class Reflective {
    sealed interface Named { default String name() { return "?"; } }

    static final class Cell implements Named {
        static double total = 1;
        private long wide;
        byte narrow = 127;
        List<String> words;
        Object any;
        final int fixed;

        private Cell(int fixed) { this.fixed = fixed; }
        public String name() { return "cell " + fixed; }
        public static float half(double x, char c) throws java.io.IOException {
            if (x < 0) throw new java.io.IOException("negative");
            return (float) x / 2 + c;
        }
    }

    static void show(Object... values) { System.out.println(Arrays.deepToString(values)); }

    static void attempt(Callable<?> work) {
        try { show(work.call()); } catch (Exception e) { show(e.getClass(), e instanceof InvocationTargetException ? e.getCause() : ""); }
    }

    static void members() throws Exception {
        Cell cell = Cell.class.getDeclaredConstructor(int.class).newInstance((short) 4);
        Method half = Cell.class.getMethod("half", double.class, char.class), name = Named.class.getMethod("name");
        show(half, name.invoke(cell), Cell.class.getDeclaredField("words").toGenericString(), Cell.class.getFields(), Named.class.isSealed());
        for (Object[] args : new Object[][] {{3, 'a'}, {-1L, 'a'}, {1.0, 97}, {null, 'a'}, {1.0}}) attempt(() -> half.invoke(null, args));
        attempt(() -> name.invoke("no cell"));
        attempt(() -> Collections.class.getDeclaredConstructor().newInstance());
        Cell.class.getDeclaredField("wide").set(cell, 9);
        Cell.class.getDeclaredField("total").setInt(null, 3);
        show(cell.wide, Cell.total, Cell.class.getDeclaredField("narrow").get(cell));
        long[] longs = new long[2];
        Array.set(longs, 1, 'x');
        show(Array.get(longs, 1));
    }

    static void handles() throws Exception {
        var lookup = MethodHandles.lookup();
        VarHandle wide = lookup.findVarHandle(Cell.class, "wide", long.class), any = lookup.findVarHandle(Cell.class, "any", Object.class);
        VarHandle total = lookup.findStaticVarHandle(Cell.class, "total", double.class), strings = MethodHandles.arrayElementVarHandle(String[].class);
        VarHandle narrow = lookup.findVarHandle(Cell.class, "narrow", byte.class), fixed = lookup.findVarHandle(Cell.class, "fixed", int.class);
        Cell cell = new Cell(1);
        for (int i = 0; i < 30; i++) wide.getAndAdd(cell, -i);
        show(wide.compareAndSet(cell, -435, 7), wide.compareAndSet(cell, 0, 8), (long) wide.getAndBitwiseOr(cell, 8), wide.getVolatile(cell));
        show(total.getAndAdd(0.5f), Cell.total, narrow.getAndAdd(cell, (byte) 1), cell.narrow, any.compareAndExchange(cell, null, 1000), cell.any);
        attempt(() -> strings.getAndSet(new String[1], 1, "past the end"));
        attempt(() -> strings.getAndSet(new String[1], 0, (Object) 5));
        attempt(() -> (int) wide.get(cell));
        attempt(() -> wide.get((Cell) null));
        attempt(() -> fixed.getAndSet(cell, 2));
        attempt(() -> lookup.findVarHandle(Cell.class, "wide", int.class));

        var queue = new ConcurrentLinkedQueue<Integer>();
        var sorted = new ConcurrentSkipListMap<Integer, String>();
        var text = new AtomicReference<>("");
        for (int i = 0; i < 30; i++) {
            queue.add(i);
            sorted.put(i * 7 % 30, text.updateAndGet(it -> it.length() % 3 + it));
        }
        show(queue.poll(), queue.size(), sorted.headMap(2), new AtomicBoolean().compareAndSet(false, true), new AtomicLongArray(2).addAndGet(1, 5));
    }

    public static void main(String[] args) throws Exception {
        members();
        handles();
        // These share a bootstrap method, and run in the other order than they stand in.
        for (int i = 0; i < 2; i++) show(i > 0 ? "#" + i : "#" + 0.5 * i);
        show(System.getenv("PATH"), System.getenv("NOT A NAME"), java.time.Instant.now().getEpochSecond() > 1e9);
    }
}
