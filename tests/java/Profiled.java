import java.util.function.IntUnaryOperator;

/** Calls `total` as often as its argument says, so that a profile alone can make it hot. */
public class Profiled {
    interface Shape {
        int area();
    }

    record Square(int side) implements Shape {
        public int area() {
            return side * side;
        }
    }

    record Strip(int length) implements Shape {
        public int area() {
            return length;
        }
    }

    static class Noisy {
        static int offset = 1;

        static {
            System.out.println("initialised in its turn");
        }
    }

    static int total(Shape a, Shape b, IntUnaryOperator scale) {
        int area = a.area() + b.area();
        return area < 0 ? Noisy.offset : scale.applyAsInt(area);
    }

    public static void main(String[] args) {
        Shape[] shapes = {new Square(3), new Strip(4)};
        int sum = 0;
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            sum += total(shapes[i & 1], shapes[i >> 1 & 1], area -> 2 * area);
        }
        System.out.println(sum);
        if (args.length > 1) {
            System.out.println(total(new Strip(-9), shapes[1], null));
        }
    }
}
