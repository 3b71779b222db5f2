// A game in progress. The server answers a move at once, and then gives the agents' moves. Frames are shown one by one.

const PAUSES = { deal: 900, play: 1000, take: 1400, showdown: 2800, forfeit: 900 }; // milliseconds after each kind

/** How many of a game's frames to show at once. The rest have not been seen, and come one by one. */
function framesSeen({ id, frames, you }) {
  const acted = frames.findLastIndex(({ player }) => player === you) + 1;
  const kept = placeIn(`game ${id}`);
  if (kept !== null) return Math.max(kept, acted, 1);
  const deal = frames.findIndex(({ kind }, index) => kind === "deal" && index >= Math.max(acted, 1));
  return deal < 0 ? frames.length : deal; // a new tab can't know, so it starts at the showdown that a deal would hide
}

/** A `fresh` game is shown from its deal. */
function showGame(state, fresh) {
  const { id, rules, names, you } = state;
  const coming = [...state.frames];
  const shown = coming.splice(0, fresh ? 1 : framesSeen(state));
  let [card, row, hint, timer, sending] = [null, null, null, null, null]; // `card` is a place in the hand
  let typed = ""; // a card's label, or the values for wild acorns
  let shownAt = performance.now(); // when the latest frame came on
  let unanswered = null; // a move of this tab's that may have been made, though no reply came
  let stalled = false;

  const [board, dock, log] = ["section.board", "section.dock", "ol.log"].map((what) => el(what));
  const main = el("div.main", null, board, dock);
  dock.tabIndex = -1;
  const resign = el("button.quiet", { id: "resign", onclick: giveUp }, "Give up");
  const screen = { rules, press, leave: () => clearTimeout(timer) };
  const frame = () => shown.at(-1);
  const hand = () => frame().players[you].hand;
  const myTurn = () => !coming.length && !sending && state.legal.length > 0;
  const may = (action) => myTurn() && state.legal.includes(action);
  const mayPlay = () => myTurn() && state.legal.some((action) => action.startsWith("up"));
  const betweenRounds = () => coming[0]?.kind === "deal";
  const maySkip = () => coming.length > 0 && !betweenRounds();
  const wildChoices = () => (myTurn() ? Object.entries(state.wild_choices) : []);

  // A round's last showdown stays until the player has read it.
  function pace(isNew = true) {
    clearTimeout(timer);
    if (isNew) shownAt = performance.now();
    keepPlace(`game ${id}`, shown.length);
    if (coming.length && !betweenRounds()) timer = setTimeout(advance, shownAt + PAUSES[frame().kind] - performance.now());
    if (isNew) speak(frame().caption + (myTurn() ? " Your turn." : ""));
    draw(isNew);
  }

  function advance() {
    shown.push(coming.shift());
    pace();
  }

  function skip() {
    if (!maySkip()) return;
    while (coming.length && !betweenRounds()) shown.push(coming.shift());
    pace();
  }

  const known = () => shown.length + coming.length;

  /** Take in a state whose frames follow the first `after` of the game. Replies may come out of order. */
  function absorb(answer, after) {
    coming.push(...answer.frames.slice(known() - after));
    if (answer.move >= state.move) state = answer;
  }

  /** At the game's end this lets the server tell the agents of it. */
  async function awaitAgents() {
    if (state.legal.length) return;
    const after = known();
    const answer = await ask(`games/${id}?after=${state.move}`).catch((error) => error);
    if (current !== screen || state.is_over) return;
    const fault = answer instanceof Error ? answer.message : answer.stalled;
    if (!(answer instanceof Error)) absorb(answer, after);
    stalled = Boolean(fault);
    if (stalled) complain(fault, route);
    pace(false);
  }

  /** The reply or the Error; or null if the screen has changed meanwhile. */
  async function request(path, body) {
    sending = path;
    draw();
    const answer = await ask(`games/${id}/${path}?wait=false`, { move: state.move, ...body }).catch((error) => error);
    sending = null;
    if (current !== screen) return null;
    complain();
    return answer;
  }

  function showMove(answer, after) {
    const isBehind = coming.length > 0; // only giving up can be done then
    [card, row, hint, typed, stalled, unanswered] = [null, null, null, "", false, null];
    absorb(answer, after);
    if (isBehind) shown.push(...coming.splice(0, coming.length - 2));
    advance();
    awaitAgents();
  }

  async function send(action) {
    const after = known();
    const answer = await request("moves", { action });
    if (answer instanceof Error) await recover(answer, action);
    else if (answer) showMove(answer, after);
  }

  /** A move may be made though its reply is lost, so only the game itself can say what happened. */
  async function recover(error, action) {
    sending = "moves";
    const latest = await ask(`games/${id}?wait=false`).catch((fault) => fault);
    sending = null;
    if (current !== screen) return;
    draw();
    if (latest.status === 404) {
      await route();
      return complain("this game was removed in another tab, or this server has another folder");
    }
    if (latest instanceof Error && !error.status) unanswered ??= action;
    if (latest instanceof Error || latest.move === state.move) return complain(error.message, error.status ? null : route);
    // Even a refusal may be of the browser's own second try, after the first had been played.
    const made = Object.entries(latest.your_moves).find(([number]) => number >= state.move)?.[1];
    if (action && made === action) return showMove(latest, 0);
    showGame(latest, false);
    if (made === undefined) complain(error.message);
    else if (made === unanswered) complain(`your earlier move was played, and only its reply was lost: ${made === "forfeit" ? "you gave up" : moveInWords(made)}. The table has caught up`);
    else complain(`this game ${latest.is_over ? "ended" : "went on"} in another tab, so nothing was played from this one. The table has caught up: the game is at move ${latest.move}`);
  }

  function giveUp() {
    const winners = rules.players > 2 ? "the others share the win" : "your opponent wins";
    const kept = state.legal.length ? "It is recorded as a forfeit" : "Its record stops here";
    if (confirm(`Give up this game? It ends now, and ${winners}. ${kept}, and you can still review it.`)) send("forfeit");
  }

  async function askForHint() {
    const answer = await request("hints", {});
    if (answer instanceof Error) return recover(answer);
    hint = answer;
    if (answer) draw();
  }

  function pick(place) {
    [card, typed] = [card === place ? null : place, ""];
    draw();
  }

  function select(place) {
    card = place;
    draw();
    document.getElementById(`card-${place}`)?.focus({ preventScroll: true });
  }

  function countWild(value) {
    typed += value;
    if (typed.length < wildChoices().length - 1) return draw();
    const fives = [...typed].filter((each) => each === "5").length;
    typed = "";
    send(`fives ${fives}`);
  }

  function press(name) {
    const action = { ArrowUp: `up ${hand()[card]} ${row}`, ArrowDown: `down ${hand()[card]} ${row}`, t: `take ${row}` }[name];
    const label = mayPlay() && typeLabel(typed, name, rules.deck);
    const step = mayPlay() && { ArrowLeft: -1, ArrowRight: 1 }[name];
    // Skipping and going on have a key each, so that one pressed late can't pass a showdown by.
    if (["s", " "].includes(name)) skip();
    else if (betweenRounds() && ["n", "Enter"].includes(name)) advance();
    else if (may(action)) send(action);
    else if (wildChoices().length && ["1", "5"].includes(name)) countWild(name);
    else if (label) select(placeOf((typed = label), hand()));
    else if (step) {
      typed = "";
      select(((card ?? (step > 0 ? -1 : 0)) + step + hand().length) % hand().length);
    } else if (myTurn() && name === "h") askForHint();
    else if (myTurn() && frame().rows.some((other) => other.name === name && other.taker === null)) {
      [row, typed] = [name, ""];
      draw();
    } else if (name === "Escape") {
      [card, row, typed] = [null, null, ""];
      draw();
    } else return false;
    return true;
  }

  function drawActions({ name }) {
    const button = (verb, action, ...words) =>
      el(`button.${verb}`, { id: `${verb}-${name}`, disabled: !may(action), "aria-label": may(action) ? moveInWords(action) : `${verb}, row ${name}`, onclick: () => send(action) }, words);
    const face = (side) => button(side, `${side} ${hand()[card]} ${name}`, el("span.roomy", null, "Face "), el("span.side", null, side));
    return el("div.actions", null, face("up"), face("down"), button("take", `take ${name}`, "Take"));
  }

  function faces() {
    const cost = hideCost(rules, you);
    const reward = inFull(rules).show_reward;
    if (!state.legal.some((action) => action.startsWith("down"))) return `With ${cost > 1 ? `under ${cost}` : "no"} points, you must play face up.`;
    return `Up gains ${["nothing", "a point"][reward] ?? `${reward} points`}; down ${["is free", "stakes one", "stakes two", "stakes three"][cost]}.`;
  }

  /** Only the keyboard picks a row, so this names the keys that work there. */
  function rowPrompt() {
    const moves = { "\u2191 plays face up": `up ${hand()[card]} ${row}`, "\u2193 face down": `down ${hand()[card]} ${row}`, "T takes it": `take ${row}` };
    const open = Object.keys(moves).filter((words) => may(moves[words]));
    if (card === null && state.legal.some((action) => action.startsWith("up") && action.endsWith(row))) open.unshift("pick a card");
    return `Row ${row}: ${open.join(", ") || "choose another"}.`;
  }

  function prompt() {
    const { kind, caption, mover, rows } = frame();
    const alone = rows.filter(({ taker }) => taker !== null).length === rules.players - 1;
    if (kind === "end") return caption;
    if (sending === "hints") return waiting("Thinking of a hint");
    if (sending) return waiting("Playing");
    if (betweenRounds()) return "The round is over.";
    if (stalled && !coming.length) return `Player ${mover} can't move. Try again, or give up.`;
    if (!myTurn()) return mover !== null && mover !== you && waiting(rows.some(({ taker }) => taker === you) && "You sit out this round. ", `Player ${mover} is thinking`);
    if (wildChoices().length) return typed ? `One counts as ${typed}. And the other?` : `How should ${wildChoices().length > 2 ? "they" : "it"} count?`;
    if (typed && card === null) return `You hold no ${typed === "-" ? "pond" : typeset(typed)}.`;
    if (row !== null) return rowPrompt();
    if (!mayPlay()) return "You have no card to play, so take a row.";
    if (card !== null) return `Choose a row. ${faces()}`;
    return `${alone ? "You play on alone" : "Your turn"}: pick a card${state.legal.some((action) => action.startsWith("take")) ? ", or take a row" : ""}.`;
  }

  function drawHand() {
    const held = (label, place) => el("button.pick", { id: `card-${place}`, disabled: !mayPlay(), "aria-pressed": place === card, onclick: () => pick(place) }, drawCard(label));
    const values = (fives) => el("span.keys", null, wildValues(fives, wildChoices().length - 1).map(key));
    const wild = ([action, words], fives) => el("button.primary", { id: `fives-${fives}`, onclick: () => send(action) }, typeset(capital(words)).replace(/ (?=\d)/g, "\u00a0"), values(fives));
    if (wildChoices().length) return el("div.wilds", null, wildChoices().map(wild));
    return el("div.hand", { role: "group", "aria-label": "Your hand" }, hand().length ? hand().map(held) : el("span.muted", null, "No cards left"));
  }

  /** Skip keeps a place that nothing else takes, as a timer can end the need for it just before a click. */
  function drawTurn(over) {
    const onward = () => el("button.primary.offer", { id: "onward", onclick: advance }, "Next round");
    const leave = () => el("button.offer", { id: "give-up", onclick: giveUp }, "Give up");
    const advice = () => el("button.offer", { id: "hint", disabled: !myTurn(), onclick: askForHint }, "Hint");
    return el(
      "div.turn",
      null,
      over ? drawEnding() : drawHand(),
      el("p.prompt", null, prompt()),
      !over && (betweenRounds() ? onward() : stalled ? leave() : advice()),
      !over && el("button.skip", { id: "skip", "aria-disabled": !maySkip(), onclick: skip }, "Skip"),
    );
  }

  function drawHint() {
    const likely = Object.entries(hint.odds).filter(([, prob], rank) => rank === 0 || (rank < 3 && prob >= 0.05));
    return el("p.caption.hint", null, el("b", null, `${capital(hint.adviser)} would play: `), likely.map(([action, prob]) => moveInWords(action) + (prob < 1 ? ` (${percent(prob)})` : "")).join(", or "), ".");
  }

  function drawEnding() {
    return el("div.ending", null, el("a.button.primary", { id: "review", href: `#review=${id}` }, "Review", el("span.roomy", null, "\u00a0the game")), el("a.button", { id: "again", href: "#" }, "Play again"));
  }

  /** Between turns the focus waits on the dock. It returns to a card, where a stray Enter makes no move. */
  function keepFocus() {
    const active = document.activeElement;
    if (!focusIsLost() && ![screenElement, dock].includes(active) && !(active.id === "skip" && myTurn())) return;
    (dock.querySelector(".pick:enabled") ?? dock).focus({ preventScroll: true });
  }

  function draw(isNew = false) {
    const over = frame().kind === "end";
    const told = over ? shown.at(-2) : frame();
    fill(board, drawBoard(frame(), { rules, names, you, fresh: isNew, picked: row, actions: over ? null : drawActions }));
    fill(dock, hint ? drawHint() : el("p.caption", null, typeset(told.caption)), drawTurn(over));
    dock.dataset.state = over ? "over" : myTurn() ? "turn" : coming.length ? "showing" : "waiting";
    resign.disabled = state.is_over || sending !== null;
    resign.hidden = over;
    log.prepend(...shown.slice(log.children.length).map((old) => el(`li.${old.kind}`, null, typeset(old.caption))).reverse());
    keepFocus();
  }

  const cardKeys = [...new Set(rules.deck)].map((label) => (given.figures[label] === "wild" ? "W" : typeset(label)));
  const keys = [[cardKeys, "that card"], [["\u2190", "\u2192"], "next card"], [[..."ABCD".slice(0, rules.rows)], "row"], [["\u2191"], "face up"], [["\u2193"], "face down"], [["T"], "take"], [["H"], "hint"], [["S"], "skip"], [["N"], "next round"]];
  const aside = el(
    "aside",
    null,
    el("section.panel", null, el("h3", null, "What a row pays"), drawPayouts(rules)),
    el("section.panel", null, el("header", null, el("h3", null, "Moves, latest first"), resign), log),
    el("p.keys", null, keys.map(([caps, does]) => el("span", null, caps.map(key), ` ${does}`))),
  );
  enter(screen, el("div.layout.game", null, main, aside));
  pace();
  if (!state.is_over) awaitAgents();
}
