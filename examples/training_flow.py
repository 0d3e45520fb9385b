"""A training flow that publishes its model only if the gate passes. It needs scikit-learn."""

import pickle
from pathlib import Path

from prefect import flow, task
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from evalsteps.flows import quality_gate


@task
def train(features, labels):
    return LogisticRegression().fit(features, labels)


@task
def publish(model):
    Path("model.pickle").write_bytes(pickle.dumps(model))


@flow
def training(least_savings: float = 0.2):
    features, labels = make_classification(8_000, weights=[0.85], random_state=0)
    seen, unseen, seen_labels, unseen_labels = train_test_split(features, labels, random_state=0)
    model = train(seen, seen_labels)
    config = {
        "name": "churn-training",
        "data": {"label": "churned"},
        "model": {"score": "proba[1]", "policy": "expected_cost"},
        "costs": {"currency": "USD", "tp": 60, "fp": 60, "fn": 300},
        "gates": [{"metric": "savings", "min": least_savings, "judge": "pessimistic"}],
    }
    # On a breach or invalid data this raises, and the flow ends Failed before it publishes.
    # The reports are written either way.
    quality_gate(config, {"churned": unseen_labels, "proba": model.predict_proba(unseen)}, out="reports")
    publish(model)


if __name__ == "__main__":
    training()
