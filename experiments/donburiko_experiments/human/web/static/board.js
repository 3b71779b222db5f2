// Drawing one frame. It knows no rules: every sum and every word about the game comes with the frame.

const CARD_NAMES = { acorn: "acorn", wild: "wild acorn", pond: "pond", loach: "loach" };

function cardName(label) {
  return label === null ? "hidden card" : `${CARD_NAMES[given.figures[label]]} ${label === "L" ? "" : label}`.trim();
}

/** A face, or a back if the label is null. `extras` lie on top of it. */
function drawCard(label, classes = "", ...extras) {
  const face = label === null ? figure("leaf") : [el("b", null, typeset(label)), figure(given.figures[label])];
  const what = `span.card${when(label === null, "back")}${when(label?.length > 2, "long")}${classes}`;
  return el(what, { role: "img", "aria-label": cardName(label) }, face, extras);
}

/** The points that lie on a hidden card. */
function drawStake(rules, seat) {
  return Array.from({ length: hideCost(rules, seat) }, () => figure("point"));
}

function drawRowCard(card, row, rules, you, fresh) {
  const down = "hidden_by" in card;
  const drawn = drawCard(
    card.label,
    when(down, "down") + when(fresh, "fresh"),
    down && el("span.owner", null, card.hidden_by === you ? "you" : `P${card.hidden_by}`),
    down && row.stakes > 0 && drawStake(rules, card.hidden_by),
    card.mark && el(`span.mark.${card.mark}`, null, card.mark),
  );
  if (down) {
    const words = `${cardName(card.label)}, face down by ${who(card.hidden_by, you)}${card.mark ? `: a ${card.mark}` : ""}`;
    drawn.setAttribute("aria-label", words);
    drawn.title = capital(words);
  }
  return drawn;
}

function drawRow(row, frame, { rules, you, fresh, picked, actions }) {
  const taken = row.taker !== null;
  const latest = frame.row === row.name;
  const played = (place) => fresh && latest && frame.kind === "play" && place === row.cards.length - 1;
  const aside = taken ? `taken by ${who(row.taker, you)}` : row.stakes > 0 && [counted(row.stakes, "point"), el("span.roomy", null, " on it")];
  return el(
    `div.row${when(taken, "taken")}${when(latest, "latest")}${when(picked === row.name, "picked")}`,
    { role: "group", "aria-label": `Row ${row.name}`, "data-row": row.name },
    el("span.letter", null, row.name),
    el("div.cards", null, row.cards.map((card, place) => drawRowCard(card, row, rules, you, played(place)))),
    el("p.worth", null, el("b", null, typeset(`${taken ? "total" : "sum"} ${row.sum}`)), aside && el("span", null, aside)),
    !taken && actions?.(row),
  );
}

function drawPlayer(player, seat, frame, { you, names }) {
  const lit = frame.mover === seat || frame.winners.includes(seat);
  return el(
    `div.player${when(lit, "lit")}`,
    { "data-seat": seat },
    el("b.who", null, capital(who(seat, you))),
    el("span.points", { "aria-label": counted(player.points, "point") }, player.points, figure("point")),
    el("bdi.name", { title: names[seat] }, names[seat]),
    el("span.held", null, player.hand.map((label) => drawCard(label, ".small"))),
    el("span.standing", null, player.standing),
  );
}

/** `table` has `rules`, `names` and `you`; and may have `fresh`, the `picked` row, and `actions(row)` for buttons. */
function drawBoard(frame, table) {
  const round = `Round ${frame.round}${frame.winners.length ? ": game over" : frame.last_round ? ", the last" : ""}`;
  return [
    el("div.status", null, el("h2", null, round), el("span", null, `Bank ${frame.bank} \u00b7 Goal ${table.rules.goal}`, table.rules.target && ` \u00b7 Target ${table.rules.target}`)),
    el(`div.players.of-${frame.players.length}`, null, frame.players.map((p, seat) => drawPlayer(p, seat, frame, table))),
    el("div.rows", null, frame.rows.map((row) => drawRow(row, frame, table))),
  ];
}
