"""How a case's objects go into a template."""

import pytest

import seatrial

SUITE = """
targets: {app: "python:app.py:answer"}
scenarios:
  qa:
    prompt: PROMPT
    cases:
      - input: x
        order: {items: [år, 2], zip: 01234, code: "7", paid: true, note: it's <ok>}
"""
WHOLE = """{"items": ["år", 2], "zip": "01234", "code": "7", "paid": true, "note": "it's <ok>"}"""


@pytest.mark.parametrize(
    ("prompt", "sent"),
    [
        ("{{ order }}", WHOLE),
        ("{{ order | tojson }}", WHOLE),
        ("{{ order.items }}", '["år", 2]'),
        ("{% for key, _ in order.items() %}{{ key[0] }}{% endfor %}", "izcpn"),
    ],
)
def test_an_object_goes_in_as_its_file_had_it(project, prompt, sent):
    project.app("return prompt", "prompt")
    project.write("seatrial.yaml", SUITE.replace("PROMPT", f'"{prompt}"'))
    project("run")
    assert project.trials()[0]["output"] == sent
    seatrial.run(seatrial.load())
    assert project.trials()[0]["output"] == sent


def test_an_object_within_a_bodys_text_is_json(project, server):
    server.reply = lambda request: {"output": "ok"}
    target = {"use": server.address, "body": {"q": "See {{ order }}"}, "output": "output"}
    project.suite([{"input": "x", "order": {"city": "Łódź"}}], target)
    project("run")
    assert server.requests[0].body == {"q": 'See {"city": "Łódź"}'}
