// Mouse, touch and keys on the timeline.

const DRAG_PIXELS = 5;
const SCROLL_PAUSE = 300;

function timeUnder(x) {
  const {left, width} = byId("axis").getBoundingClientRect();
  return view.from + clamp((x - left) / width, 0, 1) * (view.to - view.from);
}
const timePerPixel = () => (view.to - view.from) / byId("axis").clientWidth;
const rowUnder = event => rows.find(row => row.node.contains(document.elementFromPoint(event.clientX, event.clientY)));
const isOnTrack = event => Boolean(event.target.closest(".track"));

function watchPointers(surface) {
  const held = new Map(); // each pointer's last x
  let drag = null;
  surface.addEventListener("pointerdown", event => {
    if (!isOnTrack(event) || event.button) return;
    surface.setPointerCapture(event.pointerId);
    held.set(event.pointerId, event.clientX);
    const pans = event.pointerType !== "mouse" || event.shiftKey || Boolean(event.target.closest("#axis"));
    drag = {x: event.clientX, pans, moved: held.size > 1};
  });
  surface.addEventListener("pointermove", event => {
    const [x, before] = [event.clientX, held.get(event.pointerId)];
    if (before === undefined) return isOnTrack(event) ? readAt(Math.round(timeUnder(x)), rowUnder(event)) : readAt(view.at);
    if (!(drag.moved ||= Math.abs(x - drag.x) > DRAG_PIXELS)) return;
    held.set(event.pointerId, x);
    const other = [...held].find(([id]) => id !== event.pointerId)?.[1];
    if (other !== undefined) {
      zoom(Math.max(Math.abs(before - other), DRAG_PIXELS) / Math.max(Math.abs(x - other), DRAG_PIXELS), timeUnder(other));
    } else if (drag.pans) {
      pan((before - x) * timePerPixel());
    } else {
      placed(byId("selection"), timeUnder(Math.min(drag.x, x)), timeUnder(Math.max(drag.x, x))).hidden = false;
    }
  });
  const release = event => {
    byId("selection").hidden = true;
    if (!held.delete(event.pointerId) || event.type === "pointercancel") return;
    const x = event.clientX;
    if (!drag.moved) {
      choose(rowUnder(event));
      change({at: timeUnder(x)});
    } else if (!drag.pans) {
      change({from: timeUnder(Math.min(drag.x, x)), to: timeUnder(Math.max(drag.x, x))});
    }
  };
  surface.addEventListener("pointerup", release);
  surface.addEventListener("pointercancel", release);
  surface.addEventListener("pointerleave", () => readAt(view.at));
}

// The wheel still scrolls the page while a scroll is under way, and when there is nothing to zoom out to.
function watchWheel(surface) {
  let scrolled = -Infinity;
  const onWheel = event => {
    const pixels = event.deltaMode ? 30 : 1;
    const [across, down] = (event.shiftKey ? [event.deltaX || event.deltaY, 0] : [event.deltaX, event.deltaY]).map(d => d * pixels);
    const sideways = Math.abs(across) > Math.abs(down);
    const scrolls = event.timeStamp - scrolled < SCROLL_PAUSE || (down > 0 && view.to - view.from === data.span);
    if (!surface.contains(event.target) || !isOnTrack(event) || (scrolls && !event.ctrlKey && !sideways)) {
      scrolled = event.timeStamp;
      return;
    }
    event.preventDefault();
    if (sideways) pan(across * timePerPixel());
    else zoom(2 ** clamp(down / 200, -1, 1), timeUnder(event.clientX));
  };
  addEventListener("wheel", onWheel, {passive: false});
}

// In a pod's or a finding's row, to its next change.
function moveCursor(direction) {
  const width = view.to - view.from;
  const stops = (chosenRow?.stops ?? []).filter(time => (time - view.at) * direction > 0);
  const at = clamp(stops.at(direction > 0 ? 0 : -1) ?? view.at + direction * Math.ceil(width / 50), 0, data.span);
  change(isInView(at, at) ? {at} : {at, from: at - width / 2, to: at + width / 2});
}

function moveRow(direction) {
  choose(rows[clamp(rows.indexOf(chosenRow) + direction, 0, rows.length - 1)]);
  chosenRow?.node.scrollIntoView({block: "nearest"});
  readAt(view.at);
}

function onKeys(node, actions) {
  node.addEventListener("keydown", event => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

function startGestures() {
  const sideways = direction => event => (event.shiftKey ? pan((direction * (view.to - view.from)) / 4) : moveCursor(direction));
  watchPointers(byId("timeline"));
  watchWheel(byId("timeline"));
  onKeys(byId("plot"), {
    ArrowLeft: sideways(-1),
    ArrowRight: sideways(1),
    ArrowUp: () => moveRow(-1),
    ArrowDown: () => moveRow(1),
    Home: () => change({at: view.from}),
    End: () => change({at: view.to}),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => change({from: 0, to: data.span}),
  });
}
