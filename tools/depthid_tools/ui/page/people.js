// The gallery's people, each with their stored face and how well they are recognised.

import { $, act, button, callApi, counted, dayAndTime, element, loader, openDialog, portrait, setText, showList } from "./common.js";

const SEARCH_FROM = 13; // people, from which finding by eye is slower
const CARDS = 60; // more each time that the end of the list comes into view
const DIRECTIONS = 5;
let everyone = [];
let limit = CARDS;

export const enrolledNames = () => everyone.map((person) => person.name);

function card({ id }) {
  const name = element("bdi", "name");
  const rename = button("Rename", "quiet", () => {
    openDialog($("rename-dialog"), name.textContent, (error) => act("rename", { id, name: $("new-name").value }, error));
    $("new-name").value = name.textContent;
    $("new-name").select();
  });
  const remove = button("Remove", "quiet", () =>
    openDialog($("remove-dialog"), name.textContent, async (error) => {
      if (!(await act("remove", { id }, error))) return false;
      $("remove-dialog").close();
      $("people-title").focus();
      return true;
    }),
  );
  const neverName = Object.assign(element("input", ""), { type: "checkbox", role: "switch" });
  neverName.onclick = (event) => {
    event.preventDefault(); // it moves once the gallery has changed
    act("never-name", { id, never_name: neverName.checked });
  };
  const picture = portrait(() => callApi("portrait", { id }));
  const controls = [element("label", "check", neverName, "Never name"), element("div", "actions", rename, remove)];
  return element("li", "", picture, name, element("p", "detail"), element("p", "notes"), ...controls);
}

function facts({ views, directions, matches, last_seen: seen, never_name }) {
  const covered = directions.length === DIRECTIONS ? "all directions" : directions.join(", ");
  const enrolment = `${counted(views, "view")}: ${covered}`;
  if (never_name) return [enrolment, "Visits are not recorded"];
  const strength = matches.map((match) => `Match at ${match.device}: ${match.strength}`);
  return [enrolment, seen ? `Seen ${dayAndTime(seen.end)}, ${seen.device}` : "No visit listed", ...strength];
}

function update(node, person) {
  setText(node.querySelector(".name"), person.name);
  setText(node.querySelector(".detail"), facts(person).join("\n"));
  setText(node.querySelector(".notes"), person.advice.join(" "));
  Object.assign(node.querySelector("input"), { checked: person.never_name, ariaLabel: `Never name ${person.name}` });
  for (const each of node.querySelectorAll("button")) each.ariaLabel = `${each.textContent} ${person.name}`;
}

function show(people = everyone) {
  everyone = people;
  $("search").hidden = people.length < SEARCH_FROM;
  const wanted = $("search").hidden ? "" : $("search").value.trim().toLowerCase();
  const found = people.filter((person) => person.name.toLowerCase().includes(wanted));
  setText($("count"), found.length < people.length ? `${found.length} of ${people.length}` : `${people.length}`);
  showList($("people"), found.slice(0, limit), (person) => person.id + person.hash, card, update);
  $("more-people").hidden = found.length <= limit;
}

const load = loader(() => callApi("people"), show);

export function showPeople({ device, version, undo, stale }) {
  $("undo-row").hidden = !undo;
  setText($("undo-text"), `A merge or an import took people, or some of their views, out of the gallery: ${undo}.`);
  if (device && !stale) load(`${version} ${device}`);
}

function showMore() {
  limit += CARDS;
  show();
}

$("search").oninput = () => {
  limit = CARDS;
  show();
};
$("undo").onclick = () => act("undo");
$("more-people").onclick = showMore;
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && showMore()).observe($("more-people"));
