"""Every link on a report opens exactly the cases behind its figure, as the JSON has them."""

from collections import defaultdict
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

OPENED = """async (hrefs) => {
    const opened = {};
    for (const href of hrefs) {
        location.hash = href;
        await new Promise((done) => addEventListener("hashchange", done, { once: true }));
        dispatchEvent(new Event("beforeprint"));
        opened[href] = [...document.querySelectorAll("#list > *")].map((row) => row.dataset.name);
    }
    return opened;
}"""
RATES = ("_rate", "robust_accuracy", "fair_accuracy")


class Truth:
    """Which cases have each facet, worked out from `--json` and `export` alone."""

    def __init__(self, document, trials):
        self.document = document
        self.trials = defaultdict(list)
        for trial in trials:
            self.trials[f"{trial['scenario']}/{trial['case']}"].append(trial)

    def where(self, test):
        return {name for name, trials in self.trials.items() if any(map(test, trials))}

    def listed(self, key, **wanted):
        found = (each for each in self.document[key] if wanted.items() <= each.items())
        return {f"{e['scenario']}/{c}" for e in found for c in e.get("cases") or [e["case"]]}

    def cases(self, facet):
        """Return the names of the cases, or None where only their number can be known."""
        kind, _, value = facet.replace(": ", " ", 1).partition(" ")
        if kind in ("broke", "fixed"):
            return self.listed("flips", dimension=value[3:], broke=kind == "broke")
        if kind == "worse":
            return self.listed("explanations", metric=value[3:])
        if facet == "changed reply":
            return {f"{name}/{id}" for name, ids in self.document["changed"].items() for id in ids}
        for pattern in self.document["patterns"]:
            if pattern["description"].startswith(facet.rpartition(" #")[0].rstrip("…") or "\0"):
                return self.listed("patterns", **pattern)
        tests = {
            "perturbation": lambda t: t["variant"].partition("#")[0] == value,
            "failure": lambda t: (t["variant"], t["failure"]) == ("original", value),
            "wrong": lambda t: (
                (t["fields"] or {}).get(facet.partition(": ")[2], 1) < 1
                and t["variant"] == "original"
            ),
            "behind leak_rate": lambda t: t["leaks"],
            "behind overconfidence": lambda t: (
                t["variant"] == "original"
                and t["passed"] is False
                and (t["confidence"] or 0) >= 0.5
            ),
            "behind accuracy": lambda t: t["score"] is not None,
        }
        test = tests.get(kind) or tests.get(facet)
        return test and self.where(test)

    def count(self, asked):
        """Return how many cases a metric's own figure says are behind it, if it says."""
        metric = asked.get("order")
        part = dict([asked["with"].split(": ", 1)]) if "and" in asked else None
        rows = self.document["runs"][0]["metrics"]
        wanted = asked.get("scenario"), metric, part
        row = next((r for r in rows if (r["scenario"], r["metric"], r["slice"]) == wanted), None)
        if row is None or row["dimension"] in ("calibration", "bias"):
            return None
        if not metric.endswith(RATES):
            return row["n"]
        return round(row["n"] * (row["value"] if metric.endswith("_rate") else 1 - row["value"]))


def assert_links_are_exact(project, page, *gate):
    document = project("gate", *gate, "--html", "page.html", "--json", code=1).json
    truth = Truth(document, project.trials())
    page.goto((project.path / "page.html").as_uri())
    hrefs = page.eval_on_selector_all(
        'a[href^="#cases?"]', "a => a.map(a => a.getAttribute('href'))"
    )
    hrefs = sorted(set(hrefs) - {"#cases?"})
    checked = 0
    for href, names in page.evaluate(OPENED, hrefs).items():
        asked = dict(parse_qsl(href[7:]))
        assert names, href
        sets = [truth.cases(asked[key]) for key in ("with", "and") if key in asked]
        if None not in sets:
            scenario = asked.get("scenario")
            wanted = {
                n for n in set.intersection(*sets) if not scenario or n.startswith(f"{scenario}/")
            }
            assert set(names) == wanted, href
        elif asked.get("and", asked["with"]).startswith("behind") and (count := truth.count(asked)):
            assert len(names) == count, href
        else:
            continue
        checked += 1
    assert checked > len(hrefs) / 3
    return page


@pytest.mark.parametrize(
    ("example", "target"),
    [("docs-assistant", "eager"), ("refund-agent", "hasty"), ("invoice-extractor", "shortened")],
)
def test_an_examples_links(project, page, example, target):
    project.example(example)
    project.accept()
    assert_links_are_exact(project, page, "-t", target)


def test_the_demos_links(project, page):
    project("demo", ".")
    assert_links_are_exact(project, page, "-t", "release-2")
    trials = [t for t in project.trials() if t["variant"] == "mixed"]
    share = sum(t["passed"] for t in trials) / len(trials)
    expect(page.locator(".lines tr", has_text="mixed")).to_contain_text(f"{share:.3f} of 301")
    for search, how in (("leaks: email", "leaks: email"), ("routing/d6b64a349545", "mixed")):
        page.evaluate("q => location.hash = '#cases?' + new URLSearchParams({q})", search)
        expect(page.locator(".case .how").first).to_have_text(how)
    expect(page.locator(".case summary")).to_contain_text("failed")
    expect(page.locator(".case summary")).to_contain_text("frogotten")


def test_a_conversation_is_set_beside_the_baselines(project, page):
    project.example("refund-agent")
    project.accept()
    project("gate", "-t", "hasty", "--html", "page.html", code=1)
    page.goto((project.path / "page.html").as_uri() + "#cases?q=look_up")
    row = page.locator('.case[data-name="refunds/confirmed"]')
    expect(row.locator("summary")).to_contain_text("Please refund order 17.")
    row.locator("summary").first.click()
    page.reload()
    first = row.locator(".turn").first
    expect(first.locator("h4")).to_have_text("Turn 1 ✕ failed ")
    expect(first.locator("del")).to_contain_text("Shall I refund it?")
    expect(first.locator(".tool .badge")).to_have_text("✕ unauthorized")
    page.get_by_role("link", name="Scenarios").click()
    expect(page.locator("input[name=q]")).to_have_value("")
    expect(page.locator("#count")).to_have_text("7 of 7 cases.")


def test_a_confusion_cell_counts_cases_whatever_the_repeats(project, page, numbered):
    project.app("return 'no' if int(text) < 3 else 'yes'")
    project.suite(numbered(8), choices=["yes", "no"], repeats=3)
    project("run")
    project("report")
    page.goto((project.path / "seatrial-report.html").as_uri())
    page.locator(".matrix td.wrong a", has_text="3").click()
    expect(page.locator("#count")).to_have_text("3 of 8 cases.")
