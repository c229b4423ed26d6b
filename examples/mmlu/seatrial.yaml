name: mmlu

targets:
  SmolLM2-135M: {use: "hf:HuggingFaceTB/SmolLM2-135M", config: {training_tokens: 2 trillion}}
  SmolLM2-360M: {use: "hf:HuggingFaceTB/SmolLM2-360M", config: {training_tokens: 4 trillion}}
  gpt2: hf:openai-community/gpt2
  distilgpt2: hf:distilbert/distilgpt2

scenarios:
  mmlu:
    benchmark: {mmlu: [anatomy, computer_security, high_school_geography]}
    # Models this small cannot yet answer by letter, so each option's own text is scored.
    instructions: These are questions about {{ subject }}.
    prompt: "Question: {{ input }}\nAnswer:"
    method: score
    rank_by: per_token
    perturb: [mixed]
