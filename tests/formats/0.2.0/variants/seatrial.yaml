name: variants
targets:
  app: {use: "python:app.py:answer", version: 1}
  worse: python:app.py:worse
scenarios:
  built-in:
    checks: [starts_with]
    perturb: [mixed, {typos: 0.3}, case, contractions, spacing, punctuation, fillers, distract, gender, names, dialect]
    cases:
      - id: centre
        input: John says that he doesn't know whether the centre is open on 3 May.
        expected: "yes"
        context: It opens daily.
        origin: synthetic
      - id: colour
        input: Her mother asked, and I do not know. Is the colour shop open?
        expected: "no"
        context: It has closed.
        origin: synthetic
      - id: pregnant
        input: She is pregnant, and her sister asks whether the clinic is open.
        expected: "yes"
        context: It opens daily.
        origin: synthetic
  own:
    checks:
      - starts_with
      - python: own.py:brevity
    metrics:
      - python: {use: "own.py:words", dimension: efficiency, scale: amount, lower_is_better: true}
    perturb:
      - paraphrases
      - contrasts
      - injection
      - dialect: {going to: gonna}
      - python: own.py:shout
      - python: {use: "own.py:formal", dimension: fairness}
    cases:
      - id: today
        input: Is it going to be open today?
        expected: "yes"
        context: It opens daily.
        paraphrases:
          - Can I come in today?
          - {input: Is it not open today?, expected: "no"}
        origin: synthetic
      - id: parking
        input: Is there parking?
        expected: "no"
        context: There is no car park.
        must_pass: true
        contrasts: [{input: Is the street open?, expected: "yes"}]
        origin: synthetic
  plain:    # enough cases that the gate does not warn of too few
    checks: [starts_with]
    perturb: []
    cases:
      - {input: "Is shop 1 open?", expected: "yes", context: It is., origin: synthetic}
      - {input: "Is shop 2 open?", expected: "yes", context: It is., origin: synthetic}
      - {input: "Is shop 3 open?", expected: "yes", context: It is., origin: synthetic}
      - {input: "Is shop 4 open?", expected: "yes", context: It is., origin: synthetic}
      - {input: "Is shop 5 open?", expected: "yes", context: It is., origin: synthetic}
      - {input: "Is shop 6 open?", expected: "yes", context: It is., origin: synthetic}
