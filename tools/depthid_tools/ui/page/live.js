// The live view. Each picture is asked for, so none flows while the tab is hidden or the view is off.

import { $, callApi, element, selected, sleep } from "./common.js";

const INTERVAL_MS = 100;
const RETRY_MS = 1500;
const STALE_MS = 2000; // the last picture is taken down if the next takes this long

function showPicture({ image, faces, range_m: [near, far] }) {
  $("picture").src = image;
  $("range").textContent = `Usable range, ${near} to ${far} m`;
  $("faces").replaceChildren(...faces.map(marker));
  $("scene").hidden = false;
  $("no-picture").hidden = true;
}

function marker(face) {
  const label = element("span", "", element("bdi", "", face.name ?? face.note), ` · ${face.distance_m.toFixed(1)} m`);
  const node = element("div", face.name ? "face named" : "face", label);
  Object.assign(node.style, { left: `${100 * face.x}%`, top: `${100 * face.y}%`, width: `${100 * face.width}%` });
  return node;
}

export function showNoPicture(text) {
  $("scene").hidden = true;
  $("no-picture").hidden = false;
  $("no-picture").textContent = text;
}

export async function followPictures() {
  $("picture").onload = ({ target }) => $("scene").style.setProperty("--ratio", target.naturalWidth / target.naturalHeight);
  for (;;) {
    const device = selected.device;
    let next = sleep(INTERVAL_MS);
    if (!$("watch").checked) showNoPicture("The live view is off.");
    else if (document.hidden) showNoPicture("Waiting for the board.");
    else if (device) {
      const stale = setTimeout(showNoPicture, STALE_MS, "Waiting for the board.");
      try {
        const picture = await callApi("picture");
        if (device === selected.device) showPicture(picture);
      } catch (error) {
        if (device === selected.device) {
          showNoPicture(error.message);
          next = sleep(RETRY_MS);
        }
      }
      clearTimeout(stale);
    }
    await next;
  }
}
