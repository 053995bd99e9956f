"""The named shapes: each is one line of formula in `x`, and every other name is a parameter."""

from typing import NamedTuple


class Shape(NamedTuple):
    formula: str
    description: str


_Z = "((x - center)/width)"

SHAPES = {
    # Trends
    "constant": Shape("offset", "a flat baseline"),
    "line": Shape("intercept + slope*x", "a straight line"),
    "proportional": Shape("slope*x", "a straight line through the origin"),
    "quadratic": Shape("intercept + slope*x + curvature*x^2", "a parabola"),
    "cubic": Shape("intercept + slope*x + curvature*x^2 + cubic*x^3", "a polynomial of degree three"),
    "broken_line": Shape(
        "intercept + slope*x + slope_change*max(x - breakpoint, 0)", "two straight lines that meet"
    ),
    "plateau": Shape("intercept + slope*min(x, breakpoint)", "a straight line that turns flat"),
    "power": Shape("amplitude*x^exponent", "a power law"),
    "square_root": Shape("intercept + slope*sqrt(x)", "diffusion with time"),
    "logarithm": Shape("intercept + slope*log(x)", "equal steps for each doubling of x"),
    "reciprocal": Shape("offset + amplitude/x", "inverse proportion above a baseline"),
    "hyperbola": Shape("offset + amplitude/(x - pole)", "inverse proportion to the distance from a pole"),
    # Growth and decay
    "exponential": Shape("amplitude*exp(rate*x)", "growth, or decay to zero, at a steady rate"),
    "decay": Shape("amplitude*exp(-rate*x) + offset", "exponential decay to a baseline"),
    "stretched_exponential": Shape("amplitude*exp(-(x/scale)^exponent)", "decay with a spread of rates"),
    "saturation": Shape("amplitude*(1 - exp(-rate*x))", "an exponential rise from zero to a limit"),
    "von_bertalanffy": Shape("limit*(1 - exp(-rate*(x - origin)))", "growth in length with age"),
    "michaelis_menten": Shape("vmax*x/(km + x)", "enzyme kinetics, binding and adsorption"),
    "substrate_inhibition": Shape("vmax*x/(km + x + x^2/ki)", "enzyme kinetics that slow at high doses"),
    "arrhenius": Shape("prefactor*exp(-energy/(8.314462618*x))", "rate against kelvin; energy in J/mol"),
    "antoine": Shape("10^(a - b/(c + x))", "vapour pressure against temperature"),
    # S-shaped curves
    "logistic": Shape("amplitude/(1 + exp(-rate*(x - center)))", "a symmetric S from zero to a limit"),
    "gompertz": Shape("amplitude*exp(-exp(-rate*(x - center)))", "an S that nears its limit slowly"),
    "richards": Shape("amplitude/(1 + exp(-rate*(x - center)))^exponent", "an S of adjustable asymmetry"),
    "hill": Shape("top + (bottom - top)/(1 + (x/ec50)^hill)", "dose response: the four-parameter logistic"),
    "weibull": Shape("amplitude*(1 - exp(-(x/scale)^shape))", "cumulative failures, or release with time"),
    "erf_step": Shape("amplitude*(1 + erf((x - center)/(sqrt(2)*width)))/2", "an edge with Gaussian blur"),
    # Peaks, with no baseline of their own
    "gaussian": Shape(f"amplitude*exp(-{_Z}^2/2)", "a bell; width is the standard deviation"),
    "lorentzian": Shape(f"amplitude/(1 + {_Z}^2)", "a peak with long tails; width is half the FWHM"),
    "pseudo_voigt": Shape(
        f"amplitude*(fraction/(1 + {_Z}^2) + (1 - fraction)*exp(-log(2)*{_Z}^2))",
        "part Lorentzian, part Gaussian; width is half the FWHM",
    ),
    "moffat": Shape(f"amplitude/(1 + {_Z}^2)^exponent", "a peak with adjustable tails"),
    "skewed_gaussian": Shape(f"amplitude*exp(-{_Z}^2/2)*(1 + erf(skew*{_Z}/sqrt(2)))", "a leaning bell"),
    "lognormal": Shape("amplitude*exp(-(log(x/center)/width)^2/2)", "a bell on a logarithmic axis"),
    "laplace": Shape("amplitude*exp(-abs(x - center)/width)", "a pointed peak"),
    "ricker": Shape("slope*x*exp(-rate*x)", "a rise from zero, then exponential decay"),
    "bateman": Shape(
        "amplitude*(exp(-elimination*x) - exp(-absorption*x))", "concentration after a dose by mouth"
    ),
    "resonance": Shape(
        "amplitude/sqrt((1 - (x/center)^2)^2 + (x/(quality*center))^2)", "a driven oscillator's response"
    ),
    # Oscillations
    "sine": Shape("amplitude*sin(2*pi*frequency*x + phase) + offset", "a wave; frequency in cycles per unit"),
    "damped_sine": Shape(
        "amplitude*exp(-rate*x)*sin(2*pi*frequency*x + phase) + offset", "a wave that dies away"
    ),
}
