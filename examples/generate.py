"""Write the synthetic tables beside this file: python examples/generate.py"""

from pathlib import Path

import numpy as np
import polars as pl


def houses(rng, n=120):
    area = rng.uniform(45, 220, n).round()
    rooms = np.clip(area / 35 + rng.normal(0.5, 0.9, n), 1, 8).round().astype(int)
    district = rng.choice(["centre", "harbour", "suburb"], n)
    premium = np.select([district == "harbour", district == "suburb"], [-25_000, -60_000])
    price = 90_000 + 2_400 * area + 9_000 * rooms + premium + rng.normal(0, 18_000, n)
    return {
        "price": price.round(-2).astype(int),
        "area": area.astype(int),
        "rooms": rooms,
        "outlets": rng.integers(8, 40, n),
        "district": district,
    }


def decay(rng, n=40):
    t = np.arange(n) * 0.25
    return {"t": t, "y": (5 * np.exp(-0.6 * t) + 1 + rng.normal(0, 0.08, n)).round(3)}


def balls(rng, n=40):
    tennis = rng.permutation(n) < n // 2
    return {
        "ball": np.where(tennis, "tennis", "golf"),
        "size": rng.normal(np.where(tennis, 67, 43), 2.5).round(1),
        "colour": rng.normal(np.where(tennis, 0.75, 0.15), 0.07).clip(0, 1).round(2),
    }


def doses(rng):
    dose = np.repeat([0, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], 3)
    ec50 = np.repeat([0.3, 1.5, 6], len(dose))
    compound = np.repeat(["A", "B", "C"], len(dose))
    dose = np.tile(dose, 3)
    response = 5 + 95 * dose**1.2 / (ec50**1.2 + dose**1.2) + rng.normal(0, 2.5, len(dose))
    return {"compound": compound, "dose": dose, "response": response.round(1)}


def peaks(rng, n=200):
    x = np.arange(n) / 10
    first = 10 * np.exp(-0.5 * ((x - 8) / 1.0) ** 2)
    second = 6 * np.exp(-0.5 * ((x - 11.5) / 1.5) ** 2)
    return {"x": x, "y": (first + second + 2 + 0.15 * x + rng.normal(0, 0.2, n)).round(3)}


def visits(rng, n=150):
    days = rng.integers(30, 366, n)
    age = rng.integers(18, 86, n)
    clinic = rng.choice(["east", "north", "west"], n)
    shift = np.select([clinic == "north", clinic == "west"], [0.4, -0.3])
    counts = rng.poisson(days * np.exp(-4.8 + 0.02 * age + shift))
    return {"visits": counts, "days": days, "age": age, "clinic": clinic}


if __name__ == "__main__":
    for seed, table in enumerate([houses, decay, balls, doses, peaks, visits]):
        columns = table(np.random.default_rng(seed))
        pl.DataFrame(columns).write_csv(Path(__file__).with_name(f"{table.__name__}.csv"))
