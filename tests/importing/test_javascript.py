"""Imported JavaScript: it agrees with node, reaches nothing, and stops at its limits."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import seatrial
from seatrial.importers import imported_checks
from seatrial.importers.imported_checks import JavaScriptError, ask_engine, holds
from seatrial.importers.promptfoo.code import path_in
from seatrial.importers.result import UntranslatableError

REPLIES = [
    "ff",
    "Order 2024-03-15: 1,234.50 € for Zoë 😀",
    '{"b": [3, 10, 2], "a": {"ok": true, "to": null}, "1": 1e21}',
    "  -0.5e1 apples\r\nand İstanbul ß ",
    "",
    "'); throw 1; (' `${1}` \\ \x00 \u2028 \ud83d </script>",
]
VARS = {"want": "ff", "sizes": [1, 2.5]}
EXPRESSIONS = r"""
parseInt(output, 16)
parseFloat(output).toFixed(2)
String(Number(output))
JSON.stringify(JSON.parse(output), null, 2)
JSON.stringify(JSON.parse(output), ['a', 'ok'])
JSON.parse(output, (key, value) => typeof value === 'number' ? value * 2 : value)
output.match(/(?<year>\d{4})-(?<month>\d\d)/).groups.month
[...output.matchAll(/\d+/g)].map(found => found.index)
output.replace(/(?<n>\d+)/g, '<$<n>|$`>')
output.replace(/(\w)(\w*)/g, (_, first, rest) => first.toUpperCase() + rest)
output.replaceAll('f', '$&$&')
output.search(/\p{Extended_Pictographic}/u)
/^and/m.test(output)
/apples.\n/.test(output)
/(?<=: )[\d,]+/.exec(output)?.[0] ?? 'none'
output.split(/(\s)/, 3)
output.split('').reverse().join('')
output.length - [...output].length
output.slice(-1).charCodeAt(0)
output.at(-2) + output.substr(1, 2) + output.substring(4, 1)
output.toUpperCase() + output.toLowerCase()
output.normalize('NFD').length
output.trim().padStart(8, 'ab').padEnd(10)
output.lastIndexOf('a', 9)
encodeURIComponent(output)
btoa(output)
Object.keys(JSON.parse(output))
JSON.parse(output).b.sort()
JSON.parse(output).b.toSorted((a, b) => a - b).findLast(n => n < 5)
JSON.parse(output).b.reduce((sum, n) => sum + n, '')
JSON.parse(output).a.to?.city.name ?? 'nowhere'
Object.hasOwn(JSON.parse(output), 'a') && 'b' in JSON.parse(output)
Object.fromEntries(Object.entries(JSON.parse(output)).map(([k, v]) => [k, typeof v]))
`${JSON.parse(output)[1]} ${1 / 3} ${1e-7} ${-0} ${[1, [2, null]]}`
new Set(output.split(/\W+/)).size
[...new Map([...output].map((letter, at) => [letter, at])).values()]
Array.from({ length: 3 }, (_, at) => output[at]).flatMap(x => [x, [x]])
[output == 0, output == false, output < 'g', output + 1, output * 1, null >= 0]
[-7 % 3, 2 ** -1, 7 >>> 1, ~output.length, Math.round(-2.5), 0.1 + 0.2]
[(1.005).toFixed(2), (255).toString(2), (1234.5).toPrecision(2), (0.5).toExponential()]
(BigInt(output.length) ** 30n).toString()
new Date(output.match(/\d{4}-\d\d-\d\d|^\D*$/)[0]).getUTCDay()
['March 5, 2024', '31 Feb 2024', '3/5/2024', '2024-03-05T10:00:01.5+02:00'].map(Date.parse)
new Date(Date.UTC(2024, 0, output.length)).toISOString()
output === context.vars.want && context.vars.sizes.every(Number.isFinite)
context.vars.missing === undefined
Promise.all([output, 1]).then(([text]) => text.length)
({ pass: output.length > 2, score: output.length / 100, reason: `got ${output}` })
""".strip().split("\n")
BODIES = [
    "let sum = 0;\nfor (const letter of output) sum += letter.codePointAt(0);\nreturn sum;",
    "const { a: { ok } = {}, ...rest } = JSON.parse(output);\nreturn [ok, rest];",
    "try {\n  JSON.parse(output);\n} catch (error) {\n  return error.name;\n}\nreturn 'JSON';",
    "switch (output[0]) {\n  case 'f': return 1;\n  default: throw new Error('no');\n}",
    "class Box { #n = 2; get n() { return this.#n; } }\nreturn new Box().n * output.length;",
    "count = 0\nwhile (count < output.length) count += 7\nreturn count",
    "const clause = 'catch (e) {';\nreturn clause + output;",
]
IN_NODE = """
const [bodies, replies, vars] = JSON.parse(require("fs").readFileSync(0, "utf8"));
const apply = async (body, reply) => new Function("output", "context", body)(reply, { vars });
const outcome = (body, reply) => apply(body, reply).then(JSON.stringify, () => "thrown");
Promise.all(bodies.map((body) => Promise.all(replies.map((reply) => outcome(body, reply)))))
  .then((found) => console.log(JSON.stringify(found)));
"""


def rule(code, **more):
    return {"type": "javascript", "code": code} | more


def imported(project, *asserts, code=0, **more):
    test = {"vars": {"q": "Is it open?"}, "assert": list(asserts)}
    config = {"prompts": ["{{q}}"], "providers": ["echo"], "tests": [test]} | more
    project.write("config.json", json.dumps(config))
    return project("import", "config.json", "-o", "out", code=code)


def javascript(code):
    return {"type": "javascript", "value": code}


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_the_engine_agrees_with_node():
    bodies = [f"return {each}" for each in EXPRESSIONS] + BODIES
    request = json.dumps([bodies, REPLIES, VARS]).encode()
    node = subprocess.run(["node", "-e", IN_NODE], input=request, capture_output=True, check=True)
    for code, theirs in zip(EXPRESSIONS + BODIES, json.loads(node.stdout), strict=True):
        assert ask_engine("read", code) == {}, code
        outcomes = [ask_engine("run", [[code], reply, {"vars": VARS}]) for reply in REPLIES]
        assert [each.get("json", "thrown") for each in outcomes] == theirs, code
        assert set(theirs) != {"thrown"}, code


@pytest.mark.parametrize(
    ("code", "right", "wrong"),
    [
        ("parseInt(output, 16) === 255", "ff", "255"),
        ("JSON.stringify(JSON.parse(output), null, 2) === output", '{\n  "a": 1\n}', '{"a": 1}'),
        (r"output.match(/(?<n>\d+)/).groups.n === '7'", "No. 7", "none"),
        ("const end = ';'; output.endsWith(';') && output.includes(end);", "a;", "a"),
        ("const f = (x) => { x += '!'; return x }; f(output) === 'a!' // b; c", "a", "b"),
        ("async (output, context) => context.vars.q.includes(output)", "open", "shut"),
        ("console.log(output);\nreturn output.includes('process.env')", "process.env", "a"),
        ("const process = JSON.parse(output);\nreturn process.id", '{"id": 1}', '{"id": 0}'),
        ("file://check.mjs", "a b", "a"),
    ],
)
def test_a_right_reply_passes_and_a_wrong_one_fails(project, code, right, wrong):
    module = "export default (text) => output(text) > 1;\nconst output = (t) => t.split(' ').length"
    project.write("check.mjs", module)
    assert "Not translated" not in imported(project, javascript(code)).stdout
    runs = [seatrial.run("out", lambda _, reply=reply: reply) for reply in (right, wrong)]
    assert [run.metric("accuracy").value for run in runs] == [1, 0]


@pytest.mark.parametrize(
    ("code", "more", "passed", "reason"),
    [
        ("0.4", {}, True, "its score is 0.4"),
        ("0.4", {"threshold": 0.5}, False, "its score is 0.4"),
        ("0", {"not": True}, True, "its score is 0"),
        ("({pass: false, score: 1, reason: `not ${output}`})", {}, False, "not a"),
        ("({pass: false, score: 0, reason: '😀'[0]})", {}, False, "?"),
        ("({pass: true})", {}, False, "lacks `pass` or `score`"),
        ("'true'", {}, False, "is not true, false, a score"),
        ("0 / 0", {"not": True}, False, "is not true, false, a score"),
        ("const a = 1;\na === 1", {}, False, "returned nothing"),
        ("throw new RangeError('too short')", {"not": True}, False, "RangeError: too short"),
        (
            "output instanceof Set",
            {"transforms": ["output.split('')", "new Set(output)"]},
            True,
            "",
        ),
    ],
)
def test_what_code_returns(code, more, passed, reason):
    found = holds("a", rule(code, **more))
    assert found[0] is passed
    assert reason in found[1]


@pytest.mark.parametrize(
    ("code", "loss"),
    [
        ("require('fs').existsSync(output)", "uses `require`"),
        ("import('fs').then(Boolean)", "uses `import`"),
        ("fetch(output).then(Boolean)", "uses `fetch`"),
        ("output === process.env.WORD", "uses `process`"),
        ("`${Buffer.from(output)}` === output", "uses `Buffer`"),
        ("try { new URL(output); return true } catch { return false }", "uses `URL`"),
        ("new Intl.Segmenter().segment(output)", "uses `Intl`"),
        ("output === (1234).toLocaleString()", "uses `toLocaleString`"),
        ("output !== context.prompt", "uses `context.prompt`"),
        ("output.length >", "does not parse"),
    ],
)
def test_what_cannot_run_is_listed(project, code, loss):
    imported(project, javascript(code))
    assert f"`javascript` is code that {loss}" in project.read("out/untranslated.txt")


@pytest.mark.parametrize(
    ("code", "reply"),
    [
        ("const { state } = output; state === 'open'", {"state": "open"}),
        ("Object.keys(output).length === 1 && 'state' in output", {"state": "open"}),
        ("(output.state ?? output) === 'open'", b"open"),
        ("output.padEnd(5, '!') === 'open!' // found in output", b"open"),
    ],
)
def test_code_gets_a_services_json_as_an_object(project, server, code, reply):
    server.reply = lambda request: (200, reply)
    provider = {"id": server.address, "config": {"body": {"q": "{{prompt}}"}}}
    imported(project, javascript(code), providers=[provider])
    assert project("run", "out", "--json").value("accuracy") == 1


def test_importing_runs_nothing(project):
    endless = ["while (true) {}\nreturn true", "}); while (true) {} (function () {"]
    started = time.process_time()
    said = imported(project, *map(javascript, endless)).stdout
    assert "too large" not in said
    assert time.process_time() - started < imported_checks.SECONDS


@pytest.mark.parametrize("wrapper", ["%s", "try { %s } catch (error) { return true }"])
@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("while (true) {}", "ran out of time"),
        ("return /(a+)+$/.test('a'.repeat(50) + 'b')", "ran out of time"),
        ("const again = () => { Promise.resolve().then(again) }; again(); return 1", "of time"),
        ("return 'a'.repeat(2 ** 29).length", "ran out of memory"),
        ("let list = null; while (true) list = { list }", "ran out of memory"),
        ("const f = () => f() + 1; return f()", "nests too deeply"),
        ("return new Promise(() => {})", "never happens"),
        ("return globalThis['Buf' + 'fer'].from(output)", "uses `Buffer`"),
        ("return [std, os]", "uses `std`"),
        ("return eval('import(`os`)')", "uses `import`"),
        ("const { prompt } = context; return !prompt", "uses `context.prompt`"),
        ("return isNaN(new Date('Room 1'))", "reads a date"),
        ("return output['localeCompare']('B')", "uses `localeCompare`"),
    ],
)
def test_a_limit_is_an_error_that_no_script_can_catch(monkeypatch, wrapper, code, fault):
    monkeypatch.setattr(imported_checks, "SECONDS", 0.05 if "time" in fault else 2)
    monkeypatch.setattr(imported_checks, "MEGABYTES", 8)
    with pytest.raises(JavaScriptError, match=fault):
        holds("a", {"all": [rule(wrapper % code, **{"not": True})], "threshold": 0})


def test_a_trial_that_meets_a_limit_is_an_error(project):
    imported(project, javascript("output.repeat(2 ** 25).length > 0"))
    project("run", "out", code=3)
    (trial,) = project.trials("--suite", "out")
    assert not trial["passed"]
    assert "the JavaScript ran out of memory (it has 2 s and 128 MB)" in trial["error"]


def test_threads_and_replies_share_nothing():
    code = "Array.seen = (Array.seen ?? '') + output;\nthrow Array.seen"
    replies = list(map(str, range(100)))
    with ThreadPoolExecutor(16) as threads:
        reasons = list(threads.map(lambda reply: holds(reply, rule(code))[1], replies))
    assert reasons == [f"the assertion threw: {reply}" for reply in replies]


@given(st.text("output.()[]{}'\"`/\\$=>!&|?:;, \n019aJSON", max_size=30))
def test_any_code_is_listed_or_gives_a_mark_or_an_error(code):
    if not ask_engine("read", code):
        try:
            assert holds("a", rule(code))[0] in (True, False)
        except JavaScriptError as error:
            assert "not available" in str(error)  # noqa: PT017


def test_without_the_extra_nothing_is_written_or_called(project, monkeypatch):
    imported(project, javascript("output.length > 3"))
    monkeypatch.setitem(sys.modules, "quickjs", None)
    cure = "needs the `javascript` extra. In seatrial's folder: pip install '.[javascript]'"
    calls = []
    with pytest.raises(seatrial.InputError) as refusal:
        seatrial.run("out", calls.append)
    assert (cure in str(refusal.value), calls) == (True, [])
    shutil.rmtree("out")
    assert cure in " ".join(imported(project, javascript("!output"), code=2).stderr.split())
    assert not (project.path / "out").exists()
    imported(project, {"type": "levenshtein", "value": "Is it open"})
    assert project("run", "out", "--json").value("accuracy") == 1


@pytest.mark.parametrize(
    ("code", "path"),
    [
        ("json", "$"),
        ("text", "$"),
        ("json.choices[0].message.content;", "choices.0.message.content"),
        ("return json?.data?.[1]['the text']", "data.1.the text"),
        ("(reply, text) => reply.answer", "answer"),
        ("reply => ({ output: reply.answer })", "answer"),
        ("({ id: json.id, output: json.answer, tokenUsage: { total: json.n } })", "answer"),
        ("json.answer.trim()", None),
        ("json.answer || json.error", None),
        ("json.items.length", None),
        ("json[key]", None),
        ("({ output: json.a + json.b })", None),
        ("context.response", None),
    ],
)
def test_a_response_transform_is_a_path_or_is_listed(code, path):
    if path:
        assert path_in(code) == path
    else:
        with pytest.raises(UntranslatableError, match="more than a path"):
            path_in(code)
