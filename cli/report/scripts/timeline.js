// Findings, usage and pods on one time axis.

const TICKS = [1, 2, 5, 10, 20, 50, 100, 200, 500, ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map(s => s * 1e3),
  ...[1, 2, 3, 6, 12, 24, 48, 168, 720, 8760].map(hours => hours * 3600e3)];
const mostShown = {finding: 8, queue: 5, node: 3, pod: 25};
let rows = [];
let chosenRow = null;

function drawAxis() {
  const room = Math.max(2, Math.floor(byId("axis").clientWidth / 110));
  const tick = TICKS.find(size => (view.to - view.from) / size <= room) ?? view.to - view.from;
  const ticks = [];
  let lastDay;
  for (let time = Math.ceil((data.start + view.from) / tick) * tick - data.start; time <= view.to; time += tick) {
    if (share(time) > 1 - 0.7 / room) break;
    const [day, clock] = iso(time).split("T");
    const text = clock.slice(0, tick < 1e3 ? 12 : tick < 60e3 ? 8 : 5);
    ticks.push(placed(html("span", {}, text, day !== lastDay && html("small", {}, day)), time, time));
    lastDay = day;
  }
  byId("axis").replaceChildren(...ticks);
  const bands = data.bands.map(({kind, from, to}) => bar(kind, from, to));
  byId("bands").replaceChildren(...bands.filter(Boolean));
  byId("breaks").replaceChildren(...bands.filter(Boolean).map(band => band.cloneNode()), ...markNames());
}

// Each crash, start and reload is named, if there is room before the next.
function markNames() {
  const marks = data.bands.filter(({from, to}) => from === to && isInView(from, to)).sort((a, b) => a.from - b.from);
  return marks.map(({kind, from}, index) => wordedBar("mark-name", from, marks[index + 1]?.from ?? view.to, kind));
}

// Without a filter, only as many rows of each kind as keep the others in sight.
function group(noun, things, makeRow, all) {
  const shown = things.slice(0, mostShown[noun]).map(makeRow);
  const more = things.length > shown.length && html("button", {type: "button", id: `more-${noun}`}, `Show more ${noun}s`);
  if (more) {
    more.onclick = () => {
      mostShown[noun] += 100;
      drawRows();
      (byId(`more-${noun}`) ?? byId("plot")).focus({preventScroll: true});
    };
  }
  const number = shown.length < all ? `${shown.length.toLocaleString("en")} of ${counted(all, noun)}` : counted(all, noun);
  return shown.length ? [html("h3", {id: `shown-${noun}`}, number), ...shown, more] : [];
}

function drawRows() {
  const {findings, charts, lanes} = picked(view.filter);
  const whole = !view.filter.trim();
  const inView = lanes.filter(({changes}) => isInView(changes[0][0], changes.at(-1)[1] ? data.span : changes.at(-1)[0]));
  const usage = kind => {
    const some = charts.filter(chart => chart.kind === kind);
    return group(kind, some, usageRow, whole ? data.all[kind] : some.length);
  };
  const parts = [
    ...group("finding", findings, findingRow, whole ? data.all.finding : findings.length),
    whole && data.waiting.used.length > 0 && waitingRow(),
    ...usage("queue"),
    ...usage("node"),
    ...group("pod", inView, laneRow, whole ? data.all.pod : lanes.length),
  ].filter(Boolean);
  rows = parts.filter(part => part.draw);
  for (const row of rows) {
    const track = html("div", {class: "track"}, row.draw());
    row.node = html("div", {class: row.tall ? "row tall" : "row"}, html("div", {class: "label"}, row.label), track);
  }
  byId("rows").replaceChildren(...parts.map(part => part.node ?? part));
  byId("filtered").textContent = whole ? "" : `Filtered by: ${view.filter}`;
  byId("nothing").hidden = whole || findings.length + charts.length + lanes.length > 0;
  byId("elsewhen").hidden = !lanes.length || inView.length > 0;
  choose(rows.find(row => row.name === chosenRow?.name));
}

function choose(row) {
  chosenRow?.node.classList.remove("chosen");
  chosenRow = row ?? null;
  chosenRow?.node.classList.add("chosen");
}

function readAt(time, row = chosenRow) {
  const reach = (view.to - view.from) / 300;
  const here = data.bands.filter(({from, to}) => (from === to ? Math.abs(time - from) <= reach : from <= time && time <= to));
  placed(byId("cursor"), time, time);
  byId("now").textContent = [moment(time), ...new Set(here.map(band => band.text))].join("; ");
  byId("detail").textContent = row ? `${row.name}: ${row.read(time)}` : "";
  for (const {reading, read} of rows) if (reading) reading.textContent = read(time);
}

function startTimeline() {
  const [filter, resource] = [byId("filter"), byId("resource")];
  resource.append(...Object.keys(data.units).map(name => html("option", {value: name}, name === "vcore" ? "CPU" : name)));
  resource.parentElement.hidden = !resource.length;
  filter.oninput = () => change({filter: filter.value});
  resource.onchange = () => change({resource: resource.value});
  byId("zoom-in").onclick = () => zoom(0.5);
  byId("zoom-out").onclick = () => zoom(2);
  byId("zoom-all").onclick = () => change({from: 0, to: data.span});
  const draw = (changed = () => true) => {
    if (filter.value !== view.filter) filter.value = view.filter;
    resource.value = view.resource;
    if (changed("from", "to")) drawAxis();
    if (changed("from", "to", "filter", "resource")) drawRows();
    readAt(view.at);
  };
  watchers.push(draw);
  addEventListener("resize", drawAxis);
  draw();
}

function linkFindingsToLanes() {
  for (const {number, from, to, ongoing} of data.findings) {
    const end = ongoing ? data.span : to;
    const margin = Math.max(1000, (end - from) / 4);
    const [first, last] = [Math.max(0, from - margin), Math.min(data.span, end + margin)];
    const link = byId(`lanes-${number}`);
    const point = () => {
      link.href = address({...view, from: first, to: last, at: end, filter: `finding ${number}`}, "timeline");
    };
    point();
    watchers.push(point);
  }
}
