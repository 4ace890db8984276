import java.util.*;

/** Throwing, catching and stack traces, before and after the code is hot. */
public class Exceptions {
    static class Failure extends Exception { Failure(int n) { super("failure " + n); } }
    static class Broken { static int value = 1 / Integer.parseInt("0"); }
    static int depth, finals;

    static int inner(int n) throws Failure { if (n % 50 == 49) throw new Failure(n); return n; }
    static int middle(int n) throws Failure { try { return inner(n) + 1; } finally { finals++; } }
    static int outer(int n) throws Failure { try { return middle(n) * 2; } catch (IllegalStateException e) { return -1; } }

    static int implicit(int which, int[] array, Object object, Object[] objects) {
        int step = 0;
        try {
            step++;
            switch (which) {
                case 0: return array[which + 3];
                case 1: return array[-which];
                case 2: return 10 / (which - 2);
                case 3: return ((Integer) object).intValue();
                case 4: objects[0] = which; return 0;
                case 5: return new int[-which].length;
                case 6: return objects[1].hashCode();
                case 7: System.arraycopy(array, 1, array, 0, 3); return 0;
                case 8: System.arraycopy(new Object[] {"a", 1}, 0, objects, 0, 2); return 0;
                case 9: return (int) (5L % (which - 9));
                case 10: throw null;
                default: step++; return array[which % 3];
            }
        } catch (ArithmeticException | NegativeArraySizeException | ArrayStoreException e) {
            return e.getClass().getName().hashCode() + step + (which == 8 ? 0 : e.getMessage().hashCode());
        } catch (RuntimeException e) {
            return e.getClass().getName().hashCode() - step + (which < 2 ? e.getMessage().hashCode() : 0);
        }
    }

    static int recurse(int n) { depth++; return recurse(n + 1) + recurse(n + 2); }

    public static void main(String[] args) throws Exception {
        long sum = 0;
        Set<String> traces = new TreeSet<>();
        for (int n = 0; n < 1500; n++) {
            try { sum += outer(n); } catch (Failure e) { traces.add(Arrays.toString(e.getStackTrace())); }
            sum = sum * 3 + implicit(n < 1200 ? 11 + n : n % 40, new int[] {1, 2, 3}, "text", new String[2]);
        }
        System.out.println(sum + " " + finals + " " + traces);
        for (int attempt = 0; attempt < 2; attempt++) {
            try { recurse(0); } catch (StackOverflowError e) { System.out.println(e + " " + (depth > 2000) + e.getStackTrace()[5]); }
            try { System.out.println(Broken.value); } catch (LinkageError e) { System.out.println(e + (attempt == 0 ? " " + e.getCause() : "")); }
        }
        try (AutoCloseable resource = () -> { throw new IllegalStateException("close"); }) {
            List.of(1).forEach(n -> Integer.parseInt("x" + n));
        } catch (NumberFormatException e) {
            e.printStackTrace(System.out);
        }
        throw new RuntimeException("uncaught", new Failure(0));
    }
}
