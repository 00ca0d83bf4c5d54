// The form that pairs a board. With none paired it is the whole page.

import { $, callApi, refresh, selected } from "./common.js";

const main = document.querySelector("main");
const form = $("pair");
let adding = false;
let sending = false;

export function showPairing({ boards, stale }) {
  if (stale) return;
  main.hidden = false;
  main.classList.toggle("pairing", adding || !boards.length);
  $("welcome").hidden = boards.length > 0;
  $("pair-back").hidden = !boards.length;
}

function setAdding(value) {
  adding = value;
  form.reset();
  form.querySelector(".error").textContent = "";
  if (adding) main.classList.add("pairing");
  refresh();
}

$("add-board").onclick = () => {
  if ($("add-board").ariaDisabled === "true") return;
  setAdding(true);
  form.elements.string.focus();
};
$("pair-back").onclick = () => setAdding(false);
form.oninput = () => (form.querySelector(".error").textContent = "");
form.onsubmit = async (event) => {
  event.preventDefault();
  if (sending) return;
  sending = form.querySelector(".primary").ariaDisabled = true;
  try {
    const pairing = {};
    for (const [field, value] of new FormData(form)) pairing[field] = value instanceof File ? await value.text() : value;
    selected.device = await callApi("pair", { pairing });
    setAdding(false);
  } catch (error) {
    form.querySelector(".error").textContent = error.message;
  }
  sending = form.querySelector(".primary").ariaDisabled = false;
};
