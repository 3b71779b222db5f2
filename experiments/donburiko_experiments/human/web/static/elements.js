// Making elements. Words always go in as text nodes, never as markup.

const given = JSON.parse(document.getElementById("given").textContent);
const screenElement = document.getElementById("screen");

/** `what` is a tag with classes, as in "div.row.taken". Children that are null, false or "" are left out. */
function el(what, attributes, ...children) {
  const [tag, ...classes] = what.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

/** Replace an element's children. The focus stays with the control that has the same id. */
function fill(element, ...children) {
  const focused = element.contains(document.activeElement) && document.activeElement.id;
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  return element;
}

function figure(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("class", `figure ${name}`);
  svg.setAttribute("aria-hidden", "true");
  use.setAttribute("href", `#art-${name}`);
  svg.append(use);
  return svg;
}

const when = (condition, className) => (condition ? `.${className}` : "");
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
/** Rules leave out `hide_cost`, `show_reward` and `target` where those have their usual values. */
const inFull = (rules) => ({ ...given.usual, ...rules });
/** `hide_cost` is one number, or a list of one for each seat. */
const hideCost = (rules, seat) => inFull(rules).hide_cost[seat] ?? inFull(rules).hide_cost;
const capital = (words) => words[0].toUpperCase() + words.slice(1);
// True minus signs, and sums that stay on one line.
const typeset = (words) => words.replace(/(^|[ (])-(?=[\d ])/g, "$1\u2212").replace(/ ([+=\u2212]) /g, "\u00a0$1\u00a0");
const who = (player, you) => (player === you ? "you" : `player ${player}`);
const speak = (words) => (document.getElementById("spoken").textContent = words);
const key = (name) => el("kbd", null, name);
const waiting = (...words) => el("span.waiting", null, words, el("span.dots", { "aria-hidden": "true" }, "\u2026"));
const focusIsLost = () => document.activeElement === document.body || document.activeElement.matches(":disabled, [hidden]");

function percent(prob) {
  if (prob > 0 && prob < 0.005) return "<1%";
  return prob < 1 && prob >= 0.995 ? ">99%" : `${Math.round(100 * prob)}%`;
}

/** "down -2 a" as "−2 face down on row a". */
function moveInWords(action) {
  const [verb, first, row] = action.split(" ");
  if (verb === "take") return `Take row ${first}`;
  if (verb === "fives") return `Count ${["no wild acorn", "one wild acorn", "both wild acorns"][first]} as 5`;
  return typeset(`${first === "L" ? "Loach" : first} face ${verb} on row ${row}`);
}

// The screen that is showing: its `rules`, what a key does there, and what to stop on leaving.
let current = {};

function enter(next, ...children) {
  current.leave?.();
  current = next;
  fill(screenElement, ...children);
  if (focusIsLost()) screenElement.focus({ preventScroll: true });
  window.scrollTo(0, 0);
}

// The second half of a double click must not work a control that the first half brought under the pointer.
let firstClicked = null;
document.addEventListener(
  "click",
  (event) => {
    const control = event.target.closest("button, a");
    const clicked = control?.id || control; // a control that is drawn again keeps its id
    if (event.detail <= 1) firstClicked = clicked;
    else if (control && clicked !== firstClicked) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  true,
);

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.repeat && ["Enter", " "].includes(event.key)) return event.preventDefault(); // the focus moves on, to another control
  if (target.matches("select, input:not([type=range])")) return;
  if (target.matches("button, a, summary") && ["Enter", " "].includes(event.key)) return;
  if (event.key === "?") openGuide();
  else if (current.press?.(event.key.length === 1 ? event.key.toLowerCase() : event.key)) event.preventDefault();
});
