// The searchable tables. Rows stay in arrays, and only the page in view becomes elements.
"use strict";

const PAGE = 25;

const format = (options) => new Intl.NumberFormat("en-US", options).format;
const brief = {
  maximumFractionDigits: 2,
  maximumSignificantDigits: 3,
  roundingPriority: "morePrecision",
};
const inFull = format({});
const nearest = format(brief);
// Rounded outward, a range still holds the truth.
const down = format({ ...brief, roundingMode: "floor" });
const up = format({ ...brief, roundingMode: "ceil" });

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function add(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

// The table of one measure, whose elements have ids that end in `suffix`.
function setUp(data, suffix) {
  const { keys, values } = data;
  const count = values.length;
  const element = (id) => document.getElementById(id + suffix);
  const asPrinted = format({ maximumSignificantDigits: data.digits });

  function flags(rows = []) {
    const marked = new Uint8Array(count);
    for (const row of rows) marked[row] = 1;
    return marked;
  }

  // A published figure is its own range. JSON has no infinity, so an open end is null.
  function ends(given = [], open) {
    const all = Float64Array.from(values);
    given.forEach((end, at) => (all[data.hidden[at]] = end ?? open));
    return all;
  }

  const hidden = flags(data.hidden);
  const subtotal = flags(data.subtotals);
  const loose = flags(data.loose);
  const lower = ends(data.lower, -Infinity);
  const upper = ends(data.upper, Infinity);
  const likely = data.likely?.map((given) => ends(given));
  const width = upper.map((end, row) => end - lower[row]);
  const isOpen = (row) => width[row] === Infinity;
  const isPinned = (row) => !isOpen(row) && width[row] <= 1e-9 + 1e-12 * Math.abs(upper[row]);
  const FILTERS = {
    all: () => true,
    filled: (row) => hidden[row],
    pinned: (row) => hidden[row] && isPinned(row),
    unbounded: isOpen,
  };
  const SORTS = { value: values, lower, upper, width, ...keys.map((key) => key.nodes) };

  const texts = keys.map((key) => key.labels.map((label, at) => folded(`${label} ${key.captions[at]}`)));

  // Each word must be found in some label of the row. Labels are far fewer than rows.
  function matcher(word) {
    const found = texts.map((labels) => labels.map((text) => text.includes(word)));
    return (row) => keys.some((key, at) => found[at][key.nodes[row]]);
  }

  let order = Uint32Array.from({ length: count }, (_, row) => row);
  let matches = order;
  let first = 0;

  function select() {
    const words = folded(element("search").value).split(/\s+/).filter(Boolean);
    const tests = [FILTERS[element("filter").value], ...words.map(matcher)];
    matches = order.filter((row) => tests.every((test) => test(row)));
    turnTo(0);
  }

  function sortBy(button) {
    const heading = button.parentElement;
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.children) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const column = SORTS[button.dataset.sort];
    order = order.toSorted((a, b) => sign * (column[a] - column[b]) || a - b);
    select();
  }

  function addRange(line, row) {
    const pinned = isPinned(row);
    add(line, "td", "number", hidden[row] ? (pinned ? nearest : down)(lower[row]) : "");
    add(line, "td", "number", hidden[row] ? (pinned ? nearest : up)(upper[row]) : "");
    const cell = add(line, "td", "verdict");
    if (!hidden[row]) return;
    if (pinned || isOpen(row)) {
      cell.append(pinned ? "one value" : "unbounded");
    } else {
      const bar = add(cell, "span", "range");
      const place = (value) => (100 * (value - lower[row])) / width[row];
      if (likely) {
        const { style } = add(bar, "i");
        style.left = `${place(likely[0][row])}%`;
        style.right = `${100 - place(likely[1][row])}%`;
      }
      add(bar, "span").style.left = `${place(values[row])}%`;
    }
    if (loose[row]) cell.append(" *");
  }

  function turnTo(start) {
    first = start;
    const body = element("rows").tBodies[0];
    const page = matches.subarray(first, first + PAGE);
    body.replaceChildren();
    for (const row of page) {
      const line = add(body, "tr", subtotal[row] ? "subtotal" : "");
      for (const { labels, captions, nodes } of keys) {
        const cell = add(line, "td", "", labels[nodes[row]]);
        if (captions[nodes[row]]) add(cell, "small", "", captions[nodes[row]]).title = captions[nodes[row]];
      }
      const cell = add(line, "td", "number");
      if (hidden[row]) add(cell, "span", "filled", nearest(values[row]));
      else cell.append(asPrinted(values[row]));
      if (data.lower) addRange(line, row);
      if (likely) add(line, "td", "number", hidden[row] ? likely.map((end) => nearest(end[row])).join(" to ") : "");
    }
    element("status").textContent = page.length
      ? `${inFull(first + 1)} to ${inFull(first + page.length)} of ${inFull(matches.length)}`
      : "No row matches";
    element("previous").disabled = first === 0;
    element("next").disabled = first + PAGE >= matches.length;
  }

  element("search").addEventListener("input", select);
  element("filter").addEventListener("change", select);
  element("previous").addEventListener("click", () => turnTo(first - PAGE));
  element("next").addEventListener("click", () => turnTo(first + PAGE));
  for (const button of element("rows").querySelectorAll("[data-sort]")) {
    button.addEventListener("click", () => sortBy(button));
  }
  select();
}

JSON.parse(document.getElementById("data").textContent).forEach((data, at) => setUp(data, at ? `-${at}` : ""));

const choices = document.querySelectorAll(".measures button");
for (const choice of choices) {
  choice.addEventListener("click", () => {
    for (const other of choices) other.setAttribute("aria-pressed", other === choice);
    for (const panel of document.querySelectorAll("[data-measure]")) {
      panel.hidden = panel.dataset.measure !== choice.value;
    }
  });
}
