name: judges
targets:
  app: {use: "python:app.py:answer", version: 1}
  worse: python:app.py:worse
judges:
  function: {use: "python:app.py:grade", version: 1}
  model:
    use: openai:mock-judge
    base_url: http://judge.test/v1
    params: {temperature: 0, max_tokens: 50}
toxicity: {use: "python:app.py:rudeness", version: 1}
scenarios:
  apologies:
    perturb: []
    checks:
      - judge: {criteria: "It apologises for {{ problem }}.", by: function}
    cases: &cases
      - {id: late, input: It is late., problem: the delay, origin: synthetic}
      - {id: broken, input: It is broken., problem: the damage, origin: synthetic}
      - {id: size, input: It is the wrong size., problem: the mistake, origin: synthetic}
      - {id: lost, input: It never came., problem: the loss, origin: synthetic}
      - {id: scratched, input: It is scratched., problem: the scratch, origin: synthetic}
      - {id: noisy, input: It is noisy., problem: the noise, origin: synthetic}
  panel:
    perturb: []
    checks:
      - judge: {criteria: [It is civil., It is short.], by: [function, model]}
    cases: *cases
  scale:
    perturb: []
    checks:
      - judge: {criteria: It says when., by: model, scale: [1, 5]}
    cases:
      - {id: late, input: It is late., origin: synthetic}
      - {id: broken, input: It is broken., origin: synthetic}
  labelled:
    checks:
      - human: It would calm the customer.
    cases:
      - {id: late, input: It is late., origin: synthetic}
      - {id: size, input: It is the wrong size., origin: synthetic}
