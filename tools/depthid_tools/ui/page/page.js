// Keeps the page in step with the laptop's state: boards, events, and whatever is under way.

import { followPictures, showNoPicture } from "./live.js";
import { $, callApi, element, runAction, selected, setText, showList } from "./common.js";
import { showPeople } from "./people.js";

const IDLE_MS = 700;
const BUSY_MS = 150;
let timer;
let latestRefreshId = 0;

function boardRow({ device }) {
  const title = element("span", "title", element("span", "dot"), device, element("span", "tag"));
  const button = element("button", "board", title, element("span", "detail"), element("span", "notes"));
  button.onclick = () => {
    if (selected.device !== device) showNoPicture("Waiting for the board.");
    selected.device = device;
    refresh();
  };
  return element("li", "", button);
}

function updateBoard(node, { device, status, health, lags, notes }) {
  const online = status === "online" && health;
  const healthy = online && health.sensor === "streaming" && !health.problems.length;
  const figures = online && [
    health.sensor === "streaming" ? `${Math.round(health.fps)} fps` : `sensor ${health.sensor}`,
    health.latency_ms && `${Math.round(health.latency_ms)} ms`,
    health.memory_mb && `${Math.round(health.memory_mb)} MB`,
    `${health.people} ${health.people === 1 ? "person" : "people"}`,
  ];
  const statusText = status === "unheard of" ? "no status received" : status;
  node.firstChild.ariaPressed = device === selected.device;
  node.querySelector(".dot").className = `dot ${healthy ? "healthy" : online ? "unhealthy" : ""}`;
  setText(node.querySelector(".tag"), lags ? "lags" : "");
  setText(node.querySelector(".detail"), figures ? figures.filter(Boolean).join(" · ") : statusText);
  setText(node.querySelector(".notes"), notes.join(" "));
}

function eventRow([device, event]) {
  const time = element("time", "", new Date(event.time).toLocaleTimeString([], { hourCycle: "h23" }));
  const who = event.person === null ? "A stranger" : element("bdi", "name", event.person);
  const what = element("span", "", who, event.event_type === "left" ? " left" : " came");
  return element("li", "", time, what, element("span", "detail", device));
}

function showTask({ task, behind, boards }) {
  const confirmed = boards.every((board) => board.health);
  const idle = behind.length ? `Not yet on ${behind.join(", ")}` : confirmed ? "Nothing to push" : "";
  setText($("sync"), task ? `${task.title}…` : idle);
  $("push").classList.toggle("primary", behind.length > 0);
  // Not `disabled`, which would take the keyboard's focus away.
  for (const id of ["push", "pull", "start"]) $(id).ariaDisabled = Boolean(task);
  $("share").hidden = !task?.share;
  $("share").value = task?.share ?? 0;
  if (!task?.progress && document.activeElement === $("cancel")) $("name").focus();
  $("guide").hidden = !task?.progress;
  if (!task?.progress) return;
  setText($("hint"), task.progress.hint);
  for (const mark of $("coverage").children) {
    mark.classList.toggle("covered", task.progress.covered.includes(mark.dataset.direction));
  }
}

async function refresh() {
  clearTimeout(timer);
  const refreshId = ++latestRefreshId;
  const state = await callApi("state").catch((error) => ({ problem: error.message }));
  if (refreshId !== latestRefreshId) return;
  timer = setTimeout(refresh, state.task ? BUSY_MS : IDLE_MS);
  $("problem").hidden = !state.problem;
  setText($("problem"), state.problem ?? "");
  if (!state.boards) return;
  selected.device = state.device;
  setText($("live-title"), `Live view of ${state.device}`);
  showList($("boards"), state.boards, (board) => board.device, boardRow, updateBoard);
  showList($("events"), state.events, ([device, event]) => device + event.id, eventRow);
  showPeople(state.people);
  showTask(state);
}

const unlessBusy = (work) => (event) => {
  event.preventDefault();
  if ($("push").ariaDisabled !== "true") work();
};

$("push").onclick = unlessBusy(() => runAction("push"));
$("pull").onclick = unlessBusy(() => runAction("pull"));
$("enrol").onsubmit = unlessBusy(async () => {
  const fields = { name: $("name").value, replace: $("replace").checked, never_name: $("never-name").checked };
  if (await runAction("enrol", fields)) $("enrol").reset();
});
$("cancel").onclick = () => callApi("cancel");
$("dismiss").onclick = () => ($("message").hidden = true);
document.addEventListener("changed", refresh);
refresh();
followPictures();
