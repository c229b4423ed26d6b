// Whatever comes from a case or a model is set as text, never as markup.
const part = (id) => document.getElementById(id);
const { reviewer, items } = await (await fetch("/queue")).json();
const nextOpen = (from) => items.findIndex((item, place) => place >= from && item.passed === null);
let at = Math.max(nextOpen(0), 0);
let isSaving = false;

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
  part("place").textContent = `Reply ${at + 1}`;
  part("sampled").hidden = !item.sampled;
  part("given").hidden = item.passed === null;
  part("given").textContent = `you said ${item.passed ? "pass" : "fail"}`;
  part("conversation").textContent = item.conversation;
  part("reply").textContent = item.reply || "(empty)";
  part("expected-part").hidden = !item.expected.length;
  list("expected", item.expected);
  list("criteria", item.criteria.length ? item.criteria : ["You would be content to send this reply."]);
  part("note").value = item.note;
  part("status").textContent = done === items.length ? "All are labelled and saved." : status;
  document.querySelector("main").scrollTop = 0;
}

async function label(passed) {
  if (isSaving) return;
  isSaving = true;
  const item = items[at];
  const given = { passed, note: part("note").value };
  try {
    const body = JSON.stringify({ id: item.id, ...given });
    const headers = { "Content-Type": "application/json" };
    const response = await fetch("/labels", { method: "POST", headers, body });
    if (!response.ok) throw new Error(await response.text());
    Object.assign(item, given);
    const open = [nextOpen(at), nextOpen(0), at].find((place) => place >= 0);
    show(open, `Saved: ${passed ? "pass" : "fail"}.`);
  } catch (error) {
    part("status").textContent = `NOT SAVED. Is seatrial review still running? ${error.message}`;
  } finally {
    isSaving = false;
  }
}

const actions = {
  pass: () => label(true),
  fail: () => label(false),
  back: () => show(at - 1),
  skip: () => show(at + 1),
};
const keys = { p: actions.pass, f: actions.fail, arrowleft: actions.back, arrowright: actions.skip };
keys.n = () => part("note").focus();

for (const [id, action] of Object.entries(actions)) part(id).addEventListener("click", action);
document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (event.target === part("note")) {
    if (key === "enter" || key === "escape") event.target.blur();
  } else if (Object.hasOwn(keys, key) && !(event.ctrlKey || event.metaKey || event.altKey || event.repeat)) {
    event.preventDefault();
    keys[key]();
  }
});
show(at);
