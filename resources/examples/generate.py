"""Generate the bundled example data sets. All rows are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd


def generate_houses(rng, row_count=240):
    area = rng.lognormal(4.75, 0.32, row_count).round()
    bedrooms = np.clip(area / 38 + rng.normal(0, 0.45, row_count), 1, 7).round()
    bathrooms = np.clip(area / 75 + rng.normal(0, 0.4, row_count), 1, 4).round()
    age = rng.gamma(2.4, 15, row_count).round()
    district = rng.choice(
        ["Centre", "Harbour", "Hills", "Suburbs"], row_count, p=[0.2, 0.2, 0.2, 0.4]
    )
    premium = pd.Series(district).map({"Centre": 46, "Harbour": 30, "Hills": 12, "Suburbs": -18})
    frame = pd.DataFrame(
        {
            "listing_id": [f"H-{1000 + index}" for index in range(row_count)],
            "area_m2": area,
            "living_m2": (0.74 * area + rng.normal(0, 4, row_count)).round(),
            "rooms": bedrooms + bathrooms + rng.integers(1, 3, row_count),
            "bedrooms": bedrooms,
            "bathrooms": bathrooms,
            "plot_m2": (area * rng.lognormal(1.1, 0.35, row_count)).round(),
            "age_years": age,
            "energy_score": np.clip(88 - 0.55 * age + rng.normal(0, 7, row_count), 10, 100).round(),
            "station_km": rng.gamma(2, 0.9, row_count).round(1),
            "school_km": rng.gamma(2, 0.6, row_count).round(1),
            "district": district,
            "garage": np.where(rng.random(row_count) < area / 260, "yes", "no"),
            "heating": rng.choice(["gas", "heat pump", "oil"], row_count, p=[0.5, 0.3, 0.2]),
        }
    )
    price = 70 + 1.2 * area + 0.6 * frame.living_m2 + 6 * frame.rooms + 0.04 * frame.plot_m2
    price += premium - 0.5 * age + 0.4 * frame.energy_score - 9 * frame.station_km
    price += 14 * (frame.garage == "yes") + rng.normal(0, 52, row_count)
    frame.loc[rng.choice(row_count, 14, replace=False), "energy_score"] = np.nan
    frame["price"] = (1000 * price).round(-2).mask(rng.random(row_count) < 0.025)
    return frame


def generate_churn(rng, row_count=1200):
    months = rng.integers(1, 73, row_count)
    contract = rng.choice(["monthly", "one year", "two years"], row_count, p=[0.55, 0.25, 0.2])
    monthly_fee = rng.normal(62, 20, row_count).clip(15).round(2)
    support_calls = rng.poisson(1.3, row_count)
    rating = np.clip(7.5 - 0.6 * support_calls + rng.normal(0, 1.6, row_count), 1, 10).round()
    payment = rng.choice(["card", "direct debit", "invoice"], row_count)
    log_odds = (
        0.9 - 0.035 * months + 0.02 * (monthly_fee - 62) + 0.3 * support_calls - 0.25 * rating
    )
    log_odds += 1.3 * (contract == "monthly") + 0.5 * (payment == "invoice")
    return pd.DataFrame(
        {
            "customer_id": [f"C{20000 + index}" for index in range(row_count)],
            "months": months,
            "contract": contract,
            "monthly_fee": monthly_fee,
            "total_paid": (months * monthly_fee * rng.normal(1, 0.04, row_count)).round(2),
            "support_calls": support_calls,
            "rating": np.where(rng.random(row_count) < 0.12, np.nan, rating),
            "payment": payment,
            "paperless": rng.choice(["yes", "no"], row_count),
            "age": rng.integers(18, 81, row_count),
            "churned": np.where(rng.logistic(size=row_count) < log_odds, "yes", "no"),
        }
    )


def generate_curve(rng, row_count=30):
    x = np.sort(rng.uniform(0, 10, row_count)).round(2)
    return pd.DataFrame(
        {"x": x, "y": (2 + 3.2 * x - 0.27 * x**2 + rng.normal(0, 1, row_count)).round(2)}
    )


def generate_boundary(rng, row_count=160):
    heat, pressure = rng.uniform(-1, 1, (2, row_count))
    boundary_margin = 0.55 - (heat**2 + pressure**2 + 0.7 * heat * pressure)
    return pd.DataFrame(
        {
            "heat": (180 + 30 * heat).round(1),
            "pressure": (5 + 2 * pressure).round(2),
            "passed": np.where(rng.logistic(size=row_count) < 7 * boundary_margin, "yes", "no"),
        }
    )


def generate_claims(rng, row_count=3000):
    age = rng.integers(18, 80, row_count)
    area = rng.choice(["city", "suburb", "town", "rural"], row_count, p=[0.3, 0.3, 0.25, 0.15])
    vehicle = rng.choice(["small", "family", "van", "sports"], row_count, p=[0.35, 0.4, 0.15, 0.1])
    years = rng.uniform(0.2, 5, row_count).round(1)
    mileage = rng.lognormal(9.3, 0.4, row_count).round(-2)
    log_rate = -1.5 - 0.015 * (age - 45) + 0.4 * np.log(mileage / 11_000)
    log_rate += 0.45 * (area == "city") - 0.3 * (area == "rural") + 0.6 * (vehicle == "sports")
    return pd.DataFrame(
        {
            "policy_id": [f"P{50000 + index}" for index in range(row_count)],
            "driver_age": age,
            "area": area,
            "vehicle": vehicle,
            "annual_km": mileage,
            "garaged": rng.choice(["yes", "no"], row_count),
            "years_insured": years,
            "claims": rng.poisson(years * np.exp(log_rate)),
        }
    )


# A generator's index in this mapping is its random seed, so append new ones at the end.
GENERATORS = frozendict(
    houses=generate_houses,
    churn=generate_churn,
    curve=generate_curve,
    boundary=generate_boundary,
    claims=generate_claims,
)

if __name__ == "__main__":
    for seed, (name, generate_frame) in enumerate(GENERATORS.items()):
        output_path = Path(__file__).with_name(f"{name}.csv")
        frame = generate_frame(np.random.default_rng(seed))
        frame.to_csv(output_path, index=False, float_format="%.10g", lineterminator="\n")
