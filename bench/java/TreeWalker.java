/** Evaluates the syntax tree of a program that counts the steps of Collatz sequences. */
public class TreeWalker {
    static abstract class Node { abstract long run(long[] variables); }
    static class Literal extends Node {
        final long value;
        Literal(long value) { this.value = value; }
        long run(long[] variables) { return value; }
    }
    static class Read extends Node {
        final int slot;
        Read(int slot) { this.slot = slot; }
        long run(long[] variables) { return variables[slot]; }
    }
    static class Write extends Node {
        final int slot; final Node value;
        Write(int slot, Node value) { this.slot = slot; this.value = value; }
        long run(long[] variables) { return variables[slot] = value.run(variables); }
    }
    static class Binary extends Node {
        final char operator; final Node left, right;
        Binary(Node left, char operator, Node right) { this.left = left; this.operator = operator; this.right = right; }
        long run(long[] variables) {
            long a = left.run(variables), b = right.run(variables);
            return switch (operator) {
                case '+' -> a + b;
                case '*' -> a * b;
                case '&' -> a & b;
                case '>' -> a >> b;
                default -> a < b ? 1 : 0;
            };
        }
    }
    static class If extends Node {
        final Node test, then, otherwise;
        If(Node test, Node then, Node otherwise) { this.test = test; this.then = then; this.otherwise = otherwise; }
        long run(long[] variables) { return test.run(variables) != 0 ? then.run(variables) : otherwise.run(variables); }
    }
    static class While extends Node {
        final Node test; final Node[] body;
        While(Node test, Node... body) { this.test = test; this.body = body; }
        long run(long[] variables) {
            while (test.run(variables) != 0) for (Node statement : body) statement.run(variables);
            return 0;
        }
    }

    public static void main(String[] args) throws Exception {
        Node one = new Literal(1), start = new Read(0), n = new Read(1);
        Node next = new If(new Binary(n, '&', one), new Binary(new Binary(n, '*', new Literal(3)), '+', one), new Binary(n, '>', one));
        Node sequence = new While(new Binary(one, '<', n), new Write(1, next), new Write(2, new Binary(new Read(2), '+', one)));
        Node program = new While(new Binary(start, '<', new Literal(2000)), new Write(1, new Write(0, new Binary(start, '+', one))), sequence);
        Harness.serve(() -> {
            long[] variables = new long[3];
            program.run(variables);
            return variables[2];
        });
    }
}
