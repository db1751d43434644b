// A double click is one action. Its second click would land on whatever the first has put in that place:
// Stop where Send was, the next approval, or the backdrop of a dialog that has just opened.

/** In these elements every click counts. */
const REPEATING = "input, label, [data-repeats]";

export function ignoreSecondClicks() {
  const ignore = (event: MouseEvent) => {
    if (event.detail < 2 || (event.target instanceof Element && event.target.closest(REPEATING))) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("click", ignore, { capture: true });
}
