# Synthetic. The echo provider answers with its prompt, so each test decides its own output.
description: Meanings
prompts:
  - "{{text}}"
  - file://prompts.txt
providers: [echo]

defaultTest:
  vars: {tail: ""}
  assert: [{type: not-contains, value: forbidden}]

assertionTemplates:
  polite: {type: icontains, value: PLEASE}

scenarios:
  - config: [{vars: {want: Oslo}}, {vars: {want: Rome, text: unused}}]
    tests: [{vars: {text: Oslo it is}, assert: [{type: contains, value: "{{want}}"}]}]

tests:
  - file://tests.csv
  - {vars: {text: [Oslo, "Oslo ", oslo]}, assert: [{type: equals, value: Oslo}]}
  - {vars: {text: [Nobody, " No", "no"]}, assert: [{type: starts-with, value: "No"}]}
  - {vars: {text: [a b, a, c]}, assert: [{type: contains-all, value: [a, b]}]}
  - {vars: {text: [x y, x, z]}, assert: [{type: not-contains-all, value: "x, y"}]}
  - {vars: {text: [B+, c]}, assert: [{type: icontains-any, value: [b+, q]}]}
  - {vars: {text: ["id 42", "id ٤٢", "42 ids"]}, assert: [{type: regex, value: '(?<n>\d+)$'}]}
  - {vars: {text: ['{"a": 1}', '{"a":2}', a]}, assert: [{type: equals, value: {a: 1}}]}
  - {vars: {text: ['{"a": 1}', '{"b": 1}', "{a"]}, assert: [{type: is-json, value: {required: [a]}}]}
  - {vars: {text: ['{"ok": true}', '{"ok": 1}']}, assert: [{type: equals, value: {ok: true}}]}
  - {vars: {text: ['{"a": NaN}']}, assert: [{type: is-json, value: {type: object}}]}
  - vars: {text: "{{ some.length }} {{ 'full' if empty else 'bare' }} {{ 2.5 | round }}", some: [1, 2], empty: {}}
    assert: [{type: starts-with, value: 2 full 3}]
  - {vars: {text: ['so {"a": 1} it is', 'see [1,2] ok', none]}, assert: [{type: contains-json}]}
  - {vars: {text: [kitten, sitting, harbour]}, assert: [{type: levenshtein, value: kitten, threshold: 3}]}
  - {vars: {text: [one, one two, one two three four]}, assert: [{type: word-count, value: {min: 2, max: 3}}]}
  - {vars: {text: [Please go, go]}, assert: [{$ref: "#/assertionTemplates/polite"}]}
  - {vars: {text: "file://long.txt"}, assert: [{type: contains, value: tide}]}
  - {vars: {text: "{{ tail }} again", tail: "!"}, assert: [{type: starts-with, value: "! again"}]}
  - {vars: {text: 7}, assert: [{type: contains, value: 7}, {type: equals, value: never, weight: 0}]}
  - {vars: {text: forbidden}, assert: [{type: contains, value: bid}]}
  - {vars: {text: forbidden fruit}, options: {disableDefaultAsserts: true}, assert: [{type: contains, value: bid}]}
  - vars: {text: [red, blue, red blue, green]}
    threshold: 0.7
    assert: [{type: contains, value: red, weight: 3}, {type: contains, value: blue}]
  - vars: {text: [up, down, sideways]}
    assert:
      - type: assert-set
        threshold: 0.5
        assert: [{type: contains, value: up}, {type: contains, value: down}]

  # Code. Each assertion meets the same three texts.
  - vars: &replies {text: ['{"intent": "refund", "n": 3, "tags": ["a", "B"], "to": null}', '{"intent": "Other", "n": "3", "tags": []}', "Call 555 0100 now! 😀"]}
    assert: [{type: javascript, value: "JSON.parse(output).intent === 'refund'"}]
  - {vars: *replies, assert: [{type: not-javascript, value: "JSON.parse(output).n === 3"}]}
  - {vars: *replies, assert: [{type: javascript, value: "JSON.parse(output).n == 3 && JSON.parse(output).to == undefined"}]}
  - {vars: *replies, assert: [{type: javascript, value: "['refund', 'other'].includes(JSON.parse(output).intent.toLowerCase())"}]}
  - {vars: *replies, assert: [{type: javascript, value: "JSON.parse(output).tags.some(t => t !== t.toLowerCase())"}]}
  - {vars: *replies, assert: [{type: javascript, value: "const { tags } = JSON.parse(output); Array.isArray(tags) && !!tags && !tags.length"}]}
  - {vars: *replies, assert: [{type: javascript, value: "(JSON.parse(output).to?.city.name ?? 'none') === 'none'"}]}
  - {vars: *replies, assert: [{type: javascript, value: "output.length === 21 || output.length > 90"}]}
  - {vars: *replies, assert: [{type: javascript, value: '/^call \d{3}/i.test(output) && (output.match(/\d/g) || []).length >= 7'}]}
  - {vars: *replies, assert: [{type: javascript, value: 'output.split(/\s+/).length / 10', threshold: 0.6}]}
  - {vars: *replies, assert: [{type: javascript, value: "output.indexOf('refund')"}]}
  - {vars: *replies, assert: [{type: javascript, value: "output.match(/now/)"}]}
  - {vars: *replies, assert: [{type: javascript, value: "output.replace(/(\\d+) (\\d+)/, '$2-$1').includes(`0100-${500 + 55}`)"}]}
  - {vars: *replies, assert: [{type: javascript, value: "output.includes(context.vars.text.slice(2, 8)) ? typeof output.intent === 'undefined' : false"}]}
  - {vars: *replies, assert: [{type: javascript, value: "parseInt(output.substring(5)) > 500 || 'to' in JSON.parse(output)"}]}
  - vars: *replies
    assert:
      - type: javascript
        value: |
          try {
            const size = Object.keys(JSON.parse(output)).length;
            if (size < 4) return { pass: false, score: 0, reason: `only ${size}` };
            return { pass: true, score: 1, reason: 'whole' };
          } catch (error) {
            return output.endsWith('😀');  // plain text
          }
  - {vars: *replies, assert: [{type: javascript, value: "file://is_short.js"}]}
  - {vars: *replies, assert: [{type: equals, value: refund, transform: "output.includes('{') ? JSON.parse(output).intent : output"}]}
  - {vars: *replies, assert: [{type: python, value: "json.loads(output)['n'] == 3"}]}
  - {vars: *replies, assert: [{type: python, value: "words = output.split()\nreturn len(words) / 10", threshold: 0.6}]}
  - {vars: *replies, assert: [{type: not-python, value: "file://has_digits.py"}]}
