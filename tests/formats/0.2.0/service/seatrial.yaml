name: service
targets:
  app: &app
    use: http://desk.test:8080/api/v2/answer?tenant=north&key=dummy-key-in-the-query
    headers: {X-Team: support, Authorization: Bearer dummy-key-of-the-service}
    body: {question: "{{ prompt }}", options: {top_k: 3, reply_to: desk@example.org}}
    output: data.text
    sources: data.documents[*].id
    version: 1
  worse: {<<: *app, use: "http://desk.test:8080/api/v3/answer?tenant=north"}
scenarios:
  answers:
    checks: [contains]
    perturb: [case]
    cases:    # all synthetic
      - {id: refund, input: How long does a refund take?, expected: 30 days}
      - {id: return, input: How long may I keep it?, expected: 30 days}
      - {id: repair, input: How long does a repair take?, expected: 30 days}
      - {id: post, input: How long does the post take?, expected: 2 days}
      - {id: contact, input: Whom do I write to?, expected: Write to}
      - {id: address, input: Where is the shop?, expected: Mill Lane}
