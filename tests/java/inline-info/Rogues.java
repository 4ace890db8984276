/** Overrides methods that Scala took to be final, which the JVM does not forbid. */
public class Rogues {
    static class Rude implements Greeting {
        public int greeting(int n) {
            return Greeting$class.greeting(this, -n);
        }
    }

    static class Backwards extends Counter {
        public int step(int n) {
            return n - 2;
        }
    }

    public static Greeting greeting() {
        return new Rude();
    }

    public static Counter counter() {
        return new Backwards();
    }
}
