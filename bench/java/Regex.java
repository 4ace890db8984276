import java.util.*;
import java.util.regex.*;

/** Searches a server's log with java.util.regex. */
public class Regex {
    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        StringBuilder lines = new StringBuilder();
        for (int i = 0; i < 1000; i++)
            lines.append("10.0." + random.nextInt(256) + "." + random.nextInt(256) + " user" + i + "@example.org " + (i % 3 == 0 ? "POST" : "GET") + " /items/" + random.nextInt(9999) + "/view.html 200\n");
        String log = lines.toString();
        List<Pattern> patterns = List.of(Pattern.compile("(\\d{1,3}\\.){3}\\d{1,3}"), Pattern.compile("[a-z]\\w+@\\w+\\.(com|org)"), Pattern.compile("(?i)(get|put) (/[^/ ]+)+"));
        Harness.serve(() -> {
            long sum = 0;
            for (Pattern pattern : patterns) for (Matcher matcher = pattern.matcher(log); matcher.find(); ) sum += matcher.end() + matcher.group(1).length();
            return sum;
        });
    }
}
