// What every part of the page needs. Times are milliseconds since the incident's start.

const data = JSON.parse(document.getElementById("drawn").textContent);
const byId = id => document.getElementById(id);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Strings among the children become text nodes, so evidence is never read as markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const iso = time => new Date(data.start + Math.round(time)).toISOString();
const moment = time => (data.start ? iso(time).replace("T", " ").replace("Z", " UTC") : "an unknown time");

function duration(time) {
  if (time < 1000) return `${Math.round(time)} ms`;
  if (time < 10e3) return `${(time / 1000).toFixed(1)} s`;
  if (time < 180e3) return `${Math.round(time / 1000)} s`;
  return time < 3 * 3600e3 ? `${Math.round(time / 60e3)} min` : `${Math.round(time / 3600e3)} h`;
}

function amount(resource, value) {
  const [unit, size] = data.units[resource];
  const digits = Math.abs(value) < size ? {maximumSignificantDigits: 3} : {maximumFractionDigits: size === 1000 ? 3 : 2};
  return `${(value / size).toLocaleString("en", digits)} ${unit}`;
}

// A series is [time, value] pairs, and each value holds until the next.
function indexAt(series, time) {
  let [low, high] = [0, series.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (series[middle][0] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
const valueAt = (series, time) => series[indexAt(series, time)]?.[1];

function stretchesOf(series, from, to) {
  const first = Math.max(indexAt(series, from), 0);
  return series
    .slice(first, indexAt(series, to) + 1)
    .map(([time, value], index) => [Math.max(time, from), Math.min(series[first + index + 1]?.[0] ?? to, to), value]);
}
