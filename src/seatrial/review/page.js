// Whatever comes from a case or a model is set as text, never as markup.
const part = (id) => document.getElementById(id);
const main = document.querySelector("main");
const { reviewer, sitting, items } = await (await fetch("/queue")).json();
const nextOpen = (from) => items.findIndex((item, place) => place >= from && item.passed === null);
let at = Math.max(nextOpen(0), 0);
let isSaving = false;
const typedAhead = []; // keys that were pressed while a save was under way
const SCROLLS = { arrowup: -0.15, arrowdown: 0.15, pageup: -0.9, pagedown: 0.9 }; // of the view

function list(id, texts) {
  const entry = (textContent) => Object.assign(document.createElement("li"), { textContent });
  part(id).replaceChildren(...texts.map(entry));
}

function show(place, status = "") {
  at = Math.min(Math.max(place, 0), items.length - 1);
  const item = items[at];
  const done = items.filter((each) => each.passed !== null).length;
  Object.assign(part("bar"), { max: items.length, value: done });
  part("count").textContent = `${done} of ${items.length} labelled by ${reviewer}`;
  part("place").textContent = `${item.draft ? "Draft" : "Reply"} ${at + 1}`;
  part("sampled").hidden = !item.sampled;
  part("given").hidden = item.passed === null;
  part("given").textContent = `you said ${item.passed ? "pass" : "fail"}`;
  part("conversation").textContent = item.conversation;
  part("reply").textContent = item.reply || "(empty)";
  part("expected-part").hidden = !item.expected.length;
  list("expected", item.expected);
  list("criteria", item.criteria.length ? item.criteria : ["You would be content to send this reply."]);
  part("answer").hidden = item.expected.length > 0;
  part("answer").placeholder = `${item.judged ? "A better reply, kept as a note" : "The right answer"} (A, then Enter)`;
  part("answer").value = item.answer;
  part("choices").replaceChildren(...(item.choices ?? []).map((choice) => new Option(choice)));
  part("note").hidden = item.draft;
  part("note").value = item.note;
  part("status").textContent = done === items.length ? "All are labelled and saved." : status;
  main.scrollTop = 0;
}

// Saves a label for the reply in view, and returns whether that worked.
async function save(passed) {
  const item = items[at];
  const answer = item.draft && passed ? "" : part("answer").value.trim(); // a pass confirms the draft
  const given = { passed, note: part("note").value, answer: item.draft && passed ? item.reply : answer };
  try {
    const body = JSON.stringify({ id: item.id, sitting, passed, note: given.note, expected: answer });
    const headers = { "Content-Type": "application/json" };
    const response = await fetch("/labels", { method: "POST", headers, body, keepalive: true });
    if (!response.ok) throw new Error(await response.text());
    Object.assign(item, given);
    return true;
  } catch (error) {
    part("status").textContent = `NOT SAVED. ${error instanceof TypeError ? "Is seatrial review still running? " : ""}${error.message}`;
    return false;
  }
}

async function label(passed) {
  if (isSaving) return;
  const item = items[at];
  const typed = part("answer").value.trim();
  if (item.draft && (passed ? !item.reply.trim() : !typed || typed === item.reply)) {
    part("status").textContent = "Not saved yet. Type the right answer, then Enter.";
    return keys.a();
  }
  isSaving = true;
  const isSaved = await save(passed);
  if (isSaved) show([nextOpen(at), nextOpen(0), at].find((place) => place >= 0), `Saved: ${passed ? "pass" : "fail"}.`);
  else typedAhead.length = 0; // they were meant for the next one
  isSaving = false;
  while (typedAhead.length && !isSaving) await catchUp(typedAhead.shift());
}

async function catchUp(key) {
  const box = document.activeElement;
  if (!(box instanceof HTMLInputElement)) return keys[key.toLowerCase()]?.();
  if (key === "Backspace") box.value = box.value.slice(0, -1);
  else if ([...key].length === 1) box.setRangeText(key, box.selectionStart, box.selectionEnd, "end");
  else pressInABox(box, key.toLowerCase());
}

function pressInABox(box, key) {
  const answer = box === part("answer") && box.value.trim();
  if (key === "enter" || key === "escape") box.blur();
  if (key === "enter" && answer) label(answer === items[at].reply);
}

// A note on a labelled reply is saved with its label. Any other waits here for one.
async function keepNote() {
  const item = items[at];
  if (part("note").value === item.note) return true;
  if (item.passed === null) item.note = part("note").value;
  else if (await save(item.passed)) part("status").textContent = "The note is saved.";
  else return false;
  return true;
}

const move = async (step) => !isSaving && (await keepNote()) && show(at + step);

const actions = {
  pass: () => label(true),
  fail: () => label(false),
  back: () => move(-1),
  skip: () => move(1),
};
const keys = { p: actions.pass, f: actions.fail, arrowleft: actions.back, arrowright: actions.skip };
keys.n = () => part("note").focus();
keys.a = () => (part("answer").focus(), part("answer").select());

for (const [key, share] of Object.entries(SCROLLS)) keys[key] = () => main.scrollBy(0, share * main.clientHeight);

// The second click of a double click would land on a reply that nobody has read.
for (const [id, action] of Object.entries(actions)) part(id).addEventListener("click", ({ detail }) => (detail < 2 || id === "back" || id === "skip") && action());
part("note").addEventListener("input", () => (part("status").textContent = "The note is not saved yet."));
part("note").addEventListener("change", keepNote);
addEventListener("pagehide", keepNote);
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || (event.repeat && !SCROLLS[key]));
  if (isSaving && isPlain) {
    event.preventDefault();
    typedAhead.push(event.key);
  } else if (event.target instanceof HTMLInputElement) {
    pressInABox(event.target, key);
  } else if (Object.hasOwn(keys, key) && isPlain) {
    event.preventDefault();
    keys[key]();
  }
});
show(at);
