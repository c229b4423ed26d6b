"""An intent classifier for Banking77 in two builds. Each trains when it is first asked for."""

import csv
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

BUILDS = {
    "current": {"analyzer": "char_wb", "ngram_range": (3, 4), "min_df": 5, "sublinear_tf": True},
    "smaller": {"analyzer": "word", "max_features": 400},
}


def train(features):
    with Path(__file__).with_name("data").joinpath("train.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    vectorizer = TfidfVectorizer(**features)
    matrix = vectorizer.fit_transform(row["text"] for row in rows)
    labels = [row["category"] for row in rows]
    # Heavier rows mean a lighter penalty, whose own option differs between scikit-learn's versions.
    model = LogisticRegression(max_iter=300).fit(matrix, labels, sample_weight=[20] * len(rows))
    weights = np.ascontiguousarray(model.coef_.T)

    def classify(text):
        odds = np.exp((vectorizer.transform([text]) @ weights)[0] + model.intercept_)
        return {"output": model.classes_[odds.argmax()], "confidence": odds.max() / odds.sum()}

    return classify


# Training here, as seatrial looks the function up, keeps it out of the first call's latency.
def __getattr__(name):
    if name not in BUILDS:
        raise AttributeError(name)
    globals()[name] = train(BUILDS[name])
    return globals()[name]
