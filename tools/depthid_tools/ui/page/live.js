// The live view. Each picture is asked for, so none flows while the tab is hidden or the view is off.

import { $, NOT_RUNNING, act, callApi, element, setText, sleep } from "./common.js";

const INTERVAL_MS = 100;
const RETRY_MS = 1000;
const STALE_MS = 2000; // the last picture is taken down if the next takes this long
const MARGIN_PX = 4;
const WAITING = "Waiting for the board.";
let source = null; // the board that answers and is shown; aborting it drops the picture that is on its way

async function showPicture({ image, faces, range_m: [near, far] }, signal) {
  const next = Object.assign(new Image(), { src: image });
  await next.decode();
  if (signal.aborted) return;
  $("picture").src = image;
  $("scene").style.setProperty("--ratio", next.naturalWidth / next.naturalHeight);
  $("range").textContent = `Usable range, ${near} to ${far} m`;
  $("scene").hidden = false;
  $("no-picture").hidden = true;
  $("no-face").hidden = faces.length > 0;
  $("faces").replaceChildren();
  faces.forEach(mark);
}

// The label goes below the frame, or else above it, and always inside the picture.
function mark(face) {
  const named = face.name ? " named" : "";
  const frame = element("div", `face${named}`);
  const label = element("span", `label${named}`, element("bdi", "", face.name ?? face.note), ` · ${face.distance_m.toFixed(1)} m`);
  Object.assign(frame.style, { left: `${100 * face.x}%`, top: `${100 * face.y}%`, width: `${100 * face.width}%` });
  $("faces").append(frame, label);
  const [scene, box, size] = [$("scene"), frame, label].map((node) => node.getBoundingClientRect());
  const inside = (start, length, room) => `${Math.max(MARGIN_PX, Math.min(start, room - length - MARGIN_PX))}px`;
  const below = box.bottom - scene.top + MARGIN_PX;
  const top = below + size.height + MARGIN_PX <= scene.height ? below : box.top - scene.top - size.height - MARGIN_PX;
  label.style.top = inside(top, size.height, scene.height);
  label.style.left = inside(face.x * scene.width - size.width / 2, size.width, scene.width);
}

function showNoPicture(text) {
  $("scene").hidden = true;
  $("faces").replaceChildren();
  $("no-picture").hidden = false;
  setText($("no-picture"), text);
}

export function showLive({ device, boards, empty, stale }) {
  const board = boards.find((each) => each.device === device);
  const wanted = board?.contact === "answering" && $("watch").checked && !document.hidden;
  setText($("live-title"), `Live view of ${device}`);
  $("resume").hidden = board?.health?.sensor !== "paused";
  $("first-steps").hidden = !empty;
  if (wanted && source?.device === device) return;
  source?.abort();
  source = wanted ? Object.assign(new AbortController(), { device }) : null;
  if (!$("watch").checked) showNoPicture("The live view is off.");
  else if (stale) showNoPicture("No live view.");
  else if (wanted || !board || ["connecting", "answering"].includes(board.contact)) showNoPicture(WAITING);
  else showNoPicture(`${device}: ${board.contact}. ${board.notes.join(" ")}`);
}

$("resume").onclick = () => act("resume");

export async function followPictures() {
  for (;;) {
    let next = sleep(INTERVAL_MS);
    if (source) {
      const { device, signal } = source;
      const stale = setTimeout(() => signal.aborted || showNoPicture(WAITING), STALE_MS);
      try {
        await showPicture(await callApi("picture", { device }, signal), signal);
      } catch (error) {
        if (!signal.aborted) {
          showNoPicture(error.message === NOT_RUNNING ? WAITING : error.message);
          next = sleep(RETRY_MS);
        }
      }
      clearTimeout(stale);
    }
    await next;
  }
}
