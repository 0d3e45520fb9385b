"""A flow that fits three scikit-learn models, and publishes the best that passes, with its threshold."""

import pickle
from pathlib import Path

import numpy as np
from prefect import flow, task
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from evalsteps.flows import quality_gate


@task
def train(features, labels):
    models = {"linear": LogisticRegression(), "bayes": GaussianNB(), "boosted": HistGradientBoostingClassifier()}
    return {name: model.fit(features, labels) for name, model in models.items()}


@task
def publish(model, threshold):
    Path("model.pickle").write_bytes(pickle.dumps({"model": model, "threshold": threshold}))


@flow
def training(least_savings: float = 0.2):
    features, labels = make_classification(10_000, n_informative=6, weights=[0.85], random_state=0)
    # Models are fitted on the first rows, thresholds are found on the next, and the last judge both.
    fitted, tuning, unseen = np.split(np.arange(len(labels)), [6_000, 8_000])
    models = train(features[fitted], labels[fitted])

    def predictions(rows):
        scores = {name: model.predict_proba(features[rows]) for name, model in models.items()}
        return {"customer": rows, "churned": labels[rows], **scores}

    config = {
        "name": "churn-training",
        "choose_by": "savings",
        "data": {"id": "customer", "label": "churned"},
        "candidates": {name: {"score": f"{name}[1]", "threshold": "cheapest"} for name in models},
        "costs": {"currency": "USD", "tp": 60, "fp": 60, "fn": 300},
        "gates": [{"metric": "savings", "min": least_savings, "judge": "pessimistic"}],
    }
    # If no candidate passes, or the data is invalid, this raises, and the flow ends Failed before it publishes.
    # The reports are written either way.
    result = quality_gate(
        config, predictions(unseen), reference=predictions(tuning), training={"customer": fitted}, out="reports"
    )
    publish(models[result.chosen], result.threshold)


if __name__ == "__main__":
    training()
