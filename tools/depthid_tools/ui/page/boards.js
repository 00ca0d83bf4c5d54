// The list of boards, and the changes that have not reached all of them.

import { $, act, button, counted, element, openDialog, refresh, selected, setText, showList, showTexts } from "./common.js";

function row({ device }) {
  const choose = button("", "board", () => {
    if (choose.ariaDisabled === "true") return;
    selected.device = device;
    refresh();
  });
  const title = element("span", "title", element("span", "dot"), device, element("span", "tag"));
  choose.append(title, element("span", "detail"), element("span", "notes"));
  return element("li", "", choose);
}

function update(node, { device, contact, health, notes, waiting, ahead }, state) {
  const healthy = health?.sensor === "streaming" && !health.problems.length;
  const figures = health && [
    health.sensor === "streaming" ? health.fps && `${Math.round(health.fps)} fps` : `sensor ${health.sensor}`,
    health.latency_ms && `${Math.round(health.latency_ms)} ms`,
    health.memory_mb && `${Math.round(health.memory_mb)} MB`,
    counted(health.people, "person", "people"),
  ];
  node.firstChild.ariaPressed = device === state.device;
  node.firstChild.ariaDisabled = Boolean(state.task?.device) && device !== state.device;
  node.querySelector(".dot").className = `dot ${healthy ? "healthy" : health ? "unhealthy" : ""}`;
  setText(node.querySelector(".tag"), [ahead && "ahead", waiting && "behind"].filter(Boolean).join(" and "));
  setText(node.querySelector(".detail"), figures ? figures.filter(Boolean).join(" · ") : contact);
  setText(node.querySelector(".notes"), notes.join(" "));
}

// One line for all the boards that have the same changes.
function lines(boards, field, describe) {
  const groups = new Map();
  for (const { device, [field]: changes } of boards) if (changes) groups.set(changes, [...(groups.get(changes) ?? []), device]);
  return [...groups].map(([changes, devices]) => `${describe} ${devices.join(", ")}: ${changes}.`);
}

function syncText(boards) {
  const silent = boards.filter((board) => !["answering", "connecting"].includes(board.contact));
  if (silent.length) return `No word from ${silent.length > 3 ? `${silent.length} boards` : silent.map((board) => board.device).join(", ")}`;
  return boards.length && boards.every((board) => board.confirmed) ? "Nothing to push" : "";
}

export function showBoards(state) {
  showList($("boards"), state.boards, (board) => board.device, row, (node, board) => update(node, board, state));
  const sharing = state.boards.filter((board) => state.sharing?.includes(board.device));
  const changes = [...lines(sharing, "waiting", "Not yet on"), ...lines(sharing, "ahead", "Only on")];
  showTexts($("changes"), changes);
  setText($("sync"), state.task ? `${state.task.title}…` : syncText(state.boards));
  setText($("push"), sharing.some((board) => board.ahead) ? "Merge and push" : "Push");
  $("push").classList.toggle("primary", changes.length > 0);
  $("push").hidden = $("pull").hidden = !state.boards.length;
  $("forget").ariaLabel = `Forget ${state.device}`;
}

$("forget").onclick = () => {
  const { device } = selected;
  if ($("forget").ariaDisabled !== "true") openDialog($("forget-dialog"), device, (error) => act("forget", { device }, error));
};
