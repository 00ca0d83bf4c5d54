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

export function showTexts(list, texts) {
  showList(list, texts, String, (text) => element("li", "", text));
}

export function button(label, className, onclick) {
  return Object.assign(element("button", className, label), { type: "button", onclick });
}

export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const NOT_RUNNING = "depthid is not answering on this computer, so nothing here is up to date.";

export async function callApi(action, fields = {}, signal = undefined) {
  const answer = await fetch(`api/${action}`, {
    method: "POST",
    headers: { "X-Secret": encodeURIComponent(location.hash.slice(1)) },
    body: JSON.stringify({ device: selected.device, ...fields }),
    signal,
  })
    .then((response) => response.json())
    .catch(() => ({ error: NOT_RUNNING }));
  if (answer.error) throw new Error(answer.error);
  return answer.result;
}

export const refresh = () => document.dispatchEvent(new Event("changed"));
const underWay = new Set();

// Does something for the user, and returns whether it was accepted. A refusal goes into `errorNode`, beside its cause.
export async function act(action, fields, errorNode = $("refusal")) {
  const key = JSON.stringify([action, fields]);
  if (underWay.has(key)) return false; // a double click
  underWay.add(key);
  document.body.classList.add("working");
  errorNode.textContent = "";
  try {
    await callApi(action, fields);
    return true;
  } catch (error) {
    if (error.message !== NOT_RUNNING || errorNode !== $("refusal")) errorNode.textContent = error.message;
    return false;
  } finally {
    underWay.delete(key);
    document.body.classList.toggle("working", underWay.size > 0);
    refresh();
  }
}

// Opens a dialog, which stays open with all that was typed until `submit` is accepted.
export function openDialog(dialog, name, submit) {
  const [form, errorNode] = [dialog.querySelector("form"), dialog.querySelector(".error")];
  form.reset();
  errorNode.textContent = "";
  dialog.querySelector("h2 bdi").textContent = name;
  dialog.querySelector(".cancel").onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (await submit(errorNode)) dialog.close();
  };
  dialog.showModal();
}

// Returns a function that loads and shows a list whenever its key is new, one request at a time.
export function loader(load, show) {
  let shown, wanted, loading;
  return async (key) => {
    wanted = key;
    while (!loading && shown !== wanted) {
      const requested = wanted;
      loading = true;
      const result = await load().catch(() => null);
      loading = false;
      if (!result) return; // the state says why, and its next refresh tries again
      shown = requested;
      show(result);
    }
  };
}

// Pictures load one by one, once in view, or they would take all of the browser's connections.
let pictureQueue = Promise.resolve();
const pictures = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    pictures.unobserve(target);
    pictureQueue = pictureQueue.then(async () => {
      const { top, bottom, width } = target.getBoundingClientRect();
      if (!width || bottom < 0 || top > innerHeight) return target.isConnected && pictures.observe(target);
      const src = await target.load().catch(() => null);
      target.append(src ? Object.assign(new Image(), { src, alt: "" }) : "No picture");
    });
  }
});

export function portrait(load) {
  const node = Object.assign(element("div", "portrait"), { load });
  pictures.observe(node);
  return node;
}

export const clockTime = (seconds) => new Date(1000 * seconds).toLocaleTimeString([], { hourCycle: "h23" });

export function dayName(date) {
  const ago = (days) => new Date(new Date().setDate(new Date().getDate() - days)).toDateString() === date.toDateString();
  const day = date.toLocaleDateString([], { weekday: "short", day: "numeric", month: "short" });
  return ago(0) ? `Today, ${day}` : ago(1) ? `Yesterday, ${day}` : day;
}

export function dayAndTime(seconds) {
  const style = { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return new Date(1000 * seconds).toLocaleString([], style);
}
