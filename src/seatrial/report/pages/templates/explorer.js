"use strict";

const PAGE = 40;
const LARGEST_DIFF = 4e6; // cells of the table that finds the words two texts share
const SIGNS = { passed: "✓", failed: "✕", error: "!", "no check": "–" };
const FLAG = /^(broke|fixed) in |^(harmful|judges disagree|must pass)$/;

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing in a case is ever read as markup.
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), className && { className });
  element.append(...children.flat(2).filter((child) => child || child === 0));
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

  function trialView(trial, original) {
    const steps = trial.steps.map(([role, text]) => block(role, read(text), role === "tool" ? "tool" : ""));
    const input = read(trial.input);
    const isBare = steps.length === 1 && read(trial.steps[0][1]) === input;
    const isEdited = input !== read(original.input);
    const prompt = make("details", "more", make("summary", "", steps.length > 2 ? "The exact prompt, and each step" : "The exact prompt"), steps);
    prompt.open = trial.steps.some(([role]) => role === "tool" || role === "assistant");
    return make(
      "section", "trial",
      make("h4", "", trial.variant, trial.repeat ? `, repeat ${trial.repeat + 1}` : "", " ", badge(trial.outcome), " ", make("span", "quiet", read(trial.facts))),
      isEdited ? pair(["Original input", "Edited input"], marked(read(original.input), input)) : block(isBare ? "Prompt" : "Input", input),
      !isBare && prompt,
      outputs(trial),
      trial.expected && (trial === original || read(trial.expected) !== read(original.expected)) && block("Expected", read(trial.expected)),
      trial.extras?.map(([name, text]) => block(name, read(text))),
      trial.trace && make("p", "", Object.assign(make("a", "", "Open its trace"), { href: trial.trace, rel: "noopener noreferrer", target: "_blank" })),
      trial.error && block("Error", read(trial.error)),
      trial.checks && make("ul", "checks", trial.checks.map(checked)),
    );
  }

  function row(each) {
    const flags = each.facets.map((at) => facets[at]).map((name) => name.match(FLAG)).filter(Boolean);
    const title = make("span", "title", make("span", "quiet", `${each.scenario}/${each.id} `), read(each.trials[0].input).slice(0, 200));
    const view = make("details", "case", make("summary", "", badge(each.outcome), title, flags.map((flag) => badge(flag.input, flag[1] ?? flag[2]))));
    const rest = each.more ? make("p", "quiet", `${each.more} more trials are in seatrial export.`) : "";
    view.addEventListener("toggle", () => view.append(...each.trials.map((t) => trialView(t, each.trials[0])), rest), { once: true });
    return view;
  }

  function mentions(words) {
    lowered ??= texts.map((text) => text.toLowerCase());
    const has = lowered.map((text) => text.includes(words));
    const searched = (t) => [t.input, t.output, t.was, t.expected, t.error, ...(t.checks ?? []).map((check) => check[2])];
    return (each) => each.id.toLowerCase().includes(words) || each.trials.some((t) => searched(t).some((parts) => parts?.some((part) => has[part])));
  }

  function showMore() {
    const shown = byId("list").childElementCount;
    byId("list").append(...found.slice(shown, shown + PAGE).map(row));
    byId("more").hidden = shown + PAGE >= found.length;
  }

  function show(asked) {
    const [scenario, outcome, facet, order] = ["scenario", "outcome", "with", "order"].map((name) => asked.get(name));
    const [words, place] = [asked.get("q")?.trim().toLowerCase(), facets.indexOf(facet)];
    found = cases.filter((each) => (!scenario || each.scenario === scenario) && (!outcome || each.outcome === outcome) && (!facet || each.facets.includes(place)));
    if (words) found = found.filter(mentions(words));
    if (order) found.sort((one, other) => (other.keys[order] ?? -1) - (one.keys[order] ?? -1));
    byId("count").textContent = `${found.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases.`;
    byId("clear").hidden = ![...asked.values()].some(Boolean);
    byId("list").replaceChildren();
    showMore();
  }

  function follow() {
    const isAsked = location.hash.startsWith("#cases?");
    const asked = new URLSearchParams(isAsked ? location.hash.slice(7) : "");
    const facet = asked.get("with");
    if (facet && !offered.includes(facet)) form.elements.with.add(new Option(facet));
    for (const field of form.elements) field.value = asked.get(field.name) ?? "";
    show(asked);
    if (!isAsked) return;
    byId("cases").scrollIntoView();
    byId("cases").focus({ preventScroll: true });
  }

  const offered = facets.filter((name) => !/^(expected|label:|risk:) /.test(name)).sort().slice(0, 500);
  for (const name of offered) form.elements.with.add(new Option(name));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    const asked = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    history.replaceState(null, "", `#cases?${asked}`);
    show(asked);
  });
  byId("more").addEventListener("click", showMore);
  addEventListener("hashchange", () => location.hash.startsWith("#cases?") && follow());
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
