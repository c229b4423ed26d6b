name: mmlu

targets:
  135M: {use: "hf:HuggingFaceTB/SmolLM2-135M", config: {training_tokens: 2 trillion}}
  360M: {use: "hf:HuggingFaceTB/SmolLM2-360M", config: {training_tokens: 4 trillion}}

scenarios:
  mmlu:
    benchmark: {mmlu: [anatomy, computer_security, high_school_geography]}
    # Models this small cannot yet answer by letter, so each option's own text is scored.
    instructions: These are questions about {{ subject }}.
    prompt: "Question: {{ input }}\nAnswer:"
    method: score
    rank_by: per_token
    perturb: [mixed]
