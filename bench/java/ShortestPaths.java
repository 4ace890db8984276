import java.util.*;

/** Dijkstra's algorithm and a breadth-first search, on java.util's collections. */
public class ShortestPaths {
    record Edge(int to, int weight) {}
    record Visit(int node, long distance) {}

    static long dijkstra(List<List<Edge>> graph) {
        long[] distance = new long[graph.size()];
        Arrays.fill(distance, Long.MAX_VALUE);
        PriorityQueue<Visit> queue = new PriorityQueue<>(Comparator.comparingLong(Visit::distance));
        queue.add(new Visit(0, distance[0] = 0));
        long sum = 0;
        while (!queue.isEmpty()) {
            Visit visit = queue.poll();
            if (visit.distance > distance[visit.node]) continue;
            sum += visit.distance;
            for (Edge edge : graph.get(visit.node))
                if (visit.distance + edge.weight < distance[edge.to])
                    queue.add(new Visit(edge.to, distance[edge.to] = visit.distance + edge.weight));
        }
        return sum;
    }

    static long hops(List<List<Edge>> graph) {
        Map<Integer, Integer> level = new HashMap<>(Map.of(0, 0));
        Deque<Integer> queue = new ArrayDeque<>(List.of(0));
        long sum = 0;
        while (!queue.isEmpty()) {
            int node = queue.poll(), here = level.get(node);
            sum += here;
            for (Edge edge : graph.get(node)) if (level.putIfAbsent(edge.to, here + 1) == null) queue.add(edge.to);
        }
        return sum;
    }

    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        List<List<Edge>> graph = new ArrayList<>();
        for (int node = 0; node < 5000; node++) {
            graph.add(new ArrayList<>());
            for (int i = 0; i < 6; i++) graph.get(node).add(new Edge(random.nextInt(5000), 1 + random.nextInt(100)));
        }
        Harness.serve(() -> dijkstra(graph) + hops(graph));
    }
}
