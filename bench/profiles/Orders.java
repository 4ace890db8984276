import java.util.*;

/** Parses, prices and answers one order a round, and prints the nanoseconds that each took. */
public class Orders {
    /** Taken before `main` is called, so that the first round includes compiling that. */
    static final long START = System.nanoTime();

    record Product(String name, String shelf, int cents) {}

    record Line(Product product, int count) {
        int cents() {
            return product.cents() * count;
        }
    }

    interface Offer {
        int discount(Line line);
    }

    record ThreeForTwo(String shelf) implements Offer {
        public int discount(Line line) {
            return line.product().shelf().equals(shelf) ? line.count() / 3 * line.product().cents() : 0;
        }
    }

    record Bulk(int least, int percent) implements Offer {
        public int discount(Line line) {
            return line.count() >= least ? line.cents() * percent / 100 : 0;
        }
    }

    record Coupon(Set<String> names, int cents) implements Offer {
        public int discount(Line line) {
            return names.contains(line.product().name()) ? Math.min(cents, line.cents()) : 0;
        }
    }

    final Map<String, Product> catalogue = new HashMap<>();
    final List<Offer> offers = List.of(new ThreeForTwo("shelf 2"), new Bulk(8, 15), new Coupon(Set.of("item7", "item21", "item33"), 250));

    List<Line> parse(String order) {
        List<Line> lines = new ArrayList<>();
        for (String entry : order.split(";")) {
            int mark = entry.indexOf('*');
            Product product = catalogue.get(entry.substring(0, mark).trim().toLowerCase());
            if (product == null) throw new NoSuchElementException("no such product: " + entry);
            lines.add(new Line(product, Integer.parseInt(entry.substring(mark + 1))));
        }
        return lines;
    }

    int price(Line line) {
        int best = 0;
        for (Offer offer : offers) best = Math.max(best, offer.discount(line));
        return line.cents() - best;
    }

    String answer(String order) {
        List<Line> lines = parse(order);
        lines.sort(Comparator.comparingInt(Line::cents).reversed());
        Map<String, Integer> shelves = new TreeMap<>();
        StringBuilder out = new StringBuilder();
        for (Line line : lines) {
            int cents = price(line);
            shelves.merge(line.product().shelf(), cents, Integer::sum);
            out.append(line.count()).append(" x ").append(line.product().name()).append(' ').append(cents / 100).append('.').append(cents % 100).append('\n');
        }
        shelves.forEach((shelf, cents) -> out.append(shelf).append(": ").append(cents).append('\n'));
        return out.toString();
    }

    public static void main(String[] args) {
        Orders shop = new Orders();
        for (int i = 0; i < 50; i++) shop.catalogue.put("item" + i, new Product("item" + i, "shelf " + i % 6, 99 + i * 37 % 900));
        String[] orders = new String[7];
        for (int i = 0; i < orders.length; i++) {
            StringJoiner order = new StringJoiner("; ");
            for (int line = 0; line < 12; line++) order.add("Item" + (i * 11 + line * 7) % 50 + "*" + (1 + (i + line * 5) % 11));
            orders[i] = order.toString();
        }
        long[] ends = new long[5001];
        ends[0] = START;
        long checksum = 0;
        for (int i = 1; i < ends.length; i++) {
            checksum = checksum * 31 + shop.answer(orders[i % orders.length]).hashCode();
            ends[i] = System.nanoTime();
        }
        StringBuilder out = new StringBuilder().append(checksum);
        for (int i = 1; i < ends.length; i++) {
            out.append(' ').append(ends[i] - ends[i - 1]);
        }
        System.out.println(out);
    }
}
