"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("drawn").textContent);
const STATES = {
  shim: "in the shim", pending: "waiting for room", replacing: "replacing a placeholder",
  placeholder: "placeholder", running: "running", failed: "failed", leaked: "leaked: held with no pod",
};
const ROW = 18, AXIS = 24, MAX_HEIGHT = 510;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const duration = (ms) => (ms < 1000 ? `${ms} ms` : ms < 180e3 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60e3)} min`);

function clock(offset, range) {
  const text = new Date(data.start + offset).toISOString();
  return range > 864e5 ? text.slice(5, 16).replace("T", " ") : text.slice(11, range < 8000 ? 23 : 19);
}

function add(parent, tag, text, attributes = {}) {
  const inSvg = tag === "svg" || parent instanceof SVGElement;
  const child = inSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  child.textContent = text;
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  return parent.appendChild(child);
}

// The timeline draws only the rows in view, so its cost does not grow with the incident.

const box = byId("lanes"), canvas = byId("canvas");
const view = { from: 0, to: data.span, rows: [], chosen: -1 };

function layOut() {
  const wanted = byId("filter").value.toLowerCase(), groups = new Map();
  for (const [application, name, named, changes] of data.lanes) {
    if (!`${application} ${name}`.toLowerCase().includes(wanted)) continue;
    if (!groups.has(application)) groups.set(application, []);
    groups.get(application).push({ name, named, changes });
  }
  const inFinding = ([, lanes]) => lanes.some((lane) => lane.named);
  const sorted = [...groups].sort((a, b) => inFinding(b) - inFinding(a));
  view.rows = sorted.flatMap(([application, lanes]) => [{ name: application || "no application" }, ...lanes]);
  view.chosen = -1;
  byId("shown").textContent = `${view.rows.length - groups.size} pods in ${groups.size} applications`;
  byId("spacer").style.height = `${AXIS + Math.max(view.rows.length, 2) * ROW}px`;
  draw();
}

const bars = (lane) =>
  lane.changes.map(([from, state], i) => ({ from, to: lane.changes[i + 1]?.[0] ?? data.span, state })).filter((bar) => bar.state);

function draw() {
  const width = box.clientWidth, height = Math.min(MAX_HEIGHT, byId("spacer").offsetHeight), left = Math.min(270, width / 3);
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = canvas.getContext("2d"), range = view.to - view.from;
  const x = (time) => left + ((time - view.from) / range) * (width - left - 8);
  const fill = (name, ...area) => { pen.fillStyle = colour(name); pen.fillRect(...area); };
  const write = (name, text, ...at) => { pen.fillStyle = colour(name); pen.fillText(text, ...at); };
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  const first = Math.floor(box.scrollTop / ROW);
  view.rows.slice(first, first + height / ROW + 1).forEach((row, i) => {
    const y = AXIS + (first + i) * ROW - box.scrollTop;
    if (first + i === view.chosen) fill("line", 0, y, width, ROW);
    else if (!row.changes) fill("panel", 0, y, width, ROW);
    for (const bar of row.changes ? bars(row) : []) {
      const start = Math.max(left, x(bar.from));
      if (bar.to >= view.from) fill(bar.state, start, y + 3, Math.max(1.5, x(bar.to) - start), ROW - 6);
    }
    pen.font = `${row.changes ? "" : "600 "}12px system-ui`;
    const room = Math.floor(left / 6.8), name = row.name.length > room ? `…${row.name.slice(1 - room)}` : row.name;
    write(row.named ? "fault" : "ink", name, row.changes ? 16 : 6, y + ROW / 2, left - 20);
  });
  fill("page", 0, 0, width, AXIS);
  pen.font = "11px system-ui";
  for (let at = left; at < width - 70; at += 130) {
    fill("line", at, 0, 1, AXIS);
    write("quiet", clock(view.from + ((at - left) / (width - left - 8)) * range, range), at + 3, 7);
  }
  for (const time of data.restarts.filter((time) => time >= view.from)) {
    for (let y = AXIS; y < height; y += 8) fill("ink", x(time), y, 1.5, 4);
    write("ink", "restart", x(time) + 3, 19);
  }
  for (const [time, number] of data.marks.filter(([time]) => time >= view.from)) {
    fill("fault", x(time), 13, 1.5, height);
    write("fault", number, x(time) + 4, 19);
  }
}

function choose(index) {
  if (!view.rows.length) return;
  view.chosen = Math.max(0, Math.min(index, view.rows.length - 1));
  const row = view.rows[view.chosen], top = view.chosen * ROW;
  box.scrollTop = Math.max(top + ROW + AXIS - box.clientHeight, Math.min(box.scrollTop, top));
  const story = row.changes && bars(row).map((bar) => `${STATES[bar.state]} from ${clock(bar.from, 0)} for ${duration(bar.to - bar.from)}`);
  byId("detail").textContent = story ? `${row.name}: ${story.join("; ")}` : `application ${row.name}`;
  draw();
}

function look(centre, range) {
  range = Math.min(data.span, Math.max(range, 20));
  view.from = Math.max(0, Math.min(centre - range / 2, data.span - range));
  view.to = view.from + range;
  draw();
}

const pan = (share) => look((view.from + view.to) / 2 + share * (view.to - view.from), view.to - view.from);
function zoom(factor) {
  const begins = view.rows[view.chosen]?.changes?.[0][0];
  const onChosen = factor < 1 && begins >= view.from && begins <= view.to;
  look(onChosen ? begins : (view.from + view.to) / 2, (view.to - view.from) * factor);
}

const KEYS = {
  ArrowDown: () => choose(view.chosen + 1), ArrowUp: () => choose(view.chosen - 1),
  PageDown: () => choose(view.chosen + 25), PageUp: () => choose(view.chosen - 25),
  Home: () => choose(0), End: () => choose(Infinity),
  ArrowLeft: () => pan(-0.2), ArrowRight: () => pan(0.2),
  "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2),
};
box.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
box.addEventListener("scroll", draw);
box.addEventListener("wheel", (event) => event.deltaX && pan(event.deltaX / box.clientWidth), { passive: true });
canvas.addEventListener("click", (event) => choose(Math.floor((event.offsetY - AXIS + box.scrollTop) / ROW)));
byId("filter").addEventListener("input", layOut);
byId("zoom-in").addEventListener("click", () => zoom(0.5));
byId("zoom-out").addEventListener("click", () => zoom(2));
byId("zoom-all").addEventListener("click", () => look(0, data.span));
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
for (const [state, words] of Object.entries(STATES)) {
  const item = add(byId("legend"), "li", "");
  add(item, "i", "").style.background = `var(--${state})`;
  item.append(words);
}

// Usage

function amount(resource, value) {
  if (resource === "vcore") return `${+(value / 1000).toFixed(2)} CPU`;
  return /memory|storage|hugepages/.test(resource) ? `${+(value / 2 ** 30).toFixed(2)} Gi` : `${value}`;
}

function chart({ kind, name, samples }, resource) {
  const points = samples.map(([time, used, leaked, limit], i) => ({
    from: time, to: samples[i + 1]?.[0] ?? data.span,
    used: used ? used[resource] ?? 0 : null, leaked: leaked[resource] ?? 0, limit: limit?.[resource],
  }));
  const peak = (field) => Math.max(0, ...points.map((point) => point[field] ?? 0));
  const top = Math.max(peak("used"), peak("limit"), 1), bottom = Math.min(0, ...points.map((point) => point.used ?? 0));
  const x = (time) => (time / data.span) * 320, y = (value) => 6 + ((top - value) / (top - bottom)) * 90;
  const band = (low, high) =>
    points.filter((p) => p.used !== null).map((p) => `M${x(p.from)} ${y(low(p))}V${y(high(p))}H${Math.max(x(p.to), x(p.from) + 0.5)}V${y(low(p))}Z`).join("");
  const limit = peak("limit") ? ` of ${amount(resource, peak("limit"))}` : "";
  const leaked = peak("leaked") ? `, ${amount(resource, peak("leaked"))} leaked` : "";
  const words = `peak ${amount(resource, peak("used"))}${limit}${leaked}`;
  const figure = add(byId("charts"), "figure", ""), caption = add(figure, "figcaption", "");
  add(caption, "b", `${kind} ${name}`);
  add(caption, "span", ` ${words}`, { class: "quiet" });
  const svg = add(figure, "svg", "", { viewBox: "0 0 320 112", role: "img", "aria-label": `${kind} ${name}: ${words}` });
  add(svg, "path", "", { d: band((p) => p.leaked, (p) => p.used), fill: "var(--running)" });
  add(svg, "path", "", { d: band(() => 0, (p) => p.leaked), fill: "var(--leaked)" });
  add(svg, "path", "", { d: `M0 ${y(0)}H320`, stroke: "var(--line)" });
  const limits = points.filter((p) => p.limit !== undefined);
  const line = limits.map((p, i) => (limits[i - 1]?.to === p.from ? `V${y(p.limit)}` : `M${x(p.from)} ${y(p.limit)}`) + `H${x(p.to)}`);
  add(svg, "path", "", { d: line.join(""), fill: "none", stroke: "var(--ink)", "stroke-dasharray": "4 3" });
  add(svg, "text", clock(0, data.span), { x: 0, y: 109 });
  add(svg, "text", clock(data.span, data.span), { x: 320, y: 109, "text-anchor": "end" });
}

function drawCharts() {
  byId("charts").replaceChildren();
  for (const series of data.series) chart(series, byId("resource").value);
}

const resources = new Set(["vcore", ...data.series.flatMap(({ samples }) => samples.flatMap(([, used]) => Object.keys(used ?? {})))]);
for (const resource of resources) add(byId("resource"), "option", resource === "vcore" ? "CPU" : resource, { value: resource });
byId("resource").addEventListener("change", drawCharts);
layOut();
drawCharts();
