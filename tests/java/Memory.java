import java.util.*;

/** Objects that survive many collections, and a heap that runs out. */
public class Memory {
    record Node(Node left, Node right, long[] payload) {
        long sum() { return payload[0] + (left == null ? 0 : left.sum() + right.sum()); }
    }

    static Node tree(int depth) {
        return depth == 0 ? new Node(null, null, new long[] {1}) : new Node(tree(depth - 1), tree(depth - 1), new long[] {depth, 0});
    }

    static void fill() {
        List<long[]> all = new LinkedList<>();
        while (true) all.add(new long[1000]);
    }

    public static void main(String[] args) {
        Node kept = tree(12);
        Object key = new Object();
        int hash = key.hashCode();
        long sum = 0;
        for (int i = 0; i < 300; i++) sum += tree(9).sum() + new byte[i * 100].length;
        System.gc();
        System.out.println(sum + " " + kept.sum() + " " + (hash == key.hashCode()));
        for (int attempt = 0; attempt < 2; attempt++) {
            try { fill(); } catch (OutOfMemoryError e) { System.out.println(e); }
            try { sum += new long[Integer.MAX_VALUE - 8].length; } catch (OutOfMemoryError e) { System.out.println(e); }
        }
        System.out.println(tree(10).sum() + kept.sum());
    }
}
