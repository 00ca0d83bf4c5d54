// Fetches the laptop's state and hands it to each part of the page. No part keeps a state of its own that could differ.

import { showBoards } from "./boards.js";
import { $, NOT_RUNNING, callApi, selected, setText } from "./common.js";
import { showHistory } from "./history.js";
import { followPictures, showLive } from "./live.js";
import { showPairing } from "./pairing.js";
import { showPeople } from "./people.js";
import { showTask } from "./task.js";

const IDLE_MS = 500;
const BUSY_MS = 150;
const STALE_MS = 2000; // without an answer, after which the last state no longer counts
let state = { device: "", boards: [], notices: [], gaps: [] };
let timer, watchdog;
let latestRefreshId = 0;

function show(next) {
  state = next;
  selected.device = state.device;
  document.body.classList.toggle("stale", Boolean(state.stale));
  setText($("problem"), state.problem ?? "");
  for (const part of [showPairing, showBoards, showLive, showTask, showHistory, showPeople]) part(state);
}

function showStale(problem) {
  const boards = state.boards.map((board) => ({ ...board, contact: "unknown", health: null, notes: [], confirmed: false }));
  show({ ...state, boards, problem, task: null, stale: true });
}

async function refresh() {
  clearTimeout(timer);
  watchdog ??= setTimeout(showStale, STALE_MS, NOT_RUNNING);
  const refreshId = ++latestRefreshId;
  const answer = await callApi("state").catch((error) => error);
  if (refreshId !== latestRefreshId) return;
  clearTimeout(watchdog);
  watchdog = null;
  if (!document.hidden) timer = setTimeout(refresh, answer.task ? BUSY_MS : IDLE_MS);
  if (answer instanceof Error) showStale(answer.message);
  else show(answer);
}

document.addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
document.addEventListener("click", () => setText($("refusal"), ""), { capture: true });
refresh();
followPictures();
