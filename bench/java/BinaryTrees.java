/** Allocates short-lived trees beside a long-lived one. */
public class BinaryTrees {
    record Tree(Tree left, Tree right) {
        static Tree of(int depth) { return depth == 0 ? new Tree(null, null) : new Tree(of(depth - 1), of(depth - 1)); }
        int size() { return left == null ? 1 : 1 + left.size() + right.size(); }
    }

    public static void main(String[] args) throws Exception {
        Tree kept = Tree.of(15);
        Harness.serve(() -> {
            long sum = kept.size();
            for (int depth = 4; depth <= 14; depth += 2)
                for (int i = 0; i < 1 << (18 - depth); i++) sum += Tree.of(depth).size();
            return sum;
        });
    }
}
