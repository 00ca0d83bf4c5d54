// The boards' visits by day, the advice drawn from them, and the visitors who wait for review.

import {
  $, act, button, callApi, clockTime, counted, dayAndTime, dayName, element, loader, openDialog, portrait, refresh, setText,
  showList, showTexts,
} from "./common.js";
import { enrolledNames } from "./people.js";

const ROWS = 100; // more at each request
let day = ""; // the latest, until another is chosen
let limit = ROWS;

function why({ outcome, reason, nearest_m, closest }) {
  if (outcome === "named") return "";
  const cause = reason ?? (outcome === "stranger" ? "matched nobody" : outcome);
  return [cause, nearest_m && `nearest ${nearest_m.toFixed(1)} m`, closest && `most like ${closest}`].filter(Boolean).join(" · ");
}

function row(visit) {
  const unnamed = { named: "Someone no longer enrolled", stranger: "A stranger" }[visit.outcome] ?? "Not named";
  const who = visit.person === null ? element("span", "", unnamed) : element("bdi", "name", visit.person);
  const time = element("time", "", clockTime(visit.start));
  return element("li", "", time, who, element("span", "detail", visit.device), element("span", "detail why", why(visit)));
}

function heldRow(visit) {
  const { device, id } = visit;
  const when = dayAndTime(visit.start);
  const name = button("Say who", "quiet", () => {
    $("names").replaceChildren(...enrolledNames().map((each) => new Option(each)));
    setText($("visitor-effect"), "");
    openDialog($("review-dialog"), when, (error) =>
      act("review", { device, id, name: $("visitor").value, never_name: $("visitor-never-name").checked }, error),
    );
  });
  const drop = button("Drop the face", "quiet", () => act("dismiss", { device, id }));
  const text = element("div", "", element("p", "", `${when} at ${device}`), element("p", "detail", why(visit)), name, drop);
  return element("li", "", portrait(() => callApi("visitor", { device, id })), text);
}

function show(history) {
  const label = (each) => `${dayName(new Date(`${each.day}T12:00`))} · ${counted(each.count, "visit")}`;
  showList($("day"), history.days, (each) => each.day, (each) => new Option("", each.day), (node, each) => setText(node, label(each)));
  $("day").value = history.day;
  $("day").hidden = !history.days.length;
  showTexts($("advice"), history.advice);
  showList($("held"), history.held, (visit) => visit.device + visit.id, heldRow);
  showList($("visits"), history.visits, (visit) => JSON.stringify(visit), row);
  $("more-visits").hidden = !(history.days.find((each) => each.day === history.day)?.count > history.visits.length);
}

const load = loader(() => callApi("history", { day, limit }), show);

export function showHistory({ version, gaps, stale }) {
  showTexts($("gaps"), gaps);
  if (!stale) load(`${version} ${day} ${limit}`);
}

$("day").onchange = () => {
  [day, limit] = [$("day").selectedIndex ? $("day").value : "", ROWS];
  refresh();
};
$("more-visits").onclick = () => {
  limit += ROWS;
  refresh();
};
$("visitor").oninput = () => {
  const typed = $("visitor").value.trim();
  const known = enrolledNames().find((name) => name.toLowerCase() === typed.toLowerCase());
  setText($("visitor-effect"), known ? `The visit's views go to ${known}.` : typed && `${typed} is enrolled as someone new.`);
};
