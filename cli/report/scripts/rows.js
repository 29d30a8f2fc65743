// The rows of the timeline. Each has a label, draws its track, and can be read at a moment.

const FAR_LIMIT = 10;
const HEADROOM = 4 / 3; // the top quarter of a chart is for words

const share = time => (time - view.from) / (view.to - view.from);

function placed(node, from, to) {
  node.style.left = `${100 * share(Math.max(from, view.from))}%`;
  node.style.width = `${100 * (share(Math.min(to, view.to)) - share(Math.max(from, view.from)))}%`;
  return node;
}
const isInView = (from, to) => to >= view.from && from <= view.to;
const bar = (kind, from, to) => isInView(from, to) && placed(html("span", {class: `bar ${kind}`}), from, to);

function wordedBar(kind, from, to, words) {
  const node = bar(`worded ${kind}`, from, to);
  if (node) node.append(html("span", {}, words));
  return node;
}

const findingLinks = numbers =>
  numbers.map(number => html("a", {href: `#finding-${number}`, "aria-label": `finding ${number}`, class: "tag"}, `${number}`));

function findingRow(finding) {
  const {number, severity, from, to, ongoing, episodes} = finding;
  const end = ongoing ? "with no end in the evidence" : `until ${moment(to)}`;
  const times = episodes.length > 1 ? `${episodes.length} times, ` : "";
  const episodeBar = ([since, until], index) => {
    if (ongoing && index === episodes.length - 1) return bar(`${severity} lasting`, since, data.span);
    return bar(`${severity} passed`, since, until);
  };
  return {
    name: `${severity} ${number}`,
    label: [html("a", {href: `#finding-${number}`}, `${severity} ${number}`), ` ${finding.rule}`],
    draw: () => episodes.map(episodeBar),
    read: () => `${times}from ${moment(from)} ${end}`,
    stops: episodes.flat(),
  };
}

function laneRow(lane) {
  const {name, changes} = lane;
  const read = time => {
    const index = indexAt(changes, time);
    const [since, state, reasons] = changes[index] ?? [];
    if (index < 0) return "not seen yet";
    if (!state) return `${lane.ending ?? "no longer seen"} at ${moment(since)}`;
    const until = changes[index + 1]?.[0];
    const length = until === undefined ? "to the end of the evidence" : `for ${duration(until - since)}`;
    if (reasons) return `pending from ${moment(since)}, ${length} (${reasons})`;
    return `${data.states[state]} from ${moment(since)}, ${length}`;
  };
  return {
    name: `${name} (${[lane.application, lane.queue, lane.node].filter(Boolean).join(", ") || lane.uid})`,
    label: [...findingLinks(lane.findings ?? []), html("span", {title: name}, name)],
    draw: () => [
      ...stretchesOf(changes, view.from, view.to).map(([from, to, state]) => state && bar(state, from, to)),
      ...(lane.critical ?? []).map(([from, to]) => bar("critical", from, to)),
      ["failed", "preempted"].includes(lane.ending) && bar("cut", changes.at(-1)[0], changes.at(-1)[0]),
    ],
    read,
    stops: changes.map(([time]) => time),
  };
}

function curve(kind, series, top) {
  const [x, y] = [time => (1000 * share(time)).toFixed(2), value => (100 - (100 * value) / top).toFixed(2)];
  const stretches = stretchesOf(series, view.from, view.to).filter(([, , value]) => typeof value === "number");
  if (kind === "limit") {
    return svg("path", {class: kind, d: stretches.map(([from, to, value]) => `M${x(from)} ${y(value)}H${x(to)}`).join("")});
  }
  const steps = stretches.map(([from, to, value]) => `H${x(from)}V${y(value)}H${x(to)}`);
  return svg("path", {class: kind, d: `M0 100${steps.join("")}V100Z`});
}

function joined(stretches) {
  const whole = [];
  for (const [from, to, value] of stretches) {
    if (whole.at(-1)?.[2] === value) whole.at(-1)[1] = to;
    else whole.push([from, to, value]);
  }
  return whole;
}

const highest = series =>
  stretchesOf(series, view.from, view.to).reduce((most, [, , value]) => (value > most ? value : most), 0);
const limitInWords = limit => (limit === "none" ? "no limit of its own" : "limit unknown");
const isPartial = time => data.bands.some(band => band.kind === "partial" && band.from <= time && time <= band.to);

// `measures` gives the series for the chosen resource, and `spell` puts one of their values into words.
function chartRow(name, findings, measures, spell, unsized = []) {
  const [peak, reading] = [html("span", {class: "peak"}), html("output", {"aria-live": "off"})];
  const read = time => {
    const {used, leaked = [], lasting = [], limit, grain} = measures();
    const [ceiling, lost, kept] = [limit && valueAt(limit, time), valueAt(leaked, time), valueAt(lasting, time)];
    return [
      grain ? "up to " : "",
      spell(valueAt(used, time) ?? 0),
      typeof ceiling === "number" ? ` of ${spell(ceiling)}` : limit ? `, ${limitInWords(ceiling)}` : "",
      kept ? `, ${spell(kept)} leaked for good` : "",
      lost > (kept ?? 0) ? `, ${spell(lost - (kept ?? 0))} leaked for a while` : "",
      valueAt(unsized, time) ? `, besides ${counted(valueAt(unsized, time), "pod")} of unknown size` : "",
      grain ? ` (in steps of ${duration(grain)})` : "",
      isPartial(time) ? " (inexact: some pods are unknown)" : "",
    ].join("");
  };
  const draw = () => {
    const {used, leaked = [], lasting = [], limit = []} = measures();
    const [busiest, ceiling] = [highest(used), highest(limit)];
    // A limit far above the usage would flatten it, and is only named.
    const most = ceiling > FAR_LIMIT * busiest && busiest ? busiest : Math.max(busiest, ceiling);
    const isDrawn = value => typeof value === "number" && value <= most;
    const drawn = {used, leaked, lasting, limit: limit.map(([time, value]) => [time, isDrawn(value) ? value : null])};
    const curves = Object.entries(drawn).map(([kind, series]) => curve(kind, series, HEADROOM * most || 1));
    const undrawn = joined(stretchesOf(limit, view.from, view.to).map(([from, to, value]) =>
      [from, to, isDrawn(value) ? "" : typeof value === "number" ? "limit far above" : limitInWords(value)]));
    peak.textContent = `peak ${spell(busiest)}`;
    return [
      svg("svg", {viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": true}, curves),
      ...joined(stretchesOf(unsized, view.from, view.to).map(([from, to, pods]) => [from, to, pods > 0]))
        .map(([from, to, any]) => any && wordedBar("unsized", from, to, "pods of unknown size")),
      most > 0 && html("span", {class: "scale"}, spell(most)),
      ...undrawn.map(([from, to, words]) => words && wordedBar(words === limitInWords() ? "unknown-limit" : "no-limit", from, to, words)),
    ];
  };
  return {name, label: [...findingLinks(findings), html("b", {}, name), " ", peak, reading], draw, read, reading, tall: true};
}

const usageRow = chart =>
  chartRow(`${chart.kind} ${chart.name}`, chart.findings, () => chart.resources[view.resource],
    value => amount(view.resource, value), chart.unsized);
const waitingRow = () => chartRow("waiting pods", [], () => data.waiting, value => counted(value, "pod"));
