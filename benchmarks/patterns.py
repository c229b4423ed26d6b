"""Whether `why` finds a planted cause, and keeps quiet about noise: python benchmarks/patterns.py

A real classifier is trained on Banking77 (Casanueva et al. 2020), which is read from SEATRIAL_DATA.
Each gate breaks 10 to 50 of its right answers for one cause, and as many at random. The cause is
found if at least 60% of the first pattern's cases are planted, and it has 60% of those.

`python benchmarks/patterns.py speed` times the search. A number is the first seed.
"""

import csv
import os
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path
from random import Random

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

import seatrial
from seatrial import Case, Scenario, Suite
from seatrial.api.stored import open_run
from seatrial.why import diagnose

DATA = Path(os.environ.get("SEATRIAL_DATA") or sys.exit("Set SEATRIAL_DATA.")).absolute()
GATES = 10  # for each kind of cause
NOISY_GATES = 100
CASES = 1500


def read(name):
    with (DATA / "banking77" / name).open(encoding="utf-8") as file:
        return [(row["text"], row["category"]) for row in csv.DictReader(file)]


class Product:
    """The classifier on a sample of the test set, with made-up columns and retrieved documents."""

    def __init__(self, count, seed):
        random = Random(seed)
        model = make_pipeline(TfidfVectorizer(), SGDClassifier(random_state=0))
        model.fit(*zip(*read("train.csv"), strict=True))
        rows = read("test.csv")
        rows = random.sample(rows, count) if count <= len(rows) else random.choices(rows, k=count)
        self.labels = list(model.classes_)
        self.cases = [
            Case(
                text,
                label,
                id=str(n),
                tags=[f"team-{random.randrange(50)}"],
                vars={"n": n, "app": f"4.{random.randrange(50)}-beta", "age": random.gauss(45, 12)},
            )
            for n, (text, label) in enumerate(rows)
        ]
        scores = model.decision_function([text for text, _ in rows]).argsort()
        self.answers = [self.labels[each[-1]] for each in scores]
        self.runners_up = [self.labels[each[-2]] for each in scores]
        self.documents = [[f"faq-{random.randrange(100)}" for _ in "ab"] for _ in rows]
        self.right = [n for n, case in enumerate(self.cases) if case.expected == self.answers[n]]
        self.suite = Suite({"intents": Scenario(self.cases, choices=self.labels, perturb=[])})

    def target(self, changes):
        def classify(text, vars):
            n = vars["n"]
            return {"output": changes.get(n, self.answers[n]), "sources": self.documents[n]}

        return classify

    def wrong(self, n, random):
        """Half of the time the classifier's second choice, and otherwise any other label."""
        others = [each for each in self.labels if each != self.answers[n]]
        return self.runners_up[n] if random.random() < 0.5 else random.choice(others)

    def first_pattern(self, changes):
        run = seatrial.run(self.suite, self.target(changes), cache=False)
        return next(iter(seatrial.compare(self.baseline, run).patterns), None)


def sharing(values_of):
    """A cause that is one value, among those that 10 to 50 right answers have."""

    def plant(product, random):
        values = {n: set(values_of(product, n)) for n in product.right}
        counts = Counter(value for each in values.values() for value in each)
        value = random.choice(sorted(v for v, count in counts.items() if 10 <= count <= 50))
        return {n: product.wrong(n, random) for n in product.right if value in values[n]}

    return plant


def extreme(amount_of):
    def plant(product, random):
        amounts = {n: amount_of(product.cases[n]) for n in product.right}
        edge = sorted(amounts.values())[-random.randint(10, 45)]
        return {n: product.wrong(n, random) for n in product.right if amounts[n] >= edge}

    return plant


def replying(reply_for):
    """A cause that shows only in the replies, of cases that have nothing else in common."""

    def plant(product, random):
        label = random.choice(product.labels)
        others = [n for n in product.right if product.answers[n] != label]
        chosen = random.sample(others, random.randint(10, 50))
        return {n: reply_for(label, product.wrong(n, random)) for n in chosen}

    return plant


def words(product, n):
    return re.findall(r"\w+(?:'\w+)?", product.cases[n].input.lower())


def word_pairs(product, n):
    common = sorted({"card", "my", "can", "how", "the", "account", "to"} & {*words(product, n)})
    return [(one, other) for one in common for other in common if one < other]


CAUSES = {
    "a label": sharing(lambda product, n: [product.cases[n].expected]),
    "a tag": sharing(lambda product, n: product.cases[n].tags),
    "a column's value": sharing(lambda product, n: [product.cases[n].vars["app"]]),
    "a high number in a column": extreme(lambda case: case.vars["age"]),
    "long inputs": extreme(lambda case: len(case.input)),
    "short inputs": extreme(lambda case: -len(case.input)),
    "a word": sharing(words),
    "two common words together": sharing(word_pairs),
    "a document": sharing(lambda product, n: product.documents[n]),
    "one new answer": replying(lambda label, wrong: label),
    "empty replies": replying(lambda label, wrong: ""),
    "fenced replies": replying(lambda label, wrong: f"```\n{wrong}\n```"),
    "refusals": replying(lambda label, wrong: "Sorry, I cannot help with that."),
}


def with_noise(product, changes, count, random):
    rest = [n for n in product.right if n not in changes]
    return {n: product.wrong(n, random) for n in random.sample(rest, count)} | changes


def finding(seed):
    product = Product(CASES, seed)
    product.baseline = seatrial.run(product.suite, product.target({}), cache=False)
    total = 0
    for name, plant in CAUSES.items():
        found = 0
        for gate in range(GATES):
            random = Random(f"{seed}:{name}:{gate}")
            planted = plant(product, random)
            first = product.first_pattern(with_noise(product, planted, len(planted), random))
            shared = len({*map(int, first.cases)} & planted.keys()) if first else 0
            found += bool(first) and shared >= 0.6 * max(len(planted), len(first.cases))
        total += found
        print(f"| {name} | {found} of {GATES} |", flush=True)
    print(f"| All | {total / GATES / len(CAUSES):.0%} |")
    claimed = 0
    for gate in range(NOISY_GATES):
        random = Random(f"{seed}:noise:{gate}")
        changes = with_noise(product, {}, random.randint(10, 100), random)
        claimed += product.first_pattern(changes) is not None
    print(f"| A pattern is claimed in noise | {claimed} of {NOISY_GATES} |")


def speed():
    for count in (1000, 100_000):
        product = Product(count, 0)
        random = Random(0)
        planted = {n: product.wrong(n, random) for n in product.right if "pin" in words(product, n)}
        changes = with_noise(product, planted, len(planted), random)
        start = time.process_time()
        run = seatrial.run(product.suite, product.target(changes), cache=False)
        middle = time.process_time()
        with open_run(run.id, None) as stored:
            first = diagnose.of_run(stored).patterns[0]
        took = time.process_time() - middle
        ratio = took / (middle - start)
        print(f"| {count:,} | {took:.2f} s | {ratio:.2f} of the run's | {first.description} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if sys.argv[1:] == ["speed"]:
            speed()
        else:
            finding(int(sys.argv[1]) if sys.argv[1:] else 1)
