/** One hot call site that sees four classes. */
public class FourReceivers {
    interface Shape { int area(); }
    record Square(int side) implements Shape { public int area() { return side * side; } }
    record Rectangle(int width, int height) implements Shape { public int area() { return width * height; } }
    record Triangle(int base, int height) implements Shape { public int area() { return base * height >> 1; } }
    record Circle(int radius) implements Shape { public int area() { return 3 * radius * radius; } }

    static long total(Shape[] shapes) {
        long sum = 0;
        for (Shape shape : shapes) sum += shape.area();
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Shape[] shapes = new Shape[1000];
        for (int i = 0; i < shapes.length; i++) {
            shapes[i] = switch (i % 4) {
                case 0 -> new Square(i);
                case 1 -> new Rectangle(i, 3);
                case 2 -> new Triangle(i, 5);
                default -> new Circle(i);
            };
        }
        Harness.serve(() -> {
            long sum = 0;
            for (int round = 0; round < 1000; round++) sum += total(shapes);
            return sum;
        });
    }
}
