/** Reaches, from hot code and inside handlers, whatever its argument names. */
public class Unsupported {
    static class Gone { static int value() { return 1; } }
    static native void outside();

    static void reach(String feature) throws Exception {
        switch (feature) {
            case "threads" -> new Thread().start();
            case "files" -> new java.io.FileInputStream("file");
            case "annotations" -> String.class.getAnnotations();
            case "handles" -> java.lang.invoke.MethodHandles.identity(int.class);
            case "native" -> outside();
            case "exit" -> System.exit(7);
            default -> Gone.value();
        }
    }

    static int step(int i, String feature) throws Exception {
        try { if (i % 100 == 99) reach(i < 5000 ? "class" : feature); } catch (Throwable t) { System.out.println(t); throw t; }
        return i;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 6000; i++) step(i, args[0]);
    }
}
