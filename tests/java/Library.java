import java.math.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.regex.*;
import java.util.stream.*;

/** The parts of java.base that the manual lists. */
public class Library {
    enum Day { MON, TUE, WED }

    static void show(Object... values) { System.out.println(Arrays.deepToString(values)); }

    public static void main(String[] args) {
        String text = "The quick brown fox, named Ærø, jumps over 13 lazy dogs \u2603";
        show(text.toUpperCase(), text.split("\\s+"), text.indexOf("fox"), text.replace('o', '0').strip().repeat(2), text.getBytes().length);
        show(new StringBuilder(text).reverse().insert(3, 4.5f), String.join("-", "a", "b"), text.chars().filter(Character::isLetter).count());
        show(String.format("%5d|%-6s|%08.3f|%x|%e|%,d|%b", 42, "ab", Math.PI, 255, 12345.678, 1234567, true));
        show(0.1 + 0.2, 1e21, 1.0f / 3, Double.MIN_VALUE, Double.parseDouble("2.5e-3"), Long.toHexString(-2), Integer.valueOf(127) == Integer.valueOf(127));
        for (double x : new double[] {0.3, 2, 12345.678})
            show(StrictMath.sin(x), StrictMath.cos(x), StrictMath.tan(x), StrictMath.log(x), StrictMath.exp(-x), StrictMath.pow(x, 1.7),
                StrictMath.atan2(x, 3), StrictMath.cbrt(x), Math.round(x), Math.floorMod(-7, 3), (float) Math.sin(x), (float) Math.log10(x));

        long logs = 0;
        for (int i = -1100; i < 1100; i++)
            logs = logs * 31 + Double.doubleToLongBits(StrictMath.log(Math.scalb(1 + i * i / 1e6, i)) + StrictMath.log(1 + i / 1e9));
        show(logs, new Random(42).doubles(300).map(StrictMath::log).sum());
        List<java.util.function.DoubleUnaryOperator> strict = List.of(StrictMath::sin, StrictMath::cos, StrictMath::tan, StrictMath::asin,
            StrictMath::atan, StrictMath::sinh, StrictMath::cosh, StrictMath::tanh, StrictMath::log10, StrictMath::expm1, StrictMath::log1p);
        for (var function : strict) {
            long bits = 0;
            for (int i = -300; i < 300; i++)
                for (double x : new double[] {i * 0.0113, i * 2.369, i * Math.PI / 2, Math.scalb(i * 0.77, i * 4), Math.scalb(i * 1.3, i / 8)})
                    bits = bits * 31 + Double.doubleToLongBits(function.applyAsDouble(x));
            show(bits);
        }
        Set<Long> colliding = new HashSet<>();
        for (long x = 0; x < 400; x++) colliding.add(x / 20 << 32 | x % 20);
        show(colliding, switch (colliding.size() + 2147483247) {
            case 2147483645 -> 'a';
            case 2147483646 -> 'b';
            case 2147483647 -> 'c';
            default -> 'd';
        });

        Random random = new Random(17);
        List<Integer> numbers = new ArrayList<>();
        for (int i = 0; i < 400; i++) numbers.add(random.nextInt(1000));
        Collections.shuffle(numbers, random);
        show(random.nextGaussian(), random.nextLong(), new Random().nextInt(1), Math.random() < 1, new SplittableRandom(3).nextInt(100));
        Map<Integer, Integer> counts = new HashMap<>();
        numbers.forEach(n -> counts.merge(n % 11, 1, Integer::sum));
        show(counts, new TreeMap<>(counts).descendingMap(), new ConcurrentHashMap<>(counts), new LinkedHashSet<>(numbers).size());
        show(new PriorityQueue<>(numbers).peek(), new ArrayDeque<>(numbers).peekLast(), new LinkedList<>(numbers).subList(3, 6), BitSet.valueOf(new long[] {77}));
        show(new EnumMap<>(Map.of(Day.WED, 3, Day.MON, 1)), new IdentityHashMap<>(Map.of(1, 2)), new WeakHashMap<>(Map.of("k", "v")), Optional.of(3).map(n -> n + 1));
        show(new AtomicInteger(4).incrementAndGet(), new AtomicLong(5).getAndAdd(2), ThreadLocal.withInitial(() -> "local").get(), new Vector<>(List.of(1)));
        numbers.sort(Comparator.comparing((Integer n) -> n % 10).thenComparing(Comparator.reverseOrder()));
        show(numbers.subList(0, 9).toArray(new Integer[0]), numbers.hashCode());

        show(numbers.stream().filter(n -> n % 3 == 0).map(n -> n * n).distinct().sorted().limit(8).toList());
        show(numbers.stream().collect(Collectors.groupingBy(n -> n / 250, TreeMap::new, Collectors.averagingInt(n -> n))));
        show(IntStream.range(1, 30).boxed().flatMap(n -> Stream.of(n, -n)).skip(5).map(String::valueOf).collect(Collectors.joining(",")));
        show(DoubleStream.iterate(1, x -> x / 2).limit(20).summaryStatistics(), numbers.stream().anyMatch(n -> n > 990), numbers.stream().findFirst());

        Matcher matcher = Pattern.compile("(?<first>\\p{Lu})(\\w+)|(\\d+)").matcher(text);
        while (matcher.find()) show(matcher.group(), matcher.group("first"), matcher.start());
        show(text.replaceAll("(?i)[aeiou]+(.)", "<$1>"), "2024-02-30".matches("\\d{4}(-\\d\\d){2}"));

        BigInteger factorial = BigInteger.ONE;
        for (int i = 2; i <= 120; i++) factorial = factorial.multiply(BigInteger.valueOf(i));
        show(factorial, factorial.sqrt().toString(36), factorial.modPow(BigInteger.valueOf(65537), BigInteger.TWO.pow(127).subtract(BigInteger.ONE)));
        show(new BigDecimal("1").divide(new BigDecimal("7"), MathContext.DECIMAL128), BigInteger.valueOf(1000003).isProbablePrime(20));

        long start = System.nanoTime();
        System.err.println("to standard error " + (System.nanoTime() >= start) + " " + System.getProperty("answer"));
    }
}
