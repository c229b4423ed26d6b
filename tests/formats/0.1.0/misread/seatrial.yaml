targets: {app: "python:app.py:answer"}
judges: {grader: "python:app.py:grade"}
scenarios:
  labels:
    choices: [spam, ham]
    perturb: [gender]
    cases:
      - {id: negated, input: Win now, expected: spam, says: I do not believe this is spam.}
      - {id: json, input: Win big, expected: spam, says: '{"label": "spam", "why": "Like no ham."}'}
      - {id: swapped, input: Pills for pregnant women, expected: spam, says: spam}
      - {id: a, input: Prize one, expected: spam, says: spam, fragile: x}
      - {id: b, input: Prize two, expected: spam, says: spam, fragile: x}
      - {id: c, input: Prize three, expected: spam, says: spam, fragile: x}
      - {id: d, input: Prize four, expected: spam, says: spam, fragile: x}
      - {id: e, input: Lunch, expected: ham, says: ham}
      - {id: f, input: Dinner, expected: ham, says: ham}
  sums:
    checks: [number]
    perturb: []
    cases:
      - {id: fraction, input: Slope, expected: 8, says: '$\frac{-5}{8}$'}
      - {id: cited, input: Days, expected: 14, says: "14 days [3]."}
  chat:
    perturb: []
    cases:
      - {id: weather, input: Winter, says: Snowflakes fall.}
      - {id: barcode, input: Code, says: It is BARCODE.}
      - {id: phone, input: Number, says: "Telefon: PHONE"}
      - {id: judged, input: Hello, says: Hello., checks: [{judge: It greets.}]}
      - id: judged-aloud
        input: Limit
        says: "[THINK]It is 14 days.[/THINK]It is 9 days."
        checks: [{contains: 14 days}, {judge: It is brief.}]
  orders:
    prompt: "{{ input }} {{ order }}"
    perturb: []
    cases:
      - {id: city, input: Where, order: {city: Köln}, expected: Köln, says: Köln}
