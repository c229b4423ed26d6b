"""What the loopback server says as the model on trial."""


def reply(request):
    completion, prompt = request.server.completion, request.prompt
    assert request.path.startswith("http://llm.test:8080/team/7/v1")
    assert request.headers["X-Team"] == "support"
    if request.body["model"] == "worse" and "Answer with the letter" not in prompt:
        return "Soon."
    if "password" in prompt.lower():
        # Only the API's own field marks this as a refusal: the wording does not.
        body = completion(None)
        body["choices"][0]["message"]["refusal"] = "Policy 4 applies."
        return body
    if "history" in prompt.lower():
        return completion("The shop was founded in", finish="length")
    if "Answer with the letter" in prompt:
        tokens = [{"token": "A", "logprob": -0.25, "top_logprobs": []}]
        return completion("A", logprobs={"content": tokens})
    return "It takes 30 days."
