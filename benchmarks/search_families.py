"""Seeded synthetic tables for the search, from formulas of many kinds, in random units.

A family is a formula, a spacing of x, and each parameter as `name low high unit`. It is drawn between low
and high (on a log scale after `~`) for an x that runs over a length of 1, and scales with its unit, which
is written in X and Y. The unit `@` marks a position, which moves with the origin of x.
"""

# ruff: noqa: E501
import zlib
from typing import NamedTuple

import numpy as np

from fitline.formula.expression import column, leaves, node, substitute
from fitline.formula.parser import parse_expression
from fitline.formula.shapes import SHAPES
from fitline.kernels.rows import Rows

A, C, M = "1 5 Y", "-3 3 Y", "0.25 0.75 @"
PEAK = f"amplitude {A}, center {M}, width ~0.02 0.15 X"
S_CURVE = f"amplitude {A}, rate ~8 40 1/X, center {M}"


def bell(k):
    return f"a{k}*exp(-(x - m{k})^2/(2*s{k}^2))"


# The spacing of x is "any" (x may be far from 0), "zero" (x starts near 0), "log" (decades) or "far" (1 to 2).
NAMED = {
    "broken_line": ("any", f"intercept {C}, slope -3 3 Y/X, slope_change 3 9 Y/X, breakpoint {M}"),
    "plateau": ("zero", f"intercept {C}, slope 2 6 Y/X, breakpoint {M}"),
    "power": ("log", "exponent -1.5 3 1, amplitude 1 5 Y/X^exponent"),
    "hyperbola": ("any", f"offset {C}, amplitude 0.2 1 Y*X, pole -0.5 -0.03 @"),
    "exponential": ("far", f"amplitude {A}, rate -6 6 1/X"),
    "decay": ("zero", f"amplitude {A}, rate ~1 25 1/X, offset {C}"),
    "stretched_exponential": ("log", f"amplitude {A}, scale ~0.01 0.3 X, exponent 0.4 2 1"),
    "saturation": ("zero", f"amplitude {A}, rate ~1 20 1/X"),
    "von_bertalanffy": ("any", f"limit {A}, rate ~1.5 8 1/X, origin -0.2 0.05 @"),
    "michaelis_menten": ("log", f"vmax {A}, km ~0.005 0.5 X"),
    "substrate_inhibition": ("log", f"vmax {A}, km ~0.005 0.05 X, ki ~0.1 1 X"),
    "arrhenius": ("far", f"prefactor {A}, energy 20 250 X"),
    "antoine": ("far", "a 2 8 1, b 2 6 X, c -0.4 -0.05 X"),
    "logistic": ("any", S_CURVE),
    "gompertz": ("any", S_CURVE),
    "richards": ("any", f"{S_CURVE}, exponent ~0.4 3 1"),
    "hill": ("log", "top 3 6 Y, bottom -1 1 Y, ec50 ~0.005 0.2 X, hill ~0.6 4 1"),
    "weibull": ("zero", f"amplitude {A}, scale 0.2 0.6 X, shape ~0.8 6 1"),
    "erf_step": ("any", PEAK),
    "gaussian": ("any", PEAK),
    "lorentzian": ("any", PEAK),
    "pseudo_voigt": ("any", f"{PEAK}, fraction 0.1 0.9 1"),
    "moffat": ("any", f"{PEAK}, exponent 0.7 2.5 1"),
    "skewed_gaussian": ("any", f"{PEAK}, skew -5 5 1"),
    "lognormal": ("log", f"amplitude {A}, center ~0.01 0.2 X, width 0.3 1.2 1"),
    "laplace": ("any", PEAK),
    "ricker": ("zero", "slope 5 20 Y/X, rate ~2 15 1/X"),
    "bateman": ("zero", f"amplitude {A}, elimination 1 4 1/X, absorption 10 40 1/X"),
    "resonance": ("zero", f"amplitude {A}, center 0.25 0.75 X, quality ~2 15 1"),
    "sine": ("any", f"amplitude {A}, frequency ~0.7 20 1/X, phase -3 3 1, offset {C}"),
    "damped_sine": ("zero", f"amplitude {A}, rate 1 6 1/X, frequency ~2 15 1/X, phase -3 3 1, offset {C}"),
}
TUNED = {name: (SHAPES[name].formula, *rest) for name, rest in NAMED.items()} | {
    "two_peaks": (f"{bell(1)} + {bell(2)} + c", "any", f"a1 {A}, m1 0.3 0.45 @, s1 0.03 0.09 X, a2 {A}, m2 0.52 0.7 @, s2 0.03 0.09 X, c {C}"),
    "three_peaks": (f"{bell(1)} + {bell(2)} + {bell(3)} + c + d*x", "any", f"a1 {A}, m1 0.15 0.35 @, s1 0.02 0.06 X, a2 {A}, m2 0.42 0.55 @, s2 0.02 0.06 X, a3 {A}, m3 0.62 0.85 @, s3 0.02 0.06 X, c {C}, d -1 1 Y/X"),
    "two_lorentzians": ("a/((x - m)^2 + g^2) + b/((x - n)^2 + h^2)", "any", "a 1 3 Y*X^2, m 0.2 0.45 @, g 0.03 0.08 X, b 1 3 Y*X^2, n 0.55 0.8 @, h 0.03 0.08 X"),
    "narrow_dip": ("c + d*x - a*exp(-((x - m)/w)^2)", "any", f"c {C}, d -2 2 Y/X, a {A}, m 0.1 0.9 @, w 0.015 0.03 X"),
    "two_decays": ("a*exp(-x/s) + b*exp(-x/t) + c", "zero", f"a {A}, s 0.02 0.08 X, b {A}, t 0.2 0.6 X, c {C}"),
    "three_decays": ("a*exp(-k*x) + b*exp(-l*x) + c*exp(-m*x)", "log", f"a {A}, k 1 3 1/X, b {A}, l 12 30 1/X, c {A}, m 100 300 1/X"),
    "two_waves": ("a*sin(v*x + p) + b*sin(w*x + q) + c", "zero", f"a {A}, v 8 50 1/X, p -3 3 1, b {A}, w 60 120 1/X, q -3 3 1, c {C}"),
    "trend_and_season": ("a + b*x + c*x^2 + d*cos(2*pi*(x - x0)/T)", "zero", f"a {C}, b -9 9 Y/X, c 5 20 Y/X^2, d 0.5 2 Y, x0 0 0.1 X, T ~0.05 0.3 X"),
    "wave_packet": ("a*exp(-((x - m)/s)^2)*cos(w*x + p)", "zero", f"a {A}, m {M}, s 0.1 0.25 X, w 30 110 1/X, p -3 3 1"),
    "fringes": ("a*sin(w*x + p)^2 + c", "zero", f"a {A}, w ~4 50 1/X, p -3 3 1, c {C}"),
    "rational": ("(a + b*x + c*x^2)/(1 + d*x + e*x^2)", "zero", f"a {C}, b -9 9 Y/X, c 10 40 Y/X^2, d -4 4 1/X, e 6 20 1/X^2"),
    "log_dose": ("b + (t - b)/(1 + 10^((m - x)*h))", "any", f"b -1 1 Y, t 3 6 Y, m {M}, h ~3 20 1/X"),
    "logit_line": ("a/(1 + exp(b - c*x))", "zero", f"a {A}, b 3 7 1, c 9 18 1/X"),
    "shifted_power": ("a*(x + b)^c + d", "zero", f"c -2 -0.5 1, a 1 5 Y/X^c, b ~0.03 0.5 X, d {C}"),
    "shifted_log": ("a + b*log(x - c)", "any", f"a {C}, b {A}, c -0.3 -0.01 @"),
    "jump": ("where(x < x0, a + b*x, c)", "zero", f"x0 {M}, a {C}, b -2 2 Y/X, c 5 8 Y"),
    "two_breaks": ("a + b*max(x - s, 0) + c*max(x - t, 0)", "any", f"a {C}, b 4 9 Y/X, s 0.2 0.4 @, c -15 -6 Y/X, t 0.55 0.8 @"),
    "delayed_rise": ("where(x < x0, c, c + a*(1 - exp(-(x - x0)/t)))", "any", f"x0 0.15 0.5 @, c {C}, a {A}, t 0.05 0.3 X"),
    "spot": ("a*exp(-((x - m)^2 + (z - n)^2)/(2*s^2)) + c", "zero", f"a {A}, m {M}, n 0.25 0.75 X, s 0.08 0.2 X, c {C}"),
    "cobb_douglas": ("a*x^b*z^c", "zero", "b 0.2 1.5 1, c 0.2 1.5 1, a 1 5 Y/X^(b + c)"),
    "competitive": ("v*x/(k*(1 + z/i) + x)", "zero", f"v {A}, k ~0.03 0.3 X, i ~0.1 0.6 X"),
    "five_peaks": (" + ".join(map(bell, range(5))), "any", ", ".join(f"a{k} {A}, m{k} {0.08 + k / 5.5} {0.18 + k / 5.5} @, s{k} 0.02 0.05 X" for k in range(5))),
    "tailed_peak": ("a*exp(l/2*(2*m + l*s^2 - 2*x))*(1 - erf((m + l*s^2 - x)/(sqrt(2)*s)))", "any", f"a {A}, l 5 20 1/X, m 0.2 0.5 @, s 0.02 0.06 X"),
    "chirp": ("a*sin(p + w*x + c*x^2)", "zero", f"a {A}, p -3 3 1, w 10 40 1/X, c 5 30 1/X^2"),
    "sinc": ("a*(sin(w*(x - m))/(w*(x - m)))^2 + c", "any", f"a {A}, w 10 50 1/X, m {M}, c {C}"),
    "fano": ("a*(q + (x - m)/g)^2/(1 + ((x - m)/g)^2) + c", "any", f"a {A}, q -3 3 1, m {M}, g 0.02 0.1 X, c {C}"),
    "planck": ("a/x^5/(exp(b/x) - 1)", "zero", "a 1 5 Y*X^5, b 0.5 2 X"),
    "two_steps": ("a/(1 + exp(-(x - m)/s)) - b/(1 + exp(-(x - n)/t)) + c", "any", f"a {A}, m 0.2 0.4 @, s 0.01 0.05 X, b {A}, n 0.6 0.8 @, t 0.01 0.05 X, c {C}"),
    "log_quadratic": ("exp(a + b*x + c*x^2)", "far", "a -30 30 1, b 9 15 1/X, c -5 -3 1/X^2"),
    "compound": ("a*b^(x/c) + d", "zero", f"a {A}, b 0.1 0.5 1, c 0.1 0.6 X, d {C}"),
    "three_waves": ("a*sin(u*x + p) + b*sin(v*x + q) + c*sin(w*x + r)", "any", f"a {A}, u 8 30 1/X, p -3 3 1, b {A}, v 40 70 1/X, q -3 3 1, c {A}, w 80 130 1/X, r -3 3 1"),
    "harmonics": ("a*sin(w*x + p) + b*sin(2*w*x + q) + c*exp(-k*x)", "zero", f"a {A}, w 15 60 1/X, p -3 3 1, b {A}, q -3 3 1, c 5 30 Y, k 1 5 1/X"),
    "two_ringings": ("a*exp(-k*x)*cos(v*x + p) + b*exp(-l*x)*cos(w*x + q)", "zero", f"a {A}, k 1 5 1/X, v 15 50 1/X, p -3 3 1, b {A}, l 1 5 1/X, w 60 120 1/X, q -3 3 1"),
    "critical": ("a*max(1 - x/t, 0)^b", "zero", f"a {A}, t 0.5 0.9 X, b 0.3 2 1"),
    "box": ("where(abs(x - m) < w, a, c)", "any", f"m {M}, w 0.05 0.2 X, a 4 8 Y, c {C}"),
    "tight_binding": ("a*(k + x + p - sqrt((k + x + p)^2 - 4*x*p))/(2*p)", "zero", f"a {A}, k ~0.01 0.1 X, p 0.1 0.5 X"),
    "logistic_growth": ("k*n*exp(r*x)/(k + n*(exp(r*x) - 1))", "zero", f"k {A}, n 0.01 0.2 Y, r 6 15 1/X"),
    "tilted_spot": ("a*exp(-(((x - m)*cos(t) + (z - n)*sin(t))/u)^2 - (((z - n)*cos(t) - (x - m)*sin(t))/v)^2)", "zero", f"a {A}, m {M}, n 0.25 0.75 X, t 0 3 1, u 0.1 0.2 X, v 0.25 0.4 X"),
    "plane_wave": ("a*sin(u*x + v*z + p)", "zero", f"a {A}, u 5 25 1/X, v -25 25 1/X, p -3 3 1"),
    "cole_cole": ("e + d*(1 + (x*t)^a*cos(a*pi/2))/(1 + 2*(x*t)^a*cos(a*pi/2) + (x*t)^(2*a))", "log", f"e {A}, d {A}, t ~8 150 1/X, a 0.5 0.95 1"),
    "carreau": ("i + (v - i)*(1 + (l*x)^2)^((n - 1)/2)", "log", "i 0.01 0.2 Y, v 2 5 Y, l ~15 300 1/X, n 0.2 0.7 1"),
    "morse": ("d*(1 - exp(-a*(x - r)))^2 + e", "far", f"d {A}, a 3 6 1/X, r 0.12 0.3 @, e {C}"),
    "murnaghan": ("e + b*x/p*((v/x)^p/(p - 1) + 1) - b*v/(p - 1)", "far", f"e {C}, b 5 20 Y/X, p 3 6 1, v 0.3 0.6 @"),
    "langevin": ("m*(1/tanh(k*x) - 1/(k*x)) + c*x", "zero", f"m {A}, k ~5 50 1/X, c -1 1 Y/X"),
    "hormesis": ("c + (d - c + f*x)/(1 + (x/e)^b)", "log", "c 0 1 Y, d 3 5 Y, f 20 80 Y/X, e 0.03 0.15 X, b 2 4 1"),
    "gamma_pulse": ("a*max(x - t, 0)^k*exp(-(x - t)/b)", "zero", "k 1.5 4 1, a 1 5 Y/X^k, t 0.05 0.3 X, b 0.04 0.12 X"),
    "split_peak": ("a*exp(-((x - m)/where(x < m, l, r))^2) + c", "any", f"a {A}, m {M}, l 0.03 0.15 X, r 0.03 0.15 X, c {C}"),
    "edge_and_line": ("h*(0.5 + atan((x - e)/w)/pi) + a/cosh((x - m)/s)^2", "any", f"h {A}, e 0.3 0.5 @, w 0.01 0.05 X, a {A}, m 0.45 0.75 @, s 0.02 0.07 X"),
    "etalon": ("a/(1 + f*sin(pi*(x - m)/p)^2)", "zero", f"a {A}, f ~2 20 1, m 0 0.2 X, p 0.15 0.4 X"),
    "beats": ("a*(1 + m*cos(v*x))*sin(w*x + p)", "zero", f"a {A}, m 0.3 0.9 1, v 6 20 1/X, w 50 110 1/X, p -3 3 1"),
    "diffusion": ("1/(n*(1 + x/t)*sqrt(1 + x/(25*t))) + g", "log", "n 0.2 1 1/Y, t ~0.005 0.1 X, g 0 1 Y"),
    "bass": ("m*(1 - exp(-(p + q)*x))/(1 + q/p*exp(-(p + q)*x))", "zero", f"m {A}, p 0.05 0.6 1/X, q 5 14 1/X"),
    "scaling_law": ("e + (a/x)^p + (b/z)^q", "log", "e 1 2 1, a 0.01 0.1 X, p 0.2 0.6 1, b 0.1 1 X, q 0.2 0.6 1"),
    "two_sites": ("a*x/(k + x) + b*x/(l + x) + n*x", "log", f"a {A}, k 0.002 0.01 X, b {A}, l 0.06 0.3 X, n 0 2 Y/X"),
}  # fmt: skip

# Written after the search was tuned on those above. Do not tune on these: add others.
HELD_OUT = {
    "toth": ("q*b*x/(1 + (b*x)^t)^(1/t)", "log", f"q {A}, b ~10 200 1/X, t 0.4 1.5 1"),
    "herschel_bulkley": ("t + k*x^n", "log", f"t {A}, n 0.3 1.5 1, k 2 9 Y/X^n"),
    "butler_volmer": ("i*(exp(a*(x - e)) - exp(-b*(x - e)))", "any", f"i {A}, a 3 8 1/X, b 3 8 1/X, e {M}"),
    "varshni": ("e - a*x^2/(x + b)", "zero", f"e {A}, a 1 4 Y/X, b 0.1 0.8 X"),
    "van_genuchten": ("r + (s - r)/(1 + (a*x)^n)^(1 - 1/n)", "log", "r 0.2 1 Y, s 3 5 Y, a ~10 150 1/X, n 1.3 3.5 1"),
    "broken_power": ("a*(x/b)^p*(1 + (x/b)^2)^((q - p)/2)", "log", f"a {A}, b ~0.01 0.2 X, p 0.3 1.5 1, q -1.5 -0.3 1"),
    "dispersion": ("a*(x - m)/(g^2 + (x - m)^2)^2 + c", "any", f"a 0.001 0.005 Y*X^3, m {M}, g 0.03 0.1 X, c {C}"),
    "two_lags": ("k*(1 - (s*exp(-x/s) - t*exp(-x/t))/(s - t))", "zero", f"k {A}, s 0.15 0.4 X, t 0.02 0.1 X"),
    "kubo_toyabe": ("a*(1/3 + 2/3*(1 - (s*x)^2)*exp(-(s*x)^2/2))*exp(-l*x)", "zero", f"a {A}, s 4 12 1/X, l 0.2 2 1/X"),
    "flat_top": ("a*exp(-abs((x - m)/w)^p) + c", "any", f"a {A}, m {M}, w 0.08 0.2 X, p 2 8 1, c {C}"),
    "growing_season": ("(a + b*x)*(1 + m*sin(w*x + p))", "zero", f"a {A}, b 2 9 Y/X, m 0.1 0.5 1, w 20 90 1/X, p -3 3 1"),
    "ramsey": ("a*exp(-x/t)*cos(w*x + p)*cos(v*x) + c", "zero", f"a {A}, t 0.4 1.5 X, w 50 110 1/X, p -3 3 1, v 6 18 1/X, c {C}"),
    "von_mises": ("a*exp(k*cos(w*x + p))", "zero", f"a {A}, k 0.5 3 1, w 10 45 1/X, p -3 3 1"),
    "double_slit": ("a*exp(-((x - m)/s)^2)*(1 + v*cos(w*(x - m)))", "any", f"a {A}, m 0.4 0.6 @, s 0.15 0.3 X, v 0.4 1 1, w 40 100 1/X"),
    "photoinhibition": ("p*(1 - exp(-a*x/p))*exp(-b*x/p)*z/(k + z)", "zero", f"p {A}, a 20 60 Y/X, b 1 4 Y/X, k ~0.05 0.4 X"),
}  # fmt: skip


class Case(NamedTuple):
    formula: str
    table: dict[str, np.ndarray]
    truth: dict[str, float]


def generate(families, name, seed):
    formula, spacing, ranges = families[name]
    random = np.random.default_rng([seed, zlib.crc32(name.encode())])
    x_unit, y_unit = 10 ** random.uniform(-10, 10, 2)
    origin = {"any": random.choice([0, -0.5, 3, 40]), "far": 1}.get(spacing, 0)
    count = round(10 ** random.uniform(1.3, 2.8)) + 10 * (ranges.count(",") - 1)
    places = np.linspace(0.002, 1, count) if random.random() < 0.5 else random.random(count)
    places = 1000 ** (places - 1) if spacing == "log" else places
    table = {"x": (origin + places) * x_unit, "z": random.random(count) * x_unit}

    truth = {}
    for entry in ranges.split(", "):
        parameter, low, high, unit = entry.split(" ", 3)
        limits = np.array([low.lstrip("~"), high], dtype=float)
        value = np.exp(random.uniform(*np.log(limits))) if "~" in low else random.uniform(*limits)
        if unit == "@":
            value, unit = value + origin, "X"
        truth[parameter] = float(value * evaluate(unit, truth | {"X": x_unit, "Y": y_unit}, 1)[0])

    curve = evaluate(formula, truth | table, count)
    table["y"] = curve + curve.std() * 10 ** random.uniform(-3, -0.5) * random.standard_normal(count)
    return Case(f"y ~ {formula}", table, truth)


def evaluate(text, values, count):
    expr, values = parse_expression(text), values | {"pi": np.pi}
    names = leaves("name", expr)
    rows = Rows({name: np.full(count, values[name], dtype=float) for name in names}, count)
    return rows.values([substitute(expr, {node("name", value=name): column(name) for name in names})])[0]
