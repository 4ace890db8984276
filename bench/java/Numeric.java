/** Loops over arrays: a sieve, a product of matrices and the steps of a simulation of gravity. */
public class Numeric {
    static class Body { double x, y, z, vx, vy, vz, mass; }

    static int sieve(int limit) {
        boolean[] composite = new boolean[limit];
        int count = 0;
        for (int n = 2; n < limit; n++) {
            if (composite[n]) continue;
            count++;
            for (int multiple = 2 * n; multiple < limit; multiple += n) composite[multiple] = true;
        }
        return count;
    }

    static double square(int size) {
        double[][] a = new double[size][size], product = new double[size][size];
        for (int i = 0; i < size; i++) for (int j = 0; j < size; j++) a[i][j] = (i - j) / (i + j + 1.0);
        for (int i = 0; i < size; i++)
            for (int j = 0; j < size; j++) {
                double sum = 0;
                for (int k = 0; k < size; k++) sum += a[i][k] * a[k][j];
                product[i][j] = sum;
            }
        return product[size / 2][size / 3];
    }

    static void step(Body[] bodies) {
        for (int i = 0; i < bodies.length; i++)
            for (int j = i + 1; j < bodies.length; j++) {
                Body a = bodies[i], b = bodies[j];
                double dx = a.x - b.x, dy = a.y - b.y, dz = a.z - b.z, squared = dx * dx + dy * dy + dz * dz;
                double pull = 0.01 / (squared * Math.sqrt(squared));
                a.vx -= dx * b.mass * pull; a.vy -= dy * b.mass * pull; a.vz -= dz * b.mass * pull;
                b.vx += dx * a.mass * pull; b.vy += dy * a.mass * pull; b.vz += dz * a.mass * pull;
            }
        for (Body body : bodies) { body.x += 0.01 * body.vx; body.y += 0.01 * body.vy; body.z += 0.01 * body.vz; }
    }

    static double gravity(int steps) {
        Body[] bodies = new Body[5];
        for (int i = 0; i < bodies.length; i++) {
            Body body = bodies[i] = new Body();
            body.x = 3 * i; body.z = i % 2; body.vy = 1.0 / (i + 1); body.mass = 5 - i;
        }
        for (int i = 0; i < steps; i++) step(bodies);
        return bodies[0].x;
    }

    public static void main(String[] args) throws Exception {
        Harness.serve(() -> sieve(500_000) + Double.doubleToLongBits(square(100) + gravity(20_000)));
    }
}
