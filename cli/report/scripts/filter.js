// What the filter's text picks: the things that have exactly that name or, if none has, those with it in a name.

const isWithin = (path, queue) => path === queue || Boolean(path?.startsWith(`${queue}.`));
const namesOf = lane =>
  [lane.name, lane.name.split("/").at(-1), lane.uid, lane.application, lane.node, lane.queue, ...(lane.allocations ?? [])]
    .filter(Boolean);

function isCalled(lane, text) {
  // From 1.5 an allocation's id is its pod's UID and a number.
  const byUid = (text.length >= 4 && lane.uid.length === 36 && lane.uid.startsWith(text)) || text.startsWith(`${lane.uid}-`);
  return byUid || namesOf(lane).includes(text) || isWithin(lane.queue, text);
}

function picked(filter) {
  const text = filter.trim();
  if (!text) return data;
  const number = Number(/^(?:finding|fault|warning)\s+(\d+)$/i.exec(text)?.[1]);
  const has = name => name.toLowerCase().includes(text.toLowerCase());
  const pick = (laneFits, chartFits) => [data.lanes.filter(laneFits), data.charts.filter(chartFits)];
  const inFinding = thing => thing.findings?.includes(number);
  let [lanes, charts] = number
    ? pick(inFinding, inFinding)
    : pick(lane => isCalled(lane, text), chart => (chart.kind === "queue" ? isWithin(chart.name, text) : chart.name === text));
  if (!number && !lanes.length && !charts.length) [lanes, charts] = pick(lane => namesOf(lane).some(has), chart => has(chart.name));
  if (!charts.length) {
    const places = new Set(lanes.flatMap(lane => [`queue ${lane.queue}`, `node ${lane.node}`]));
    charts = data.charts.filter(chart => places.has(`${chart.kind} ${chart.name}`));
  }
  const numbers = new Set(number ? [number] : [...lanes, ...charts].flatMap(thing => thing.findings ?? []));
  return {lanes, charts, findings: data.findings.filter(finding => numbers.has(finding.number))};
}
