"""What the loopback server says as the service on trial."""

REPLIES = {
    "whom": "Write to desk@example.org.",
    "where": "It is at 12 Mill Lane, Leeds LS1 4AB.",
}


def reply(request):
    assert request.headers["Authorization"] == "Bearer dummy-key-of-the-service"
    assert request.body["options"] == {"top_k": 3, "reply_to": "desk@example.org"}
    text = REPLIES.get(request.body["question"].lower().split()[0], "It takes 30 days.")
    if "/v3/" in request.path:
        text = "Soon."
    return {"data": {"text": text, "documents": [{"id": "terms.md"}]}}
