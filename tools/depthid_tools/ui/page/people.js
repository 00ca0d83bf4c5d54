// The gallery's people, each with their stored face.

import { $, callApi, element, runAction, setText, showList } from "./common.js";

const SEARCH_FROM = 13; // people, from which finding by eye is slower
const MAX_CARDS = 60;
let everyone = [];

const portraits = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    portraits.unobserve(target);
    callApi("portrait", { id: target.dataset.id }).then(
      (image) => target.append(Object.assign(new Image(), { src: image, alt: "" })),
      () => target.append("No picture"),
    );
  }
});

function confirmed(dialog, name) {
  dialog.querySelector("bdi").textContent = name;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

function card({ id }) {
  const name = element("bdi", "name");
  const portrait = element("div", "portrait");
  portrait.dataset.id = id;
  portraits.observe(portrait);
  const rename = element("button", "quiet", "Rename");
  rename.onclick = async () => {
    $("new-name").value = name.textContent;
    const answer = confirmed($("rename-dialog"), name.textContent);
    $("new-name").select();
    if (await answer) runAction("rename", { id, name: $("new-name").value });
  };
  const remove = element("button", "quiet", "Remove");
  remove.onclick = async () => {
    if ((await confirmed($("remove-dialog"), name.textContent)) && (await runAction("remove", { id }))) {
      $("people-title").focus();
    }
  };
  return element("li", "", portrait, name, element("p", "detail"), element("div", "actions", rename, remove));
}

function update(node, person) {
  setText(node.querySelector(".name"), person.name);
  const views = `${person.views} view${person.views === 1 ? "" : "s"}`;
  setText(node.querySelector(".detail"), person.never_name ? `${views} · never named` : views);
  for (const button of node.querySelectorAll("button")) button.ariaLabel = `${button.textContent} ${person.name}`;
}

export function showPeople(people = everyone) {
  everyone = people;
  $("search").hidden = people.length < SEARCH_FROM;
  const wanted = $("search").hidden ? "" : $("search").value.trim().toLowerCase();
  const found = people.filter((person) => person.name.toLowerCase().includes(wanted)).slice(0, MAX_CARDS);
  setText($("count"), found.length < people.length ? `${found.length} of ${people.length}` : `${people.length}`);
  showList($("people"), found, (person) => person.id + person.hash, card, update);
}

$("search").oninput = () => showPeople();
