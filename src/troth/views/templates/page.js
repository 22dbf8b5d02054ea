"use strict";
const byId = (id) => document.getElementById(id);
const list = byId("rows");
const step = Number(list.dataset.shown);
const verdicts = list.dataset.verdicts.split(" ");
const routes = list.dataset.routes.split(" ");
const chips = [...document.querySelectorAll("[data-filter]")];
const headings = [...document.querySelectorAll("[data-sort]")];
const texts = new Map([...list.querySelectorAll("template")].map((one) => [one.id, one.content.textContent]));
const rows = [...list.children].map((element, position) => ({
  element,
  position,
  verdict: verdicts.indexOf(element.dataset.verdict),
  route: routes.indexOf(element.dataset.route),
  trust: element.dataset.trust === "" ? null : Number(element.dataset.trust),
  words: null,
}));
let limit = step;

// Searching covers what the user's file said, and not the page's own labels.
function wordsOf(row) {
  row.words ??= [...row.element.querySelectorAll(".id, .words, .reason, .notice, code, blockquote span, dd:not([data-text])")]
    .map((one) => [...one.childNodes].filter((node) => node.className !== "label").map((node) => node.textContent).join(""))
    .join("\n")
    .toLowerCase();
  return row.words;
}

function matching() {
  const chosen = (field) =>
    chips.filter((chip) => chip.dataset.filter === field && chip.getAttribute("aria-pressed") === "true").map((chip) => chip.value);
  const filters = ["verdict", "route"].map((field) => [field, chosen(field)]).filter(([, values]) => values.length);
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  return rows.filter(
    (row) =>
      filters.every(([field, values]) => values.includes(row.element.dataset[field])) &&
      terms.every((term) => wordsOf(row).includes(term)),
  );
}

function show() {
  const found = matching();
  const shown = found.slice(0, limit).map((row) => row.element);
  list.replaceChildren(...shown);
  shown.forEach((element) => (element.hidden = false));
  byId("count").textContent = `${found.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  byId("none").hidden = found.length > 0;
  byId("more").hidden = found.length <= limit;
}

function showFromTop() {
  limit = step;
  show();
}

// Rows without a trust come last in either direction.
function sortBy(heading) {
  const key = heading.dataset.sort;
  const order = heading.dataset.order === "1" ? -1 : 1;
  headings.forEach((one) => delete one.dataset.order);
  heading.dataset.order = order;
  const compare = (a, b, sign) => (a === null) - (b === null) || sign * (a - b);
  rows.sort((a, b) => compare(a[key], b[key], order) || compare(a.trust, b.trust, 1) || a.position - b.position);
  showFromTop();
}

headings.forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
chips.forEach((chip) =>
  chip.addEventListener("click", () => {
    chip.setAttribute("aria-pressed", chip.getAttribute("aria-pressed") !== "true");
    showFromTop();
  }),
);
byId("search").addEventListener("input", showFromTop);
byId("more").addEventListener("click", () => {
  limit += step;
  show();
});
byId("expand").addEventListener("click", ({ target }) => {
  const open = target.textContent === "Open all";
  rows.forEach((row) => (row.element.open = open));
  target.textContent = open ? "Close all" : "Open all";
});
list.addEventListener("click", ({ target }) => {
  for (const place of target.closest(".more")?.querySelectorAll("[data-text]") ?? []) {
    const text = texts.get(`text-${place.dataset.text}`);
    if (place.textContent !== text) place.textContent = text;
  }
});

const firstOrder = document.querySelector(".traces") ? "position" : "route";
sortBy(headings.find((heading) => heading.dataset.sort === firstOrder));
if (rows.length === 1) rows[0].element.open = true;
