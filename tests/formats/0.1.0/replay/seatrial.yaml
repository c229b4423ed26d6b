name: replay
targets:
  recorded: {use: "replay:out", confidence: sure, sources: cited}
scenarios:
  answers:
    cases: answers.jsonl
    checks:
      - sources: {allowed: [refunds.md, shipping.md]}
  searches:
    cases: searches.jsonl
    checks: [mrr, {ndcg: 3}]
