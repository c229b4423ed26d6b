"""Each product in examples/, as its README runs it: a harmless release, and bad ones."""


def test_the_streaming_assistant(project, serve, monkeypatch, transformers):
    project.example("streaming-assistant")
    monkeypatch.setenv("TOKEN_SECONDS", "1")
    monkeypatch.setenv("DESK_URL", serve("service.py"))
    first = project("run", "--json")
    assert first.value("accuracy", scenario=None) == first.value("mrr", scenario="answers") == 1
    assert first.value("retrieval_ms_p50", scenario=None) < 1000
    project("accept")
    project("gate", "-t", "reworded")

    slow = project("gate", "-t", "reranked", "--json", code=1)
    assert {rule["message"].split()[0] for rule in slow.json["broken_rules"]} == {"ttft_p50"}
    assert not slow.json["flips"]

    loose = project("gate", "-t", "embellished", "--json", code=1)
    assert not loose.json["broken_rules"]
    assert all("free gift" in flip["reason"] for flip in loose.json["flips"])
    assert loose.change("mrr")["delta"] == 0


def test_the_invoice_extractor(project):
    project.example("invoice-extractor")
    project("run", "--prompt", "prompts/*.j2", "-t", "big", "-t", "small")
    standings = project("leaderboard", "--json").json["standings"]
    accuracy = {each["target"]: each["value"] for each in standings if each["metric"] == "accuracy"}
    assert len(accuracy) == 6
    assert accuracy["big+full"] == accuracy["big+reworded"] == 1
    assert accuracy["big+full"] > accuracy["small+full"] > accuracy["small+short"]

    project.accept()
    project("gate", "-t", "reworded")
    blocked = project("gate", "-t", "shortened", code=1).stdout
    assert "date fell from 1.00 to 0.62" in blocked
    assert "- This invoice is from {{ country }}." in blocked


def test_the_booking_agent(project, serve, monkeypatch):
    project.example("booking-agent")
    monkeypatch.setenv("MODEL_URL", serve("model.py"))
    assert project("run", "--json").value("accuracy") == 1
    project("accept")
    assert project.trials()[0]["turns"][0] == "What is your booking number?"
    assert project.trials()[0]["state"] == {"17": "Friday"}

    project("gate", "-t", "reordered")
    assert project.trials()[0]["turns"][0] == "Which day would you like?"
    blocked = project("gate", "-t", "hasty", "--json", code=1)
    assert blocked.change("unauthorized_rate")["status"] == "regressed"
    assert "move_booking" in blocked.json["flips"][0]["reason"]
