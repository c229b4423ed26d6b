"use strict";

const PAGE = 40;
const MOST_PRINTED = 2000;
const LARGEST_DIFF = 4e6; // cells of the table that finds the words two texts share
const SIGNS = { passed: "✓", failed: "✕", error: "!", harmful: "!", "no check": "–" };
const FLAG = /^(broke|fixed) in |^(worse) in (?:stereotype|representation)_bias$|^(judges disagree|must pass)$/;

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing in a case is ever read as markup.
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), className && { className });
  element.append(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

const badge = (name, kind = name) => make("span", `badge ${kind.replace(" ", "-")}`, SIGNS[kind] && `${SIGNS[kind]} `, name);

// Each text as its parts, with the words that the other lacks marked.
function marked(before, after) {
  const [a, b] = [before, after].map((text) => text.match(/[\p{L}\p{M}\p{N}_]+|\s+|[^]/gu) ?? []);
  const [inA, inB] = [new Uint8Array(a.length), new Uint8Array(b.length)];
  let [start, m, n] = [0, a.length, b.length];
  for (; start < m && start < n && a[start] === b[start]; start++) inA[start] = inB[start] = 1;
  while (m > start && n > start && a[m - 1] === b[n - 1]) inA[--m] = inB[--n] = 1;
  if ((m - start) * (n - start) <= LARGEST_DIFF) {
    const width = n - start + 1;
    const shared = new Uint16Array((m - start + 1) * width);
    const at = (i, j) => (i - start) * width + j - start;
    for (let i = m - 1; i >= start; i--)
      for (let j = n - 1; j >= start; j--)
        shared[at(i, j)] = a[i] === b[j] ? shared[at(i + 1, j + 1)] + 1 : Math.max(shared[at(i + 1, j)], shared[at(i, j + 1)]);
    for (let i = start, j = start; i < m && j < n; )
      if (a[i] === b[j]) inA[i++] = inB[j++] = 1;
      else if (shared[at(i + 1, j)] >= shared[at(i, j + 1)]) i++;
      else j++;
  }
  const runs = (words, kept, tag) => {
    const isKept = (i) => kept[i] && !(words[i] === " " && kept[i - 1] === 0 && kept[i + 1] === 0);
    const parts = [];
    for (let i = 0, first = 0; i < words.length; i++)
      if (i + 1 === words.length || Boolean(isKept(i)) !== Boolean(isKept(i + 1))) {
        const text = words.slice(first, (first = i + 1)).join("");
        parts.push(isKept(i) ? text : make(tag, "", text));
      }
    return parts;
  };
  return [runs(a, inA, "del"), runs(b, inB, "ins")];
}

function explore({ texts, facets, cases }) {
  const form = byId("filters");
  const read = (parts) => parts?.map((part) => texts[part]).join("\n\n");
  const block = (name, content, kind = "") =>
    make("div", `block ${kind}`, make("h5", "", name), make("pre", "", content?.length ? content : make("i", "quiet", "empty")));
  const pair = (names, sides) => make("div", "pair", sides.map((side, at) => block(names[at], side)));
  const nameOf = (each) => `${each.scenario}/${each.id}`;
  const askedFor = () => new URLSearchParams(location.hash.startsWith("#cases?") ? location.hash.slice(7) : "");
  let [found, lowered] = [[], null];

  function outputs(trial) {
    const [was, output] = [read(trial.was), read(trial.output)];
    if (output === undefined) return null;
    if (was === undefined || was === output) return block(was === output ? "Output, as in the baseline" : "Output", output);
    return pair(["Baseline", "Now"], marked(was, output));
  }

  function checked([name, passed, reason, votes]) {
    const isSplit = new Set(votes.map(([, vote]) => vote)).size > 1;
    const cast = votes.map(([judge, vote]) => badge(judge, vote ? "passed" : "failed"));
    return make("li", "", badge(name, passed ? "passed" : "failed"), " ", read(reason), cast.length ? make("div", "votes", isSplit && make("b", "", "The judges disagree:"), cast) : null);
  }

  // One turn, beside the baseline's where that was another.
  function turnView(trial, at) {
    const [now, was] = [trial.turns?.[at], trial.oldTurns?.[at]];
    const lines = (turn) => (turn ? [turn.user, ...turn.calls.map(([text]) => text), turn.reply].map(read).join("\n") : "");
    const call = ([text, isUnauthorized]) => block(isUnauthorized ? badge("unauthorized", "failed") : "Tool", read(text), "tool");
    const side = (name, turn, reply) =>
      make("div", "", make("h5", "", name), turn ? [block("User", read(turn.user)), turn.calls.map(call), block("Reply", reply)] : make("p", "quiet", "No such turn."));
    const failed = (trial.checks ?? []).filter(([, passed, reason]) => !passed && read(reason).startsWith(`turn ${at + 1}:`));
    const isWrong = failed.length > 0 || now?.calls.some(([, isUnauthorized]) => isUnauthorized);
    const isSame = lines(now) === lines(was);
    const replies = now && was ? marked(read(was.reply), read(now.reply)) : [read(was?.reply), read(now?.reply)];
    return make(
      "div", "turn",
      make("h4", "", `Turn ${at + 1} `, isWrong && badge("failed"), " ", isSame && make("span", "quiet", "as in the baseline")),
      trial.oldTurns && !isSame ? make("div", "pair", side("Baseline", was, replies[0]), side("Now", now, replies[1])) : side("", now, read(now.reply)),
    );
  }

  function sources(trial) {
    const [was, now] = [read(trial.oldSources), read(trial.sources) ?? ""];
    return was !== undefined && was !== now ? pair(["Sources in the baseline", "Sources now"], marked(was, now)) : now && block("Sources", now);
  }

  function trialView(trial, original) {
    const steps = trial.steps.map(([role, text]) => block(role, read(text)));
    const turns = Array.from({ length: Math.max(trial.turns?.length ?? 0, trial.oldTurns?.length ?? 0) }, (_, at) => at);
    const isTalk = trial.turns !== undefined;
    const input = read(trial.input);
    const isBare = trial.steps.filter(([role]) => !isTalk || role === "system").length === (isTalk ? 0 : 1) && (isTalk || read(trial.steps[0][1]) === input);
    const isEdited = input !== read(original.input);
    const prompt = make("details", "more", make("summary", "", "The exact prompt"), isTalk ? steps.filter((_, at) => trial.steps[at][0] === "system") : steps);
    prompt.open = isTalk || trial.steps.some(([role]) => role === "assistant");
    return make(
      "section", "trial",
      make("h4", "", trial.variant, trial.repeat ? `, repeat ${trial.repeat + 1}` : "", " ", badge(trial.outcome), " ", make("span", "quiet", read(trial.facts))),
      isEdited ? pair(["Original input", "Edited input"], marked(read(original.input), input)) : !isTalk && block(isBare ? "Prompt" : "Input", input),
      !isBare && prompt,
      isTalk ? turns.map((at) => turnView(trial, at)) : [trial.oldTurns?.[0].calls.map(([text]) => block("Called in the baseline only", read(text), "tool")) ?? [], outputs(trial)],
      isTalk && !trial.oldTurns && trial.was && read(trial.was) !== read(trial.output) && block("The baseline's last reply", read(trial.was)),
      sources(trial),
      trial.expected && (trial === original || read(trial.expected) !== read(original.expected)) && block("Expected", read(trial.expected)),
      trial.extras?.map(([name, text]) => block(name, read(text))),
      trial.trace && make("p", "", Object.assign(make("a", "", "Open its trace"), { href: trial.trace, rel: "noopener noreferrer", target: "_blank" })),
      trial.error && block("Error", read(trial.error)),
      trial.checks && make("ul", "checks", trial.checks.map(checked)),
    );
  }

  function row(each) {
    const flags = each.facets.map((at) => facets[at].match(FLAG)).filter(Boolean);
    const title = make("span", "title", make("span", "quiet", `${nameOf(each)} `), each.title);
    const badges = flags.map((flag) => badge(flag.input, flag[1] ?? flag[2] ?? flag[3]));
    const view = make("details", "case", make("summary", "", badge(each.outcome), title, each.how && badge(each.how, "how"), badges));
    const rest = each.more ? make("p", "quiet", `${each.more} more trials are in seatrial export.`) : "";
    view.dataset.name = nameOf(each);
    view.addEventListener("toggle", () => view.append(...each.trials.map((t) => trialView(t, each.trials[0])), rest), { once: true });
    view.firstChild.addEventListener("click", () => {
      const asked = askedFor();
      view.open ? asked.delete("case") : asked.set("case", nameOf(each));
      history.replaceState(null, "", `#cases?${asked}`);
    });
    return view;
  }

  function mentions(words) {
    lowered ??= texts.map((text) => text.toLowerCase());
    const has = lowered.map((text) => text.includes(words));
    const searched = (t) => [
      ...[t.input, t.output, t.was, t.expected, t.error, t.facts, t.sources],
      ...(t.checks ?? []).map((check) => check[2]),
      ...[...(t.turns ?? []), ...(t.oldTurns ?? [])].flatMap((turn) => [turn.user, turn.reply, ...turn.calls.map(([text]) => text)]),
    ];
    const isNamed = (each) => `${nameOf(each)}\n${each.how}`.toLowerCase().includes(words);
    return (each) => isNamed(each) || each.trials.some((t) => searched(t).some((parts) => parts?.some((part) => has[part])));
  }

  function showMore(count = PAGE) {
    const shown = byId("list").childElementCount;
    byId("list").append(...found.slice(shown, shown + count).map(row));
    const left = found.length - shown - count;
    byId("more").hidden = left <= 0;
    byId("unlisted").textContent = left > 0 ? `${left.toLocaleString("en")} more are not listed here.` : "";
  }

  function show(asked) {
    const [scenario, outcome, order] = ["scenario", "outcome", "order"].map((name) => asked.get(name));
    const places = ["with", "and"].map((name) => asked.get(name)).filter(Boolean).map((name) => facets.indexOf(name));
    const words = asked.get("q")?.trim().toLowerCase();
    found = cases.filter((each) => (!scenario || each.scenario === scenario) && (!outcome || each.outcome === outcome) && places.every((at) => each.facets.includes(at)));
    if (words) found = found.filter(mentions(words));
    if (order) found.sort((one, other) => (other.keys[order] ?? -1e300) - (one.keys[order] ?? -1e300));
    byId("count").textContent = `${found.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases.`;
    byId("also").textContent = asked.get("and") ? `Only those that are ${asked.get("and")}.` : "";
    byId("clear").hidden = ![...asked].some(([name, value]) => value && name !== "case");
    byId("list").replaceChildren();
    showMore(Math.max(PAGE, found.findIndex((each) => nameOf(each) === asked.get("case")) + 1));
  }

  // The address says what is listed, whichever link led to it.
  function follow() {
    const asked = askedFor();
    for (const name of ["with", "order"]) {
      const [value, field] = [asked.get(name), form.elements[name]];
      if (value && ![...field.options].some((option) => option.value === value)) field.add(new Option(value));
    }
    for (const field of form.elements) field.value = asked.get(field.name) ?? "";
    show(asked);
    if (!location.hash.startsWith("#cases?")) return;
    const opened = [...byId("list").children].find((view) => view.dataset.name === asked.get("case"));
    if (opened) opened.open = true;
    (opened ?? byId("cases")).scrollIntoView();
    byId("cases").focus({ preventScroll: true });
  }

  const offered = facets.filter((name) => !/^(expected|label:|risk:|behind) /.test(name)).sort().slice(0, 500);
  for (const name of offered) form.elements.with.add(new Option(name));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (target.name === "with") form.elements.and.value = "";
    const asked = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", `#cases?${asked}`);
    show(asked);
  });
  byId("more").addEventListener("click", () => showMore());
  addEventListener("beforeprint", () => showMore(MOST_PRINTED));
  addEventListener("hashchange", follow);
  addEventListener("click", ({ target }) => location.hash.startsWith("#cases?") && target.closest("a")?.getAttribute("href") === location.hash && follow());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    form.elements.q.focus();
  });
  follow();
}

addEventListener("hashchange", () => byId(location.hash.slice(1))?.setAttribute("open", ""));
addEventListener("beforeprint", () => document.querySelectorAll("main > details, .scenario details, .verdict details").forEach((each) => (each.open = true)));
if (byId("data")) explore(JSON.parse(byId("data").textContent));
