// The events around a finding's chain, one at a time, with the machines that they move.

const [STATE_WIDTH, STATE_HEIGHT, STATE_PITCH, ARC_ROOM] = [92, 18, 28, 34];

// States stand in a column. An edge that goes on bends to the right, and one that goes back to the left.
function edgePath(from, to) {
  const middle = index => index * STATE_PITCH + STATE_HEIGHT / 2 + 1;
  if (to === from + 1) return `M${ARC_ROOM + STATE_WIDTH / 2} ${middle(from) + STATE_HEIGHT / 2}v${STATE_PITCH - STATE_HEIGHT}`;
  const [x, side] = to > from ? [ARC_ROOM + STATE_WIDTH, 1] : [ARC_ROOM, -1];
  const bend = x + side * Math.min(12 + 4 * Math.abs(to - from), 1.25 * ARC_ROOM);
  return `M${x} ${middle(from) + 3}C${bend} ${middle(from) + 3} ${bend} ${middle(to) - 3} ${x} ${middle(to) - 3}`;
}

function machineFigure({states, edges}, {machine, title, subject, state, taken}) {
  const known = [...new Set([...states, state, ...taken.flatMap(([from, to]) => [from, to])])].filter(Boolean);
  const edge = (from, to, kind) =>
    from && svg("path", {class: kind, d: edgePath(known.indexOf(from), known.indexOf(to)), "marker-end": `url(#tip-${kind})`});
  const box = (name, index) =>
    svg("g", {class: name === state ? "state lit" : "state", transform: `translate(${ARC_ROOM} ${index * STATE_PITCH + 1})`},
      svg("rect", {width: STATE_WIDTH, height: STATE_HEIGHT, rx: 5}),
      svg("text", {x: STATE_WIDTH / 2, y: 13}, name));
  const size = {width: STATE_WIDTH + 2 * ARC_ROOM, height: known.length * STATE_PITCH};
  const label = `${title}: ${state ?? "unknown"}`;
  return html("figure", {"data-machine": machine},
    html("figcaption", {}, html("b", {}, label), html("span", {title: subject ?? ""}, subject ?? "none in this step")),
    svg("svg", {viewBox: `0 0 ${size.width} ${size.height}`, role: "img", "aria-label": label},
      edges.map(([from, to]) => edge(from, to, "edge")),
      taken.map(([from, to, legal]) => edge(from, to, legal ? "taken" : "refused")),
      known.map(box)));
}

function drawStep(finding) {
  const step = finding.steps[view.step - 1];
  const listed = finding.steps.map((each, index) => {
    const item = html("li", {class: each.first ? "first" : each.told.length ? "told" : ""}, each.text);
    item.onclick = () => stepTo(finding, index + 1);
    return item;
  });
  const current = listed[view.step - 1];
  current.setAttribute("aria-current", "step");
  byId("step-list").replaceChildren(...listed);
  byId("step-list").scrollTop = current.offsetTop - byId("step-list").clientHeight / 2;
  byId("step-count").textContent = `Step ${view.step} of ${finding.steps.length}`;
  byId("step-when").textContent = `Event ${step.seq.toLocaleString("en")}, ${step.time === null ? "undated" : moment(step.time)}`;
  byId("step-text").textContent = step.text;
  byId("step-told").replaceChildren(
    ...[step.first && html("strong", {}, "first wrong step"), step.told.join("; ")].filter(Boolean));
  byId("step-source").textContent = step.source;
  byId("step-line").textContent = step.line;
  byId("step-changes").textContent = step.changes.join("\n") || "No change of state.";
  byId("step-machines").replaceChildren(
    ...step.machines.map(shown => machineFigure(data.machines[step.table][shown.machine], shown)));
}

function stepTo(finding, number) {
  const step = clamp(number, 1, finding.steps.length);
  change({finding: finding.number, step, at: finding.steps[step - 1].time ?? view.at});
}

function startSteppers() {
  const stepper = byId("stepper");
  const stepped = () => data.findings.find(finding => finding.number === view.finding);
  const move = by => () => stepTo(stepped(), view.step + by);
  const close = () => {
    byId(`step-${view.finding}`).focus();
    change({finding: 0, step: 0});
  };
  for (const finding of data.findings.filter(({steps}) => steps.length)) {
    const button = byId(`step-${finding.number}`);
    button.hidden = false;
    button.onclick = () => {
      stepTo(finding, 1);
      stepper.focus({preventScroll: true});
      stepper.scrollIntoView({block: "nearest"});
    };
  }
  [byId("step-back").onclick, byId("step-on").onclick, byId("step-close").onclick] = [move(-1), move(1), close];
  onKeys(stepper, {
    ArrowLeft: move(-1), ArrowUp: move(-1), ArrowRight: move(1), ArrowDown: move(1),
    Home: move(-Infinity), End: move(Infinity), Escape: close,
  });
  watchers.push(changed => {
    stepper.hidden = !view.finding;
    if (view.finding && changed("finding")) byId(`step-${view.finding}`).parentElement.after(stepper);
    if (view.finding && changed("finding", "step")) drawStep(stepped());
  });
}
