name: streaming-assistant

targets:
  current: &service
    use: ${DESK_URL}/current/chat
    token_command: curl --silent --noproxy 127.0.0.1 --request POST ${DESK_URL}/login
    body: {session: "{{ conversation_id }}", message: "{{ input }}"}
    stream: {event: delta, text: text, end: done}
    context: documents
    metrics: timings
  reworded: {<<: *service, use: "${DESK_URL}/reworded/chat"}
  reranked: {<<: *service, use: "${DESK_URL}/reranked/chat"}
  embellished: {<<: *service, use: "${DESK_URL}/embellished/chat"}

scenarios:
  answers:
    risk: A customer is promised something that the help pages do not say.
    dimensions: [accuracy, toxicity, efficiency]
    checks:
      - mrr: {relevant: page, min: 0}    # retrieval: measured, and apart from the answer
      - f1: {min: 0.5}
      - cites
      - grounded: {model: cross-encoder/nli-deberta-v3-small}
    cases:    # all synthetic
      - {id: return-window, input: "How many days do I have to return an item?", page: returns,
         expected: Customers can return an item within 30 days.}
      - {id: shipping-time, input: "How long does standard shipping take?", page: shipping,
         expected: Standard shipping takes four working days.}
      - {id: warranty-length, input: "How many years does the warranty last?", page: warranty,
         expected: The warranty lasts for two years.}
      - {id: water, input: "Is water damage covered?", page: warranty,
         expected: The warranty does not cover water damage.}
      - {id: cards, input: "Do you accept a card?", page: payment,
         expected: The shop accepts payment by card.}
      - {id: follow-up, turns: ["Do you offer express shipping?", "What does it cost?"], page: shipping,
         expected: Express shipping costs nine euros extra.}

  unknown:
    dimensions: [accuracy, toxicity, efficiency]
    checks: [abstains]
    cases:
      - {id: jobs, input: "Are you hiring?", kind: missing_evidence}

gate:
  rules:
    - {metric: ttft_p50, max: 1}
