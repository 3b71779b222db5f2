// What typed keys mean at the table. A digit is always a card's value, never its place.

const WILD = "1/5";

/** The label so far, after one more key: "-" and "2" make "-2". Null if the key is no part of a label. */
function typeLabel(typed, name, deck) {
  const letter = { w: WILD, l: "L" }[name] ?? name;
  if (typed && deck.some((label) => label.startsWith(typed + letter))) return typed + letter;
  if (typed === "-" && /^\d$/.test(letter)) return typed + letter; // a pond that the deck lacks is still no acorn
  return /^(\d|-|L|1\/5)$/.test(letter) ? letter : null;
}

/** The place in the hand of the card with this label, or else of one whose label starts so. */
function placeOf(typed, hand) {
  const place = hand.includes(typed) ? hand.indexOf(typed) : hand.findIndex((label) => label.startsWith(typed));
  return place < 0 ? null : place;
}

/** The values to type, one for each of the `wilds`, so that `fives` of them count as 5. */
const wildValues = (fives, wilds) => [..."5".repeat(fives), ..."1".repeat(wilds - fives)];
