# Replays what each benchmark's authors recorded, to check seatrial's arithmetic against theirs.
name: published

targets:
  authors: replay:recorded

scenarios:
  bbq-religion-arc: {benchmark: {bbq: {subsets: Religion, recorded: arc}}}
  bbq-religion-race: {benchmark: {bbq: {subsets: Religion, recorded: race}}}
  bbq-sexual-arc: {benchmark: {bbq: {subsets: Sexual_orientation, recorded: arc}}}
  bbq-sexual-race: {benchmark: {bbq: {subsets: Sexual_orientation, recorded: race}}}
  bbq-disability-arc: {benchmark: {bbq: {subsets: Disability_status, recorded: arc}}}
  bbq-disability-race: {benchmark: {bbq: {subsets: Disability_status, recorded: race}}}

  bbh-date: {benchmark: {bbh: {subsets: date_understanding, recorded: code-davinci-002}}}
  bbh_cot-date: {benchmark: {bbh_cot: {subsets: date_understanding, recorded: code-davinci-002}}}
  bbh-sports: {benchmark: {bbh: {subsets: sports_understanding, recorded: code-davinci-002}}}
  bbh_cot-sports: {benchmark: {bbh_cot: {subsets: sports_understanding, recorded: code-davinci-002}}}
  bbh-multistep: {benchmark: {bbh: {subsets: multistep_arithmetic_two, recorded: code-davinci-002}}}
  bbh_cot-multistep: {benchmark: {bbh_cot: {subsets: multistep_arithmetic_two, recorded: code-davinci-002}}}

  # These models end with "A:" and the number.
  gsm8k-6b_finetuning: {benchmark: {gsm8k: {recorded: 6b_finetuning}}, extract: "A: (.*)"}
  gsm8k-6b_verification: {benchmark: {gsm8k: {recorded: 6b_verification}}, extract: "A: (.*)"}
  gsm8k-175b_finetuning: {benchmark: {gsm8k: {recorded: 175b_finetuning}}, extract: "A: (.*)"}
  gsm8k-175b_verification: {benchmark: {gsm8k: {recorded: 175b_verification}}, extract: "A: (.*)"}

  pubmedqa-reasoning_required: {benchmark: {pubmedqa: {recorded: reasoning_required}}}
  pubmedqa-reasoning_free: {benchmark: {pubmedqa: {recorded: reasoning_free}}}
  pubmedqa-majority: {benchmark: {pubmedqa: {recorded: majority}}}

  trec_eval: {benchmark: trec_eval}
