import java.util.*;

/** Parses JSON by recursive descent, and prints it again. */
public class Json {
    final String text;
    int at;

    Json(String text) { this.text = text; }

    boolean take(char wanted) {
        while (text.charAt(at) == ' ') at++;
        if (text.charAt(at) != wanted) return false;
        at++;
        return true;
    }

    Object value() {
        if (take('{')) {
            Map<Object, Object> map = new LinkedHashMap<>();
            do { Object key = value(); take(':'); map.put(key, value()); } while (take(','));
            take('}');
            return map;
        } else if (take('[')) {
            List<Object> list = new ArrayList<>();
            do list.add(value()); while (take(','));
            take(']');
            return list;
        } else if (take('"')) {
            StringBuilder string = new StringBuilder();
            for (char c; (c = text.charAt(at++)) != '"'; ) string.append(c);
            return string.toString();
        }
        int start = at;
        while (Character.isDigit(text.charAt(at))) at++;
        return Integer.valueOf(text.substring(start, at));
    }

    static StringBuilder print(Object value, StringBuilder out) {
        if (value instanceof Map<?, ?> map) map.forEach((key, item) -> print(item, print(key, out).append(':')).append(','));
        else if (value instanceof List<?> list) for (Object item : list) print(item, out).append(',');
        else out.append(value);
        return out;
    }

    public static void main(String[] args) throws Exception {
        StringJoiner joiner = new StringJoiner(", ", "[", "]");
        for (int i = 0; i < 2000; i++)
            joiner.add("{\"id\": " + i + ", \"name\": \"item number " + i + "\", \"sizes\": [1, 20, " + i * 37 + "], \"owner\": {\"group\": \"g" + i % 9 + "\"}}");
        String text = joiner.toString();
        Harness.serve(() -> print(new Json(text).value(), new StringBuilder()).toString().hashCode());
    }
}
