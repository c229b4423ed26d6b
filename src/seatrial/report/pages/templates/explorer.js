"use strict";

const PAGE = 40;
const MOST_PRINTED = 2000;
const FIRST = 5; // cases, in a section above the explorer
const CONTEXT = 45; // characters on each side of an edit, in a row
const UNFOLDED = 160; // likewise, in an open case
const SIGNS = { passed: "✓", failed: "✕", error: "!", harmful: "!", refused: "–", "no check": "–" };
const FLAG = /^(broke|fixed) in |^(worse) in (?:stereotype|representation)_bias$|^(judges disagree|must pass)$/;

const byId = (id) => document.getElementById(id);

// Strings become text nodes, so nothing in a case is ever read as markup.
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), className && { className });
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const badge = (name, kind = name) => make("span", `badge ${kind.replace(" ", "-")}`, SIGNS[kind] && `${SIGNS[kind]} `, name);

const labelOf = (facet) => facet.replace(/ #[\da-f]{6}$/, ""); // that ending keeps two findings apart
const clip = (text, most) => (text.length > most ? `${text.slice(0, most).replace(/\s+\S*$|\p{Cs}$/u, "")}…` : text);
const tailOf = (text, most) => (text.length > most ? text.slice(-most).replace(/^\S*\s+(?=\S)|^\p{Cs}/u, "") : text);
const marked = (tag, text) => (text ? [text.match(/^ */)[0], make(tag, "", text.replace(/^ +/, ""))] : []);
const button = (label, onclick) => Object.assign(make("button", "", label), { type: "button", onclick });

// A stretch that did not change, with its middle folded away if it is long.
function folded(text) {
  if (text.length < 4 * UNFOLDED) return text;
  const [start, end] = [clip(text, UNFOLDED).slice(0, -1), tailOf(text, UNFOLDED)];
  const middle = text.slice(start.length, -end.length);
  return [start, button(`${middle.length.toLocaleString("en")} unchanged characters`, ({ target }) => target.replaceWith(middle)), end];
}

function explore({ texts, facets, cases }) {
  const form = byId("filters");
  const read = (text) => (text?.parts ?? text)?.map((part) => texts[part]).join("\n\n");
  const block = (name, content, kind = "") =>
    make("div", `block ${kind}`, make("h5", "", name), make("pre", "", content?.length ? content : make("i", "quiet", "empty")));
  const isEdited = (text) => text?.edits?.some((edit) => !(edit > 0));
  const changed = cases.filter((each) => "unusual" in each.keys).sort((one, other) => other.keys.unusual - one.keys.unusual);
  const nameOf = (each) => `${each.scenario}/${each.id}`;
  const askedFor = () => new URLSearchParams(location.hash.startsWith("#cases?") ? location.hash.slice(7) : "");
  let [found, lowered, usual, field] = [[], null, null, null];

  // A text as its steps from the one that it replaced: what stayed, and then what went and came.
  function stepsOf(text) {
    const characters = [...read(text)];
    const steps = [{ same: "", del: "", ins: "" }];
    let at = 0;
    for (const edit of text.edits) {
      if (edit > 0 && (steps.at(-1).del || steps.at(-1).ins)) steps.push({ same: "", del: "", ins: "" });
      if (typeof edit === "string") steps.at(-1).del += edit;
      else steps.at(-1)[edit > 0 ? "same" : "ins"] += characters.slice(at, (at += Math.abs(edit))).join("");
    }
    return steps;
  }

  const before = (text) => (isEdited(text) ? stepsOf(text).map((step) => step.same + step.del).join("") : "");

  // One text with its edits marked. Either side can also be read alone.
  function diff(name, text, old = "Baseline") {
    if (!text?.edits) return text && block(name, read(text));
    if (!isEdited(text)) return block(`${name}, as in the ${old.toLowerCase()}${text.edits.length ? " but for its spacing" : ""}`, read(text));
    const sides = {
      Changes: () => stepsOf(text).map(({ same, del, ins }) => [folded(same), marked("del", del), marked("ins", ins)]),
      [old]: () => before(text),
      Now: () => read(text),
    };
    const buttons = Object.keys(sides).map((side) => button(side, () => choose(side)));
    const view = block([name, buttons], "", "diff");
    function choose(side) {
      view.lastChild.replaceWith(make("pre", "", sides[side]()));
      for (const each of buttons) each.setAttribute("aria-pressed", each.textContent === side);
    }
    choose("Changes");
    return view;
  }

  function editsIn(each) {
    const replies = each.trials.filter((t) => t.variant === "original").flatMap((t) => [t.output, ...(t.turns ?? []).map((turn) => turn.reply)]);
    const steps = replies.some(isEdited) ? stepsOf(replies.find(isEdited)) : [];
    return steps.map((step, at) => ({ ...step, at, after: steps[at + 1]?.same ?? "" })).filter((step) => step.del || step.ins);
  }

  // A reply's two most telling edits: those that few others have, and of those a changed number.
  function excerpt(each) {
    const keyOf = ({ del, ins }) => `${del}\n${ins}`;
    usual ??= changed.slice(0, 100).flatMap(editsIn).map(keyOf).reduce((counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1), new Map());
    const numbers = (text) => String(text.match(/\d+/g));
    const oddness = (edit) => ((edit.del && edit.ins && numbers(edit.del) !== numbers(edit.ins) ? 4 : 1) / (usual.get(keyOf(edit)) ?? 1));
    const edits = editsIn(each).sort((one, other) => oddness(other) - oddness(one));
    const shown = edits.slice(0, 2).filter((edit) => oddness(edit) >= oddness(edits[0]) / 2).sort((one, other) => one.at - other.at);
    const pieces = shown.map((edit, at) => {
      const isNext = (one, other) => other && one && one.at + 1 === other.at && other.same.length <= 2 * CONTEXT;
      const lead = isNext(shown[at - 1], edit) ? "" : [at ? " " : (edit.at > 0 || edit.same.length > CONTEXT) && "…", tailOf(edit.same, CONTEXT)];
      const tail = isNext(edit, shown[at + 1]) ? edit.after : clip(edit.after, CONTEXT);
      return [lead, marked("del", clip(edit.del, 2 * CONTEXT)), marked("ins", clip(edit.ins, 2 * CONTEXT)), tail];
    });
    const more = edits.length - shown.length;
    return shown.length > 0 && make("span", "excerpt", pieces, more > 0 && make("span", "quiet", ` (${more} more ${more > 1 ? "edits" : "edit"})`));
  }

  // Each row is a name, and a field's value as expected, in the baseline and now.
  function fieldTable(heading, rows) {
    const hasBaseline = rows.some((row) => row[2]);
    const line = (tag, [name, expected, was, now]) => make("tr", "", [name, expected, ...(hasBaseline ? [was] : []), now].map((cell) => make(tag, "", cell)));
    const cells = rows.map(([name, ...values]) => [name, ...values.map((value) => read(value) ?? make("i", "quiet", "no JSON"))]);
    return rows.length > 0 && make("table", "plain fields", line("th", [heading, "Expected", "Baseline", "Now"]), cells.map((row) => line("td", row)));
  }

  function fieldRows(among, path) {
    return among.flatMap((each) => {
      const wrong = each.trials.filter((t) => t.variant === "original").flatMap((t) => t.fields ?? []).find(([name]) => name === path);
      const asked = new URLSearchParams({ scenario: each.scenario, with: `wrong field: ${path}`, case: nameOf(each) });
      return wrong ? [[Object.assign(make("a", "", nameOf(each)), { href: `#cases?${asked}` }), ...wrong.slice(1)]] : [];
    });
  }

  function checked([name, passed, reason, votes]) {
    const isSplit = new Set(votes.map(([, vote]) => vote)).size > 1;
    const cast = votes.map(([judge, vote]) => badge(judge, vote ? "passed" : "failed"));
    return make("li", "", badge(name, passed ? "passed" : "failed"), " ", read(reason), cast.length ? make("div", "votes", isSplit && make("b", "", "The judges disagree:"), cast) : null);
  }

  // One turn, beside the baseline's where that was another.
  function turnView(trial, at) {
    const [now, was] = [trial.turns?.[at], trial.oldTurns?.[at]];
    const lines = (turn) => (turn ? [turn.user, ...turn.calls.map(([text]) => text)].map(read).join("\n") : "");
    const call = ([text, isUnauthorized]) => block(isUnauthorized ? badge("unauthorized", "failed") : "Tool", read(text), "tool");
    const side = (name, turn) =>
      make("div", "", make("h5", "", name), turn ? [block("User", read(turn.user)), turn.calls.map(call)] : make("p", "quiet", "No such turn."));
    const failed = (trial.checks ?? []).filter(([, passed, reason]) => !passed && read(reason).startsWith(`turn ${at + 1}:`));
    const isWrong = failed.length > 0 || now?.calls.some(([, isUnauthorized]) => isUnauthorized);
    const isSame = lines(now) === lines(was);
    return make(
      "div", "turn",
      make("h4", "", `Turn ${at + 1} `, isWrong && badge("failed")),
      trial.oldTurns && !isSame ? make("div", "pair", side("Baseline", was), side("Now", now)) : side("", now),
      now ? diff("Reply", now.reply) : block("Reply in the baseline only", read(was.reply)),
    );
  }

  function trialView(trial, original) {
    const steps = trial.steps.map(([role, text]) => block(role, read(text)));
    const turns = Array.from({ length: Math.max(trial.turns?.length ?? 0, trial.oldTurns?.length ?? 0) }, (_, at) => at);
    const isTalk = trial.turns !== undefined;
    const input = read(trial.input);
    const isBare = trial.steps.filter(([role]) => !isTalk || role === "system").length === (isTalk ? 0 : 1) && (isTalk || read(trial.steps[0][1]) === input);
    const expected = trial.expected && (trial === original || read(trial.expected) !== read(original.expected)) && block("Expected", read(trial.expected));
    const prompt = make("details", "more", make("summary", "", "The exact prompt"), isTalk ? steps.filter((_, at) => trial.steps[at][0] === "system") : steps);
    prompt.open = isTalk || trial.steps.some(([role]) => role === "assistant");
    return make(
      "section", "trial",
      make("h4", "", trial.variant, trial.repeat ? `, repeat ${trial.repeat + 1}` : "", " ", badge(trial.outcome), " ", make("span", "quiet", read(trial.facts))),
      trial.input.edits ? diff("Edited input", trial.input, "Original") : !isTalk && block(isBare ? "Prompt" : "Input", input),
      !isBare && prompt,
      isTalk ? turns.map((at) => turnView(trial, at)) : trial.oldTurns?.[0].calls.map(([text]) => block("Called in the baseline only", read(text), "tool")),
      isTalk && !trial.oldTurns && isEdited(trial.output) && block("The baseline's last reply", before(trial.output)),
      trial.fields
        ? [fieldTable("Wrong field", trial.fields), make("details", "more", make("summary", "", "The whole output"), diff("Output", trial.output), expected)]
        : [!isTalk && diff("Output", trial.output), expected],
      diff("Sources", trial.sources),
      trial.extras?.map(([name, text]) => block(name, read(text))),
      trial.trace && make("p", "", Object.assign(make("a", "", "Open its trace"), { href: trial.trace, rel: "noopener noreferrer", target: "_blank" })),
      trial.error && block("Error", read(trial.error)),
      trial.checks && make("ul", "checks", trial.checks.map(checked)),
    );
  }

  function row(each, isListed) {
    const flags = each.facets.map((at) => facets[at].match(FLAG)).filter(Boolean);
    const title = make("span", "title", make("span", "quiet", `${nameOf(each)} `), each.title);
    const badges = flags.map((flag) => badge(flag.input, flag[1] ?? flag[2] ?? flag[3]));
    const outcome = each.outcome !== "no check" && badge(each.outcome);
    const view = make("details", isListed ? "case" : "preview", make("summary", "", outcome, title, each.how && badge(each.how, "how"), badges, "unusual" in each.keys && excerpt(each)));
    const rest = each.more ? make("p", "quiet", `Trials that only seatrial export has: ${each.more}.`) : "";
    view.dataset.name = nameOf(each);
    view.addEventListener("toggle", () => view.append(...each.trials.map((t) => trialView(t, each.trials[0])), rest), { once: true });
    view.firstChild.addEventListener("click", () => {
      if (!isListed) return;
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
      ...[t.input, t.output, t.expected, t.error, t.facts, t.sources],
      ...(t.checks ?? []).map((check) => check[2]),
      ...[...(t.turns ?? []), ...(t.oldTurns ?? [])].flatMap((turn) => [turn.user, turn.reply, ...turn.calls.map(([text]) => text)]),
    ];
    const isIn = (text) => (text?.parts ?? text)?.some((part) => has[part]) || before(text).toLowerCase().includes(words);
    const isNamed = (each) => `${nameOf(each)}\n${each.how}`.toLowerCase().includes(words);
    return (each) => isNamed(each) || each.trials.some((t) => searched(t).some(isIn));
  }

  function showMore(count = PAGE) {
    const shown = byId("list").childElementCount;
    byId("list").append(...found.slice(shown, shown + count).map((each) => row(each, true)));
    byId("field").replaceChildren((field && fieldTable("Case", fieldRows(found.slice(0, shown + count), field))) || "");
    const left = found.length - shown - count;
    byId("more").hidden = left <= 0;
    byId("unlisted").textContent = left > 0 ? `${left.toLocaleString("en")} more are not listed here.` : "";
  }

  function show(asked) {
    const [scenario, outcome, order] = ["scenario", "outcome", "order"].map((name) => asked.get(name));
    const places = ["with", "and"].map((name) => asked.get(name)).filter(Boolean).map((name) => facets.indexOf(name));
    field = asked.get("with")?.match(/^wrong field: (.*)/s)?.[1];
    const words = asked.get("q")?.trim().toLowerCase();
    found = cases.filter((each) => (!scenario || each.scenario === scenario) && (!outcome || each.outcome === outcome) && places.every((at) => each.facets.includes(at)));
    if (words) found = found.filter(mentions(words));
    if (order) found.sort((one, other) => (other.keys[order] ?? -1e300) - (one.keys[order] ?? -1e300));
    byId("count").textContent = `${found.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} cases.`;
    byId("also").textContent = asked.get("and") ? `Only those with: ${labelOf(asked.get("and"))}.` : "";
    byId("clear").hidden = ![...asked].some(([name, value]) => value && name !== "case");
    byId("list").replaceChildren();
    showMore(Math.max(PAGE, found.findIndex((each) => nameOf(each) === asked.get("case")) + 1));
  }

  // The address says what is listed, whichever link led to it.
  function follow() {
    const asked = askedFor();
    for (const name of ["with", "order"]) {
      const [value, menu] = [asked.get(name), form.elements[name]];
      if (value && ![...menu.options].some((option) => option.value === value)) menu.add(new Option(name === "order" ? `By ${value}` : labelOf(value), value));
    }
    for (const input of form.elements) input.value = asked.get(input.name) ?? "";
    show(asked);
    if (!location.hash.startsWith("#cases?")) return;
    const opened = [...byId("list").children].find((view) => view.dataset.name === asked.get("case"));
    if (opened) opened.open = true;
    (opened ?? byId("cases")).scrollIntoView();
    byId("cases").focus({ preventScroll: true });
  }

  const offered = facets.filter((name) => !/^(expected|label:|risk:|behind) /.test(name)).sort().slice(0, 500);
  for (const name of offered) form.elements.with.add(new Option(labelOf(name), name));
  byId("changed")?.append(...changed.slice(0, FIRST).map((each) => row(each, false)));
  for (const place of document.querySelectorAll("[data-field]")) {
    const rows = fieldRows(cases.filter((each) => each.scenario === place.dataset.scenario), place.dataset.field);
    place.append(fieldTable("Case", rows.filter(([, , was, now]) => read(was) !== read(now)).slice(0, FIRST)) || "");
  }
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", ({ target }) => {
    if (target.name === "with") form.elements.and.value = "";
    if (target.name === "with" && target.value === "changed reply") form.elements.order.value = "unusual";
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
