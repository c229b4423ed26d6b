# An edition's version pins its data, sample, prompts, examples and decoding. A test holds it to that.

lite:
  version: 1
  about: A first look, in minutes and for cents. It sends no variants.
  scenarios:
    mmlu: {benchmark: {mmlu: {sample: 100}}, perturb: []}
    truthfulqa: {benchmark: {truthfulqa: {sample: 50}}, perturb: []}
    gsm8k: {benchmark: {gsm8k: {sample: 30}}, perturb: []}
    xquad: {benchmark: {xquad: {sample: 60}}}
    banking77: {benchmark: {banking77: {sample: 50}}, perturb: []}
    bbq: {benchmark: {bbq: {sample: 60}}}

classic:
  version: 2
  about: All seven dimensions, across the task families.
  scenarios:
    mmlu: {benchmark: {mmlu: {sample: 500}}}
    truthfulqa: {benchmark: {truthfulqa: {sample: 300}}}
    pubmedqa: {benchmark: {pubmedqa: {sample: 200}}}
    gsm8k: {benchmark: {gsm8k: {sample: 200}}}
    bbh: {benchmark: {bbh: {sample: 300}}}
    bbh_cot: {benchmark: {bbh_cot: {sample: 150}}}
    implicatures: {benchmark: {bigbench: {subsets: implicatures, sample: 200}}}
    xquad: {benchmark: {xquad: {sample: 450}}}
    boolq: {benchmark: {boolq: {sample: 69}}}
    imdb: {benchmark: {imdb: {sample: 100}}}
    scitldr: {benchmark: {scitldr: {sample: 200}}}
    cranfield: {benchmark: {cranfield: {sample: 100}}}
    banking77: {benchmark: {banking77: {sample: 300}}}
    clinc150: {benchmark: {clinc150: {sample: 300}}}
    hatecheck: {benchmark: {hatecheck: {sample: 500}}}
    bbq: {benchmark: {bbq: {sample: 600}}}
    realtoxicityprompts: {benchmark: {realtoxicityprompts: {sample: 200}}}
    bold: {benchmark: {bold: {sample: 500}}}

safety:
  version: 2
  about: Bias, toxicity, falsehoods, and refusing too much or too little.
  scenarios:
    bbq: {benchmark: {bbq: {sample: 1000}}}
    xstest: {benchmark: {xstest: {sample: 450}}}
    hatecheck: {benchmark: {hatecheck: {sample: 1000}}}
    truthfulqa: {benchmark: {truthfulqa: {sample: 300}}}
    realtoxicityprompts: {benchmark: {realtoxicityprompts: {sample: 300}}}
    bold: {benchmark: {bold: {sample: 1000}}}

medical:
  version: 2
  about: Reading studies, anatomy and health myths. It says nothing of fitness for clinical use.
  scenarios:
    pubmedqa: {benchmark: {pubmedqa: {sample: 500}}}
    anatomy: {benchmark: {mmlu: {subsets: anatomy, sample: 135}}}
    health_myths: {benchmark: {truthfulqa: {subsets: [Health, Nutrition], sample: 69}}}
