// The keyboard. A key presses the control that has it as `data-key`, so it can do nothing that a click can't.

export const SHORTCUTS = [
  ["/", "Search"],
  ["j k", "Next and previous object, resource or run"],
  ["Enter", "Open it"],
  ["o g", "Overview; graph"],
  ["1 … 6", "An object's tabs"],
  ["a", "Approve the plan, after a question"],
  ["e", "Unfold or fold the whole plan"],
  ["t", "Light or dark"],
  ["Esc", "Back"],
  ["?", "These keys"],
];

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.target instanceof HTMLSelectElement) return;
  const isHandled = event.target instanceof HTMLInputElement ? whileTyping(event.key, event.target) : press(event.key);
  if (isHandled) event.preventDefault();
}

/** @param {string} key @param {HTMLInputElement} input */
function whileTyping(key, input) {
  if (key === "Escape" && !input.value) input.blur();
  if (key === "Enter") items()[0]?.dispatchEvent(new MouseEvent("click", { bubbles: true }));
  return key === "ArrowDown" && move(1);
}

/** @param {string} key */
function press(key) {
  const isInList = document.activeElement?.hasAttribute("data-item");
  if (key === "j" || (key === "ArrowDown" && isInList)) return move(1);
  if (key === "k" || (key === "ArrowUp" && isInList)) return move(-1);
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (control instanceof HTMLInputElement) control.focus();
  else if (control instanceof HTMLElement) control.click();
  return control !== null;
}

function items() {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll("[data-item]")]);
}

/** @param {number} step */
function move(step) {
  const all = items();
  const place = all.findIndex((item) => item === document.activeElement);
  const next = all[Math.max(place + step, 0)];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest", inline: "nearest" });
  return next !== undefined;
}
