// What the page's scripts share. Text only ever enters the page as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const selected = { device: "" };

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text; // a screen reader would announce it again
}

// Keeps each item's node for as long as its key stays, so that focus and pictures survive every refresh.
export function showList(list, items, keyOf, make, update = () => {}) {
  const old = new Map([...list.children].map((node) => [node.dataset.key, node]));
  const wanted = new Map(items.map((item) => [keyOf(item), item]));
  for (const [key, node] of old) if (!wanted.has(key)) node.remove();
  let next = list.firstElementChild;
  for (const [key, item] of wanted) {
    const node = old.get(key) ?? make(item);
    node.dataset.key = key;
    update(node, item);
    if (node === next) next = next.nextElementSibling;
    else list.insertBefore(node, next);
  }
}

export async function callApi(action, fields = {}) {
  const response = await fetch(`api/${action}`, {
    method: "POST",
    headers: { "X-Secret": encodeURIComponent(location.hash.slice(1)) },
    body: JSON.stringify({ device: selected.device, ...fields }),
  }).catch(() => {
    throw new Error('"depthid ui" is no longer running. Start it again.');
  });
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer.result;
}

const SUCCESS_MESSAGE_MS = 8000;
let hideTimer;

// Does something for the user, says how it went, and returns whether it worked.
export async function runAction(action, fields) {
  const refresh = () => document.dispatchEvent(new Event("changed"));
  $("message").hidden = true;
  setTimeout(refresh, 100);
  const [text, worked] = await callApi(action, fields).then(
    (result) => [result, true],
    (error) => [error.message, false],
  );
  clearTimeout(hideTimer);
  $("message").hidden = false;
  $("message").classList.toggle("failed", !worked);
  $("message-text").textContent = text;
  if (worked) hideTimer = setTimeout(() => ($("message").hidden = true), SUCCESS_MESSAGE_MS);
  refresh();
  return worked;
}
