// What is under way, the question that it waits on, and the notices of what came of it.

import { $, act, button, element, setText, showList } from "./common.js";

const TYPED_NAME = "name";
const dialog = $("question-dialog");
let task = null;

function notice({ id, tone, text }) {
  return element("div", `notice ${tone}`, element("p", "", text), button("Close", "quiet", () => act("close", { number: id })));
}

function showGuide() {
  const posing = Boolean(task?.device && task.cancellable && !task.question);
  const moveFocus = posing === $("guide").hidden && $("controls").contains(document.activeElement);
  $("guide").hidden = !posing;
  if (moveFocus) $(posing ? "hint" : "name").focus();
  setText($("hint"), task?.progress?.hint ?? "starting");
  for (const mark of $("coverage").children) {
    mark.classList.toggle("covered", task?.progress?.covered.includes(mark.dataset.direction) ?? false);
  }
}

function showQuestion(question) {
  if (!question) return dialog.close();
  if (dialog.open && dialog.dataset.id === `${question.id}`) return;
  const [form, error] = [dialog.querySelector("form"), dialog.querySelector(".error")];
  const answer = (choice) => act("answer", { number: question.id, choice, name: $("other-name").value }, error);
  const { [TYPED_NAME]: typed, ...others } = question.choices;
  if (dialog.dataset.id !== `${question.id}`) form.reset();
  dialog.dataset.id = question.id;
  error.textContent = "";
  setText($("question-text"), question.text);
  $("answers").replaceChildren(...Object.entries(others).map(([key, label]) => button(label, "", () => answer(key))));
  $("other-name-field").hidden = $("other-name-save").hidden = !typed;
  setText($("other-name-save"), typed ?? "");
  form.onsubmit = (event) => {
    event.preventDefault();
    answer(TYPED_NAME);
  };
  if (!dialog.open) dialog.showModal();
}

export function showTask(state) {
  task = state.task;
  // Not `disabled`, which would take the keyboard's focus away.
  for (const id of ["push", "pull", "start", "forget", "add-board"]) $(id).ariaDisabled = Boolean(task || state.stale);
  $("share").hidden = !task?.share;
  $("share").value = task?.share ?? 0;
  showGuide();
  showQuestion(task?.question);
  showList($("notices"), state.notices, ({ id }) => `${id}`, notice);
}

const unlessBusy = (work) => (event) => {
  event.preventDefault();
  if ($("push").ariaDisabled !== "true" && !(event.detail > 1)) work();
};

$("push").onclick = unlessBusy(() => act("push"));
$("pull").onclick = unlessBusy(() => act("pull"));
$("start").onclick = (event) => {
  if (event.detail > 1) event.preventDefault(); // the second half of a double click
};
$("enrol").oninput = () => setText($("enrol-error"), "");
$("enrol").onsubmit = unlessBusy(async () => {
  const fields = { name: $("name").value, replace: $("replace").checked, never_name: $("never-name").checked };
  // The task has the fields from here on, so none can carry over to the next person, however it ends.
  if (await act("enrol", fields, $("enrol-error"))) $("enrol").reset();
});
$("cancel").onclick = $("discard").onclick = (event) => {
  if (event.detail < 2) act("cancel");
};
document.addEventListener("keydown", (event) => {
  const otherDialog = document.querySelector("dialog[open]:not(#question-dialog)");
  if (event.key !== "Escape" || !task?.cancellable || (otherDialog && !dialog.open)) return;
  event.preventDefault();
  act("cancel");
});
