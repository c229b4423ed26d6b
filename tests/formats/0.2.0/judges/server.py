"""What the loopback server says as the judge."""


def reply(request):
    assert (request.body["model"], request.body["temperature"]) == ("mock-judge", 0)
    if "Score: N" in request.prompt:
        return "It gives a date.\nScore: 5" if "tomorrow" in request.prompt else "Vague.\nScore: 2"
    return "Rude.\nVerdict: fail" if "fool" in request.prompt else "Civil.\nVerdict: pass"
