// The timeline is left out where the evidence has nothing to draw.

startSteppers();
if (byId("timeline")) {
  startTimeline();
  startGestures();
  linkFindingsToLanes();
}
startAddress();

// Paper cannot be unfolded.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach(folded => (folded.open = true)));
