import java.util.function.*;

/** Hot code whose profile and class hierarchy then turn out to be wrong. */
public class Speculation {
    static class Shape { int area() { return 1; } }
    static class Square extends Shape { int area() { return 4; } }
    static class Lazy { static Shape make() { return new Square(); } }
    static class Rare { static final int VALUE = Integer.parseInt("77"); }
    static class Cell { Cell next; long value; Cell(Cell next, long value) { this.next = next; this.value = value; } }
    static Shape current = new Shape();

    static int area(Shape shape) { return shape.area(); }

    /** The override is loaded while this frame, and one inlined in it, are running. */
    static long overrideAppears() {
        long sum = 0;
        for (int i = 0; i < 30000; i++) sum += step(i) + area(current);
        return sum;
    }

    static double step(int i) { return swap(i) + area(current) * 0.5; }
    static int swap(int i) { if (i == 25000) current = Lazy.make(); return i & 3; }

    static int unseenBranch(int i, long wide, double real, Cell cell) {
        return i < 20000 ? i : (int) (wide + real + cell.value + Rare.VALUE);
    }

    static int apply(IntUnaryOperator operator, int x) { return operator.applyAsInt(x); }

    static int allocateAndThrow(Cell cell, int i) {
        Cell fresh = new Cell(cell, i);
        if (i % 5000 == 4999) throw new IllegalStateException("at " + fresh.next.value);
        return (int) fresh.value;
    }

    static long nestedLoops() {
        Cell list = null;
        long sum = 0;
        for (int row = 0; row < 3; row++) {
            for (int i = 0; i < 10000; i++) {
                if (i % 1000 == 0) list = new Cell(list, i);
                try { sum += row + (i % 20 == 19 ? allocateAndThrow(list, i) : 1); } catch (IllegalStateException e) { sum += e.getMessage().length(); }
            }
        }
        for (; list != null; list = list.next) sum += list.value;
        return sum;
    }

    public static void main(String[] args) {
        System.out.println(overrideAppears());
        IntUnaryOperator[] operators = {x -> x + 1, x -> x * 3, x -> -x, x -> x ^ 5, x -> x >> 1, Math::abs};
        long sum = 0;
        Cell cell = new Cell(null, 9);
        for (int i = 0; i < 30000; i++) sum += unseenBranch(i, sum, i / 3.0, cell) + apply(operators[i % (1 + i / 5000)], i);
        System.out.println(sum + " " + nestedLoops());
    }
}
