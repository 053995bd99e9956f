"""Draw the documentation's pictures from the synthetic examples: python docs/images/draw.py"""

import warnings
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import fitline

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"


def save(figure, name):
    figure.savefig(HERE / name, dpi=120)
    Image.open(HERE / name).convert("RGB").quantize(255, Image.Quantize.MAXCOVERAGE).save(
        HERE / name, optimize=True
    )


def main():
    warnings.simplefilter("ignore", fitline.FitWarning)  # the descent stops short on purpose
    peaks = fitline.fit("y ~ gaussian(x) + gaussian(x) + line(x)", EXAMPLES / "peaks.csv")
    balls = fitline.fit("ball ~ size + colour", EXAMPLES / "balls.csv", l2=0.02)
    squares = {"x": [1, 2, 3, 4], "y": [1, 4, 9, 16]}
    descent = fitline.fit("y ~ m*x + b", squares, learning_rate=0.11, epochs=40)
    houses = fitline.fit("price ~ area + district", EXAMPLES / "houses.csv")

    figure, axes = plt.subplots(1, 3, figsize=(13.5, 4.2), layout="constrained")
    peaks.plot(ax=axes[0])
    balls.plot(ax=axes[1], new={"size": [58], "colour": [0.8]})
    descent.plot("cost", ax=axes[2])
    save(figure, "fitline.png")

    save(houses.plot(), "fit.png")

    figure, axes = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    descent.plot("learning", ax=axes[0])
    descent.plot("rates", ax=axes[1])
    save(figure, "descent.png")


if __name__ == "__main__":
    main()
