import java.util.Random;
import org.apache.commons.math3.complex.Complex;
import org.apache.commons.math3.fraction.BigFraction;
import org.apache.commons.math3.ode.*;
import org.apache.commons.math3.ode.nonstiff.DormandPrince54Integrator;
import org.apache.commons.math3.stat.descriptive.DescriptiveStatistics;
import org.apache.commons.math3.transform.*;

/** Integration, statistics, a Fourier transform and fractions from Apache Commons Math. */
public class CommonsMath {
    static class Oscillator implements FirstOrderDifferentialEquations {
        public int getDimension() { return 2; }
        public void computeDerivatives(double time, double[] y, double[] slope) { slope[0] = y[1]; slope[1] = (1 - y[0] * y[0]) * y[1] - y[0]; }
    }

    public static void main(String[] args) throws Exception {
        Random random = new Random(1);
        double[] signal = random.doubles(1 << 14).toArray();
        Harness.serve(() -> {
            double[] state = {2, 0};
            new DormandPrince54Integrator(1e-9, 1, 1e-9, 1e-9).integrate(new Oscillator(), 0, state, 200, state);
            DescriptiveStatistics statistics = new DescriptiveStatistics(signal);
            double sum = state[0] + statistics.getPercentile(90) + statistics.getVariance();
            for (Complex value : new FastFourierTransformer(DftNormalization.STANDARD).transform(signal, TransformType.FORWARD)) sum += value.multiply(value).abs();
            BigFraction harmonic = BigFraction.ZERO;
            for (int n = 1; n < 150; n++) harmonic = harmonic.add(new BigFraction(1, n));
            return Float.floatToIntBits((float) sum) + harmonic.hashCode();
        });
    }
}
