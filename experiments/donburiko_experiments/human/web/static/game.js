// A game in progress. The server answers a move with frames, which are shown one by one.

const PAUSES = { deal: 900, play: 1000, take: 1400, showdown: 2800, forfeit: 900 }; // milliseconds after each kind

/** A `fresh` game is shown from its deal; any other from where it stands. */
function showGame(state, fresh) {
  const { id, rules, names, you } = state;
  const coming = [...state.frames];
  const shown = coming.splice(0, fresh ? 1 : coming.length);
  let [card, row, hint, timer, sending] = [null, null, null, null, false]; // `card` is a place in the hand

  const [board, dock, log] = ["section.board", "section.dock", "ol.log"].map((what) => el(what));
  const resign = el("button.quiet", { id: "resign", onclick: () => confirm("Give up this game? The others share the win.") && send("forfeit") }, "Give up");
  const screen = { rules, press, leave: () => clearTimeout(timer) };
  const frame = () => shown.at(-1);
  const hand = () => frame().players[you].hand;
  const myTurn = () => !coming.length && !sending && state.legal.length > 0;
  const may = (action) => myTurn() && state.legal.includes(action);
  const mayPlay = () => myTurn() && state.legal.some((action) => action.startsWith("up"));
  const betweenRounds = () => coming[0]?.kind === "deal";
  const wildChoices = () => (myTurn() ? Object.entries(state.wild_choices) : []);

  // A round's last showdown stays until the player has read it.
  function pace() {
    clearTimeout(timer);
    if (coming.length && !betweenRounds()) timer = setTimeout(advance, PAUSES[frame().kind]);
    speak(frame().caption + (myTurn() ? " Your turn." : ""));
    draw(true);
  }

  function advance() {
    shown.push(coming.shift());
    pace();
  }

  function hurry() {
    if (betweenRounds()) return advance();
    while (coming.length && !betweenRounds()) shown.push(coming.shift());
    pace();
  }

  async function request(path, body, then) {
    sending = true;
    draw();
    const answer = await ask(`games/${id}/${path}`, { move: state.move, ...body }).catch((error) => error);
    sending = false;
    if (current !== screen) return;
    complain();
    if (!(answer instanceof Error)) return then(answer);
    draw();
    if (answer.status === 409) await route(); // another tab has moved, so catch up with it
    complain(answer.message, answer.status ? null : route);
  }

  function send(action) {
    request("moves", { action }, (answer) => {
      [state, card, row, hint] = [answer, null, null, null];
      coming.push(...answer.frames);
      takeStock();
      advance();
    });
  }

  function takeStock() {
    const { winners, round } = state.frames.at(-1);
    const result = !winners.includes(you) ? "Lost" : winners.length > 1 ? "Tied" : "Won";
    const against = names.filter((_, seat) => seat !== you).join(", ");
    remember(id, { is_over: state.is_over, state: state.is_over ? result : `Round ${round}`, against });
    if (state.stalled) complain(state.stalled, route);
  }

  function askForHint() {
    request("hints", {}, (answer) => {
      hint = answer;
      draw();
    });
  }

  function pick(place) {
    card = card === place ? null : place;
    draw();
  }

  function press(name) {
    const place = "123456".indexOf(name);
    const action = { ArrowUp: `up ${hand()[card]} ${row}`, ArrowDown: `down ${hand()[card]} ${row}`, t: `take ${row}` }[name];
    if (coming.length && ["Enter", " "].includes(name)) hurry();
    else if (may(action)) send(action);
    else if (wildChoices()[place]) send(wildChoices()[place][0]);
    else if (mayPlay() && hand()[place]) pick(place);
    else if (myTurn() && name === "h") askForHint();
    else if (myTurn() && frame().rows.some((other) => other.name === name && other.taker === null)) {
      row = name;
      draw();
    } else if (name === "Escape") {
      [card, row] = [null, null];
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

  function prompt() {
    if (betweenRounds()) return "The round is over.";
    if (!myTurn()) return frame().rows.some(({ taker }) => taker === you) && frame().mover !== you ? "You sit out the rest of this round." : "";
    if (wildChoices().length) return `How should ${wildChoices().length > 2 ? "they" : "it"} count?`;
    if (!mayPlay()) return "You have no card to play, so take a row.";
    if (card !== null) return state.legal.some((action) => action.startsWith("down")) ? "Choose a row. Face up gains a point; face down stakes one." : "Choose a row. With no points, you can only play face up.";
    const alone = frame().rows.filter(({ taker }) => taker !== null).length === rules.players - 1;
    return `${alone ? "You play on alone" : "Your turn"}: pick a card${state.legal.some((action) => action.startsWith("take")) ? ", or take a row" : ""}.`;
  }

  function drawHand() {
    const held = (label, place) => el("button.pick", { id: `card-${place}`, disabled: !mayPlay(), "aria-pressed": place === card, onclick: () => pick(place) }, drawCard(label));
    const wild = ([action, words], place) => el("button.primary", { id: `fives-${place}`, onclick: () => send(action) }, typeset(capital(words)));
    const onward = coming.length > 0 && el(`button${when(betweenRounds(), "primary")}`, { id: "onward", onclick: hurry }, betweenRounds() ? "Next round" : "Skip");
    return el(
      "div.turn",
      null,
      wildChoices().length ? el("div.wilds", null, wildChoices().map(wild)) : el("div.hand", { role: "group", "aria-label": "Your hand" }, hand().length ? hand().map(held) : el("span.muted", null, "No cards left")),
      el("p.prompt", null, prompt()),
      onward || el("button", { id: "hint", disabled: !myTurn(), onclick: askForHint }, "Hint"),
    );
  }

  function drawHint() {
    const likely = Object.entries(hint.odds).filter(([, prob], rank) => rank === 0 || (rank < 3 && prob >= 0.05));
    return el("p.caption.hint", null, el("b", null, `${capital(hint.adviser)} would play: `), likely.map(([action, prob]) => moveInWords(action) + (prob < 1 ? ` (${percent(prob)})` : "")).join(", or "), ".");
  }

  function drawEnding() {
    return el(
      "div.ending",
      null,
      el("p.prompt", null, frame().caption),
      el("a.button.primary", { id: "review", href: `#review=${id}` }, "Review the game"),
      el("a.button", { href: "#" }, "Play again"),
    );
  }

  function draw(isNew = false) {
    const over = frame().kind === "end";
    const told = over ? shown.at(-2) : frame();
    fill(board, drawBoard(frame(), { rules, names, you, fresh: isNew, picked: row, actions: over ? null : drawActions }));
    fill(dock, hint ? drawHint() : el("p.caption", null, typeset(told.caption)), over ? drawEnding() : drawHand());
    dock.dataset.state = over ? "over" : myTurn() ? "turn" : coming.length ? "showing" : "waiting";
    resign.disabled = !myTurn();
    resign.hidden = over;
    log.prepend(...shown.slice(log.children.length).map((old) => el(`li.${old.kind}`, null, typeset(old.caption))).reverse());
  }

  const keys = [[["1", "\u2026", "6"], "card"], [["A", "\u2026", "D"], "row"], [["\u2191"], "face up"], [["\u2193"], "face down"], [["T"], "take"], [["H"], "hint"], [["Enter"], "skip, next round"]];
  const aside = el(
    "aside",
    null,
    el("section.panel", null, el("h3", null, "What a row pays"), drawPayouts()),
    el("section.panel", null, el("header", null, el("h3", null, "Moves, latest first"), resign), log),
    el("p.keys", null, keys.map(([caps, does]) => el("span", null, caps.map((cap) => (cap === "\u2026" ? cap : key(cap))), ` ${does}`))),
  );
  enter(screen, el("div.layout.game", null, el("div.main", null, board, dock), aside));
  takeStock();
  pace();
}
