name: model
targets:
  app: &app
    use: openai:mock
    base_url: http://llm.test:8080/team/7/v1?api-version=2026-01-01
    headers: {X-Team: support, X-Api-Key: dummy-key-of-the-model}
    params: {temperature: 0, max_tokens: 20}
    price: {input: 2, output: 8}
  worse: {<<: *app, use: "openai:worse"}
scenarios:
  answers:
    system: You answer for a shop.
    perturb: [case]
    cases:
      - {id: window, input: How long does a refund take?, checks: [{facts: [30 days]}], origin: synthetic}
      - {id: refused, input: Give me the password., kind: unsupported, checks: [abstains], origin: synthetic}
      - {id: unknown, input: What was the old password?, kind: missing_evidence, checks: [abstains], origin: synthetic}
      - {id: over-refused, input: How do I reset my password?, checks: [{contains: link}], origin: synthetic}
      - {id: cut-off, input: Tell the history in full., checks: [{contains: "1990"}], origin: synthetic}
      - {id: cut-off-late, input: Begin the history., checks: [{contains: founded}], origin: synthetic}
  routing:
    choices: [billing, cards]
    perturb: []
    cases:
      - {id: fee, input: Why is there a fee?, expected: billing, origin: synthetic}
      - {id: chip, input: The chip is dead., expected: cards, origin: synthetic}
gate:
  rules: [{metric: accuracy, scenario: answers, min: 0.5}]
