// What is being looked at. It is kept in the address, so that it can be shared.

const NARROWEST = Math.min(10, data.span);
const wholeView = {
  from: 0, to: data.span, at: data.span, filter: "", resource: Object.keys(data.units)[0] ?? "", finding: 0, step: 0,
};
const view = {...wholeView};
const watchers = [];
let addressTimer;
let section = ""; // the id of what a link has led to, until the view changes

function change(changes) {
  const before = {...view};
  Object.assign(view, changes);
  const width = clamp(Math.round(view.to - view.from), NARROWEST, data.span);
  view.from = clamp(Math.round(view.from), 0, data.span - width);
  view.to = view.from + width;
  view.at = clamp(Math.round(view.at), view.from, view.to);
  for (const watcher of watchers) watcher((...names) => names.some(name => view[name] !== before[name]));
  // Browsers limit how often the address may be replaced.
  section = "";
  clearTimeout(addressTimer);
  addressTimer = setTimeout(saveAddress, 100);
}

function saveAddress() {
  clearTimeout(addressTimer);
  history.replaceState("visited", "", address(view, section));
}

function zoom(factor, around = view.at) {
  const scale = Math.max(factor, NARROWEST / (view.to - view.from));
  change({from: around - (around - view.from) * scale, to: around + (view.to - around) * scale});
}
const pan = time => change({from: view.from + time, to: view.to + time, at: view.at + time});

function address(shown, id) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(shown)) {
    if (value !== wholeView[name]) query.set(name, ["from", "to", "at"].includes(name) ? iso(value) : value);
  }
  if (id) query.set("show", id);
  return `#${query.toString().replaceAll("%3A", ":")}`;
}

function viewIn(query) {
  const asked = {...wholeView, filter: query.get("filter") ?? ""};
  for (const name of ["from", "to", "at"]) {
    const time = Date.parse(query.get(name)) - data.start;
    if (!Number.isNaN(time)) asked[name] = time;
  }
  if (Object.hasOwn(data.units, query.get("resource"))) asked.resource = query.get("resource");
  const stepped = data.findings.find(finding => String(finding.number) === query.get("finding"));
  if (stepped?.steps.length) {
    asked.finding = stepped.number;
    asked.step = clamp(Math.trunc(query.get("step")) || 1, 1, stepped.steps.length);
  }
  return asked;
}

function followAddress() {
  const text = location.hash.slice(1);
  const query = new URLSearchParams(text);
  // A link such as #finding-2 keeps the view, and the browser scrolls to it.
  const isPlainLink = text !== "" && !text.includes("=");
  if (!isPlainLink) change(viewIn(query));
  section = isPlainLink ? text : query.get("show") ?? "";
  // After Back or a reload, the browser scrolls to where the reader was.
  if (text.includes("=") && history.state !== "visited") {
    const id = section || (view.finding ? "stepper" : "timeline");
    byId(id)?.scrollIntoView();
    byId(id === "timeline" ? "plot" : id)?.focus({preventScroll: true});
  }
  saveAddress();
}

function startAddress() {
  addEventListener("hashchange", followAddress);
  // Back must find the view as it was left, however soon after a change the link is taken.
  addEventListener("click", event => {
    const link = event.target.closest("a");
    if (!link) return;
    section = "";
    saveAddress();
  });
  if (location.hash) followAddress();
}
