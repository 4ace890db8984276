import java.util.*;
import java.util.stream.*;

/** Sequential streams: filtering, grouping and sorting records. */
public class Streams {
    record Order(int customer, String product, int cents) {}

    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        List<Order> orders = Stream.generate(() -> new Order(random.nextInt(300), "product " + random.nextInt(40), random.nextInt(10_000))).limit(20_000).toList();
        Harness.serve(() -> {
            Map<String, Integer> revenue = orders.stream().collect(Collectors.groupingBy(Order::product, Collectors.summingInt(Order::cents)));
            long large = orders.stream().filter(order -> order.cents > 5000).map(Order::customer).distinct().count();
            List<Integer> top = orders.stream().filter(order -> order.customer < 60).sorted(Comparator.comparingInt(Order::cents)).map(Order::cents).limit(50).toList();
            return revenue.hashCode() + large + top.hashCode() + orders.stream().mapToLong(order -> order.cents * 3L).sum();
        });
    }
}
