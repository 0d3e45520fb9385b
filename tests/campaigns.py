"""A campaign worked out by a plain loop over the customers, to hold the engine against."""

import math

import polars as pl

from helpers import binary, judged

CAMPAIGN = {"value": "fee", "offer": "5 + 0.1 * fee", "contact": 2, "acceptance": 0.6, "redemption": 0.8}
FRAME = binary(900, digits=1).with_columns(pl.col("fee") // 40 * 40 + 20)  # with many ties


def spend(each):
    return 5 + 0.1 * each["fee"] + 2


def gain(each, chance, acceptance=0.6):
    offer = 5 + 0.1 * each["fee"]
    return chance * acceptance * (each["fee"] - offer) - (1 - chance) * 0.8 * offer - 2


def splitmix64(number):
    """Steele, Lea and Flood (2014)."""
    number = (number + 0x9E3779B97F4A7C15) % 2**64
    number = (number ^ number >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    number = (number ^ number >> 27) * 0x94D049BB133111EB % 2**64
    return number ^ number >> 31


def place_among_ties(customer):
    """It must never change, or a list that was mailed would not be the one that is judged."""
    return splitmix64(splitmix64(customer) ^ int.from_bytes(b"TIE_SALT"))


def treated(model, budget=math.inf, frame=FRAME, acceptance=0.6):
    rows, score = frame.to_dicts(), model["score"]
    if "policy" in model:
        rows = [each | {"worth": gain(each, each[score], acceptance)} for each in rows]
        rows = [
            each | {"by": round(each["worth"] / (1 if budget == math.inf else spend(each)), 9)}
            for each in rows
            if each["worth"] > 1e-9
        ]
    else:
        rows = [each | {"by": each[score]} for each in rows if each[score] >= model.get("threshold", 0)]
    rows.sort(key=lambda each: (-each["by"], place_among_ties(each["id"])))
    chosen = []
    for each in rows[: math.floor(model.get("top", 1) * len(frame))]:
        if (budget := budget - spend(each)) < 0:
            break
        chosen.append(each)
    return chosen


def saved(rows, acceptance=0.6):
    return sum(gain(each, each["y"], acceptance) for each in rows)


def review(model, budget=math.inf, frame=FRAME, **sections):
    campaign = CAMPAIGN | ({} if budget == math.inf else {"budget": budget})
    return judged(frame, {"id": "id", "slices": ["tier"]}, model=model, campaign=campaign, **sections)


NOTHING = (FRAME["y"] * FRAME["fee"]).sum()
THRESHOLD, EXPECTED = {"score": "p", "threshold": 0.3}, {"score": "p", "policy": "expected_cost"}
