import com.google.common.base.*;
import com.google.common.collect.*;
import java.util.Random;

/** Splits text, and indexes its words in Guava's collections. */
public class Guava {
    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        StringBuilder words = new StringBuilder();
        for (int i = 0; i < 10_000; i++) words.append(Integer.toString(random.nextInt(1 + random.nextInt(2000)) * 7919, 36)).append(i % 7 == 0 ? ", " : " ");
        String text = words.toString();
        Harness.serve(() -> {
            ImmutableList<String> list = ImmutableList.copyOf(Splitter.on(CharMatcher.anyOf(" ,")).omitEmptyStrings().split(text));
            Multiset<String> counts = HashMultiset.create(list);
            Multimap<Integer, String> byCount = TreeMultimap.create();
            for (Multiset.Entry<String> entry : counts.entrySet()) byCount.put(entry.getCount(), entry.getElement());
            return byCount.hashCode() + ImmutableSortedSet.copyOf(Iterables.filter(list, word -> word.length() > 4)).hashCode() + Joiner.on('-').join(list).length();
        });
    }
}
