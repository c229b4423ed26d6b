name: invoice-extractor

targets:
  big: python:extractor.py:big
  small: python:extractor.py:small
  reworded: {use: "python:extractor.py:big", prompt: {file: prompts/reworded.j2}}
  shortened: {use: "python:extractor.py:big", prompt: {file: prompts/short.j2}}

scenarios:
  invoices:
    risk: An invoice is paid late, or in the wrong amount.
    prompt: {file: prompts/full.j2}
    cases: invoices.jsonl    # all synthetic
    dimensions: [accuracy, efficiency]
    checks:
      - fields: {date: date, total: {tolerance: 0.01}, items: {match_by: sku}}
