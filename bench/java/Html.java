import java.util.Random;
import org.jsoup.Jsoup;
import org.jsoup.nodes.Document;

/** Parses a page with jsoup, queries it with selectors, and prints it again. */
public class Html {
    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        StringBuilder page = new StringBuilder("<!doctype html><title>Stock</title>");
        for (int section = 0; section < 150; section++) {
            page.append("<div class='shelf s").append(section % 7).append("'><h2>Shelf ").append(section).append("</h2><p>Nuts &amp; <b>bolts</b><table>");
            for (int row = random.nextInt(8); row >= 0; row--) {
                String name = Integer.toString(random.nextInt(1 << 30), 36);
                page.append("<tr><td><a href=\"/part/").append(name).append("\">").append(name).append("</a><td>").append(random.nextInt(500));
            }
            page.append("</table></div>\n");
        }
        String text = page.toString();
        Harness.serve(() -> {
            Document document = Jsoup.parse(text);
            return document.select("div.s3 td > a[href^=/part]").text().hashCode() + document.select("tr:nth-child(2n), p b").size() + document.outerHtml().hashCode();
        });
    }
}
