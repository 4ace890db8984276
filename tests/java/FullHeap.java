/** Deoptimises, with an object to rebuild, while the heap is full. */
public class FullHeap {
    static final class Wide { long a, b, c, d, e, f, g, h; }

    static Object hoard;

    static long guarded(int i) {
        try {
            Wide wide = new Wide();
            wide.a = i;
            if (i < 0) hoard = new Object[] {hoard, wide};
            return wide.a;
        } catch (OutOfMemoryError e) {
            hoard = null;
            return 7;
        }
    }

    static void fill() {
        try {
            while (true) hoard = new Object[] {hoard};
        } catch (OutOfMemoryError e) {
            return;
        }
    }

    public static void main(String[] args) {
        for (int i = 0; i < 500; i++) guarded(i);
        fill();
        long first = guarded(-1);
        System.out.println(first + " " + guarded(-1));
    }
}
