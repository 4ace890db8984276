import java.text.DecimalFormat;
import java.util.*;

/** Locale data, from java.base and from the module beside it. */
public class Locales {
    public static void main(String[] args) {
        for (Locale locale : List.of(Locale.ROOT, Locale.US, Locale.GERMANY)) System.out.println(String.format(locale, "%,.2f", 1234.5));
        System.out.println(new DecimalFormat("#,##0.0%").format(12.3456) + " " + new Scanner("1,200 2.5").nextInt());
    }
}
