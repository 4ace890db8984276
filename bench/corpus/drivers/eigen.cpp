#include "common.h"
#include <Eigen/Dense>
#include <Eigen/Sparse>

using namespace Eigen;

static double noise() { return rnd() % 2001 / 1000.0 - 1; }

static void sum(const MatrixXd &m) { sum(m.data(), m.size() * sizeof(double)); }

int main() {
    // The sizes of blocks decide the order of additions.
    setCpuCacheSizes(32 << 10, 512 << 10, 8 << 20);
    for (int round = 0; round < 9; round++) {
        MatrixXd a(200, 200);
        for (double &x : a.reshaped())
            x = noise();
        sum(a * a);
        sum(a.partialPivLu().inverse());
        sum(a.householderQr().solve(a.transpose()));
        sum(JacobiSVD<MatrixXd>(a.topLeftCorner(80, 80), ComputeThinU).matrixU());
    }

    const int side = 100, cells = side * side;
    std::vector<Triplet<double>> entries;
    VectorXd heat(cells);
    for (int i = 0; i < cells; i++) {
        heat[i] = noise();
        entries.emplace_back(i, i, 4);
        for (int j : {i - side, i - 1, i + 1, i + side})
            if (j >= 0 && j < cells)
                entries.emplace_back(i, j, -1);
    }
    SparseMatrix<double> grid(cells, cells);
    grid.setFromTriplets(entries.begin(), entries.end());
    sum(ConjugateGradient<SparseMatrix<double>>(grid).solve(heat));
    sum(SimplicialLDLT<SparseMatrix<double>>(grid).solve(heat));
    return done("eigen");
}
