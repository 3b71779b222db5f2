// The rules, with pictures, for whichever variant is showing.

const example = (...cards) => el("span.example", { "aria-hidden": "true" }, cards);
const lesson = (picture, title, words) => el("li", null, picture, el("p", null, el("b", null, `${title} `), words));
/** Cards that total 2 less than the target. */
const twoShort = (target) => (target > 6 ? [4, target - 6] : [target - 2]).map((worth) => drawCard(`${worth}`));

function drawPayouts(rules) {
  const { target } = inFull(rules);
  const all = given.payouts[target];
  const columns = all.length > 10 ? [...all.slice(0, 4), ["\u2026", "\u2026"], ...all.slice(-4)] : all; // a phone fits no more
  const signed = (due) => typeset(due > 0 ? `+${due}` : `${due}`);
  const cell = (due, words) => el(`td${when(due < 0, "loss")}${when(due === target, "best")}`, null, words);
  return el(
    "table.payouts",
    null,
    el("tr", null, el("th", null, "Total"), columns.map(([total, due]) => cell(due, typeset(`${total}`)))),
    el("tr", null, el("th", null, "Pays"), columns.map(([, due]) => cell(due, signed(due)))),
  );
}

function drawMoves(rules) {
  const { hide_cost: cost, show_reward: reward, target } = inFull(rules);
  const price = Array.isArray(cost)
    ? `and put some of your points on it: ${cost.map((points, seat) => `${points} for player ${seat}`).join(", ")}`
    : cost ? `and put ${cost} of your points on it` : "which costs you nothing";
  return el(
    "ul.lessons",
    null,
    lesson(example(drawCard("1"), drawCard("3")), "Play a card face up", `on a row${reward ? `, and gain ${counted(reward, "point")} from the bank` : ". It gains you nothing"}. A row holds up to ${rules.row_limit} cards.`),
    lesson(example(drawCard("1"), drawCard(null, "", drawStake(rules, 0))), "Play a card face down,", `${price}. Only you know what it is.`),
    lesson(example(twoShort(target), drawCard("2")), "Take a row", "of 2 cards or more. You get the points on it, and its total pays or costs you. Then you sit out the round."),
  );
}

function drawCards(rules) {
  const has = (name) => rules.deck.find((label) => given.figures[label] === name);
  const kinds = [
    ["acorn", "Acorns", "are worth their number."],
    ["wild", "A wild acorn", "is worth 1 or 5. Whoever takes the row chooses, after seeing all its cards."],
    ["pond", "Ponds", "count against the total."],
    ["loach", "A loach", `is worth 0${has("pond") ? ", and makes every pond in its row positive" : ""}.`],
  ];
  const present = kinds.filter(([name]) => has(name));
  return el("ul.lessons", null, present.map(([name, title, words]) => lesson(example(drawCard(has(name))), title, words)));
}

function drawGuide(rules) {
  const aside = rules.deck.length - rules.rows - rules.players * rules.hand_size;
  const { target } = inFull(rules);
  const marked = (label, kind) => drawCard(label, ".down", el(`span.mark.${kind}`, null, kind));
  const heading = (words) => el("h3", null, words);
  const para = (...words) => el("p", null, words);
  return [
    para(`Everyone adds cards to the same rows, and each player may take one row a round. Take one that totals ${target}, and trick the others into taking one that doesn't. The most points wins.`),
    heading("Points, and the bank"),
    para(
      `Each player starts with ${counted(rules.start_points, "point")}, and keeps their points from round to round. `,
      `The game has ${rules.total_points} in all. Those that no player holds and no card carries are the `,
      el("b", null, "bank"),
      `, which starts with ${rules.total_points - rules.players * rules.start_points}. It pays for ${inFull(rules).show_reward ? "face-up cards and " : ""}good rows, and takes what bad rows cost. An empty bank ends the game.`,
    ),
    heading("On your turn, do one of these"),
    drawMoves(rules),
    heading("What a row pays"),
    drawPayouts(rules),
    para(`Exactly ${target} is a `, el("b", null, "Donburiko!"), ` and ends the round at once. Above ${target} you pay the excess, and below 0 you pay that much. Nobody pays more than they have, not even the bank.`),
    heading("The cards"),
    drawCards(rules),
    para(`Each round, all ${rules.deck.length} cards are shuffled. One starts each row, and each player gets ${rules.hand_size}.`, aside > 0 && ` That leaves ${aside} aside, unseen.`),
    el("div.deck", null, rules.deck.map((label) => drawCard(label, ".small"))),
    heading("Bluffing"),
    el(
      "ul.lessons",
      null,
      lesson(example(twoShort(target), marked("5", "bait")), "A bait", `makes a row worse than it looks. This one totals ${target + 3}, and costs its taker 3.`),
      lesson(example(twoShort(target), marked("2", "stash")), "A stash", `makes it better than it looks. This one totals ${target}: come back for it, unless someone steals it first.`),
    ),
    heading("Rounds, and the end"),
    para("A round also ends when everyone has taken a row, or the player to move has no move. The last player left plays on alone. Points on rows that nobody took go to the bank, and the next seat starts the next round."),
    para(
      `When a turn ends with someone on ${rules.goal} points or more, or with the bank empty, `,
      rules.finish_round ? "the round is played out and the game ends." : "the game ends.",
      ` It ends in any case after ${counted(rules.rounds, "round")}. Tied players share the win.`,
    ),
  ];
}

function openGuide() {
  const dialog = document.getElementById("guide");
  const close = el("button", { onclick: () => dialog.close() }, "Close");
  fill(dialog, el("header", null, el("h2", null, "How to play"), close), el("div.guide", null, drawGuide(current.rules)));
  dialog.showModal();
  dialog.scrollTop = 0;
}

document.getElementById("learn").addEventListener("click", openGuide);
document.getElementById("guide").addEventListener("click", (event) => event.target.close?.()); // on the backdrop
