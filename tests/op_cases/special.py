import numpy as np

from support.oracle import Case, Given, f64
from support.values import INF, NAN, each, logarithms

BESSEL = "BesselI0e BesselI1e BesselI0 BesselI1"
EDGES = [NAN, -INF, -3, -2.5, -1, -1e-6, 0, 1e-20, 0.02, 0.5, 1, 2, 7.9, 8.1, 30, INF]
PROBABILITIES = [1e-300, 1e-30, 1e-8, 0.01, 0.3, 0.48, 0.499999, 0.52, 0.9, 1 - 1e-12]

CASES = [
    Case(f"Lgamma Digamma Erfinv Ndtri {BESSEL}", lambda x: each(f"Lgamma Digamma Erfinv Ndtri {BESSEL}", x),
         x=Given(EDGES)),
    Case("Lgamma Digamma", lambda x: each("Lgamma Digamma", x) + each("Lgamma Digamma", x**8), id="float64",
         x=f64("n", 30, low=-20, high=20)),
    Case(BESSEL, lambda x: logarithms(each(BESSEL, x)), id="float64", x=f64(100, low=-30, high=30)),
    Case("Ndtri Erfinv", lambda p: logarithms(each("Ndtri", p)) + each("Erfinv", -p), id="float64",
         p=Given(PROBABILITIES, dtype=np.float64)),
    Case("Zeta Polygamma", lambda q: each("Zeta", np.array([[0.5], [1], [1.1], [2], [25]]), q)
         + logarithms(each("Polygamma", np.array([[0.0], [1], [2], [7]]), q)),
         q=Given([0.01, 0.5, 1, 4, 300], dtype=np.float64)),
    Case("Igamma Igammac", lambda x, a: each("Igamma Igammac", a, x),
         x=Given([-1, 0, 1e-3, 0.7, 2, 3, 11, 90, 130, INF], dtype=np.float64),
         a=Given([[0.1], [1], [2], [10.5], [100]], dtype=np.float64)),
    Case("Betainc", lambda x, a, b: each("Betainc", a, b, x),
         x=Given([0, 1, -1, 2, *np.linspace(0.01, 0.99, 26)], dtype=np.float64),
         a=f64(30, low=0.1, high=20), b=f64(30, low=0.1, high=20)),
]  # fmt: skip
