// Stepping through a whole game, from any point of view that the review holds.

const MOST_MOVES = 6;

/** The likeliest moves as bars. The move that was `made` is always among them. */
function drawProbs(odds, made) {
  const all = Object.entries(made === undefined || made in odds ? odds : { ...odds, [made]: 0 });
  const shown = all.filter(([action, prob], rank) => (rank < MOST_MOVES && prob >= 0.005) || action === made);
  const rest = all.filter((entry) => !shown.includes(entry));
  const bar = (words, prob, isMade) => {
    const line = el(`li${when(isMade, "made")}`, null, el("span", null, words, isMade && el("em", null, "played")), el("b", null, percent(prob)));
    line.style.setProperty("--prob", `${100 * prob}%`);
    return line;
  };
  return el(
    "ul.odds",
    null,
    shown.map(([action, prob]) => bar(moveInWords(action), prob, action === made)),
    rest.length > 0 && bar(counted(rest.length, "other move"), rest.reduce((sum, [, prob]) => sum + prob, 0), false),
  );
}

/** `tools` are controls that the page adds, such as a link to the record. */
function showReview(review, tools = null) {
  const { rules, names, you } = review;
  const views = ["all", "public", ...names.keys()].map(String).filter((name) => name in review.views);
  const last = review.views[views[0]].length - 1;
  let [view, index] = [views[0], 0];

  const [board, caption, switcher, thinking, beliefs, bluffs] = ["section.board", "p.caption", "div.choices.views", "section.panel", "section.panel", "section.panel"].map((what) => el(what));
  const slider = el("input", { type: "range", id: "position", min: 0, max: last, "aria-label": "Step", oninput: () => go(Number(slider.value)) });
  const counter = el("span.counter");
  const back = el("button", { id: "back", onclick: () => go(index - 1) }, "\u2190 Back");
  const next = el("button.primary", { id: "forward", onclick: () => go(index + 1) }, "Next \u2192");
  switcher.hidden = views.length === 1;
  thinking.id = "thinking";
  beliefs.id = "beliefs";
  bluffs.id = "bluffs";

  function go(to, fresh = to === index + 1) {
    index = Math.min(Math.max(to, 0), last);
    const frame = review.views[view][index];
    fill(board, drawBoard(frame, { rules, names, you, fresh }));
    fill(caption, typeset(frame.caption));
    fill(counter, `${index + 1} / ${last + 1}`);
    fill(thinking, drawThinking(frame));
    fill(beliefs, drawBeliefs(frame));
    beliefs.hidden = !beliefs.children.length;
    speak(frame.caption);
    slider.value = index;
    back.setAttribute("aria-disabled", index === 0);
    next.setAttribute("aria-disabled", index === last);
    for (const item of bluffs.querySelectorAll("button")) item.setAttribute("aria-current", Number(item.dataset.frame) === index);
  }

  function look(from) {
    view = from;
    const title = (name) => ({ all: "All cards", public: "Onlooker" })[name] ?? (Number(name) === you ? "You" : el("span", null, "P", el("span.roomy", null, "layer "), name));
    const button = (name) => el("button", { id: `view-${name}`, "aria-pressed": name === view, onclick: () => look(name) }, title(name));
    fill(switcher, el("span", null, "View"), views.map(button));
    fill(bluffs, drawBluffs());
    go(index);
  }

  function drawThinking(frame) {
    const choice = review.choices[index];
    const note = (words) => [el("h3", null, "Probabilities"), el("p.muted", null, words)];
    if (frame.player === null || frame.kind === "forfeit") return note("Step to an agent's move, to see how likely each of its choices was.");
    if (frame.player === you && !choice?.odds) return note("This move was yours.");
    if (!choice || !["all", String(frame.player)].includes(view)) return note(`They would give away the hand of ${who(frame.player, you)}, so this view hides them.`);
    if (!choice.odds) return note(`There are none for ${who(frame.player, you)}${review.asked_again ? ": a record holds only the moves" : ", who names a move without them"}.`);
    return [
      el("h3", null, `Probabilities of player ${frame.player}`),
      drawProbs(choice.odds, choice.made),
      review.asked_again && el("p.muted.fine", null, "A record holds only the moves, so these come from asking ", el("bdi", null, names[frame.player]), " again."),
    ];
  }

  /** A seat's beliefs rest on its hand, so only a view that shows the hand has them. */
  function drawBeliefs(frame) {
    const held = (review.beliefs[index] ?? []).filter(({ seat }) => ["all", String(seat)].includes(view));
    const draw = ({ seat, row, place, explained, probs }) => {
      const truth = frame.rows.find(({ name }) => name === row).cards[place].label;
      const likely = probs.filter(([label, prob]) => prob >= 0.005 || label === truth);
      const kind = ([label, prob]) => el(`li${when(label === truth, "true")}`, null, drawCard(label, ".small"), el("b", null, percent(prob)));
      return [el("p", null, `${capital(who(seat, you))}, about card ${place + 1} of row ${row}`, !explained && ", by counting cards alone"), el("ul.beliefs", null, likely.map(kind))];
    };
    const method = `It supposes that the others play as the champion does.${view === "all" ? " The true card is outlined." : ""}`;
    return held.length > 0 && [el("h3", null, "What the champion believed"), held.map(draw), el("p.muted.fine", null, method)];
  }

  function drawBluffs() {
    const seat = /\d/.test(view) ? Number(view) : you;
    const fooling = review.bluffs.filter((bluff) => bluff.fooled.includes(seat));
    const others = review.bluffs.filter((bluff) => !fooling.includes(bluff));
    const jump = (bluff) => {
      go(bluff.frame, true);
      if (board.getBoundingClientRect().top < 0) window.scrollTo(0, 0);
    };
    const item = (bluff) =>
      el("li", null, el("button", { "data-frame": bluff.frame, onclick: () => jump(bluff) }, el(`span.mark.${bluff.kind}`, null, bluff.kind), el("span", null, el("b", null, `Round ${bluff.round}. `), typeset(bluff.words))));
    const list = (title, some, none) => [el("h3", null, title), some.length ? el("ul.bluffs", null, some.map(item)) : el("p.muted", null, none)];
    return [
      seat !== null && list(`Where ${who(seat, you)} ${seat === you ? "were" : "was"} bluffed`, fooling, "Nowhere in this game."),
      list(seat === null ? "Baits and stashes" : "Other baits and stashes", others, "There were none."),
    ];
  }

  function press(name) {
    const to = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: last }[name];
    if (to !== undefined) go(to);
    else if (name === "v") look(views[(views.indexOf(view) + 1) % views.length]);
    return to !== undefined || name === "v";
  }

  const keys = el("p.keys", null, el("span", null, key("\u2190"), key("\u2192"), " step"), el("span", null, key("Home"), key("End"), " jump"), views.length > 1 && el("span", null, key("V"), " view"));
  const dock = el("section.dock", null, caption, el("div.stepper", null, back, slider, counter, next));
  enter({ rules, press }, el("div.layout.review", null, el("div.main", null, switcher, board, dock), el("aside", null, tools, thinking, beliefs, bluffs, keys)));
  look(view);
}
