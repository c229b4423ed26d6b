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
