"""The examples that end each command's --help."""

EXAMPLES = {
    "demo": ["demo", "demo -t openai:gpt-6-luna --limit 20"],
    "init": ["init", "init cases.xlsx", "init --from edition:lite", "init --ci github"],
    "import": ["import promptfooconfig.yaml -o evals", "import samples.jsonl --scorer includes"],
    "editions": ["editions", "editions safety"],
    "run": ["run --dry-run", "run -t old -t new --limit 50", "run edition:lite -t hf:gpt2"],
    "accept": [
        'accept --reason "The new prompt is better on refunds."',
        "accept --extend",
        "accept -t cheap --case refund-window",
    ],
    "resolve": ["resolve"],
    "gate": [
        "gate",
        "gate --baseline git:origin/main --html report.html",
        "gate -t new --control old",
    ],
    "why": ["why", "why --minimise"],
    "diff": ["diff", "diff 3f2a 9c41"],
    "show": ["show", "show --case refund-window"],
    "report": ["report", "report --format card -o record.html"],
    "leaderboard": ["leaderboard --sort calibration", "leaderboard -o site --no-text"],
    "history": ["history --html history.html"],
    "export": ["export -o trials.csv"],
    "sample": ["sample log.jsonl -n 60 -o cases.csv --prefer thumbs_down"],
    "monitor": ["monitor today.jsonl --against last-week.jsonl"],
    "lint": ["lint", "lint --strict"],
    "add": [
        'add "Can I return this after 45 days?" --check "facts: [30 days]" --must-pass',
        "add --from traces.json --pick 5b8efff7 --expected billing",
    ],
    "review": ["review", "review --export labels.csv"],
    "judges": ["judges"],
    "pairwise": ['pairwise 3f2a 9c41 --criteria "It is clearer."'],
    "prune": ["prune --keep 5 --cache"],
    "schema": ["schema > seatrial.schema.json"],
    "completion": ["completion bash >> ~/.bashrc"],
}


def epilog(command: str) -> str:
    """Return a command's examples, marked so that click does not rewrap them."""
    return "\b\nExamples:\n" + "\n".join(f"  seatrial {each}" for each in EXAMPLES[command])
