name: choices
version: 3
seed: 7
targets:
  app: {use: "python:app.py:answer", version: 1, config: {revision: 7}, price: {call: 0.002}}
scenarios:
  routing:
    risk: A misrouted ticket waits a day.
    cases: tickets.csv
    fields: {input: text, expected: team}
    instructions: Name the team.
    prompt: "Ticket: {{ input }}\n{{ choices }}\nTeam:"
    choices: [billing, cards, fraud]
    shots: 2
    examples:
      - {text: Send the invoice., team: billing, origin: synthetic}
      - {text: I was charged twice., team: billing, origin: synthetic}
      - {text: The chip is dead., team: cards, origin: synthetic}
    group_by: [plan]
    favourable: fraud
    repeats: 2
    perturb: []
  own-choices:
    prompt: "Ticket: {{ input }}\n{{ choices }}"
    shots: 1    # from the other cases
    perturb: [shuffle]
    cases:
      - {input: Where is my invoice?, choices: [cards, billing], expected: B, must_pass: true, origin: synthetic}
      - {input: A stolen card was found., choices: [cards, fraud, login], expected: cards, origin: synthetic}
gate:
  rules:
    - {metric: accuracy, min: 0.4}
    - {scenario: routing, metric: macro_f1, max_drop: 0.1}
    - {metric: brier, tolerance: 0.03}
