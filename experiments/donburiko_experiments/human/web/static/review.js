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

/** `tools` are controls that the page adds, such as a link to the record. `title` tells this review's place from another's. */
function showReview(review, tools = null, title = location.pathname) {
  const { rules, names, you } = review;
  const views = ["all", "public", ...names.keys()].map(String).filter((name) => name in review.views);
  const last = review.views[views[0]].length - 1;
  const kept = placeIn(title);
  let [view, index] = [views.includes(kept?.view) ? kept.view : views[0], kept?.index ?? 0];

  const [board, caption, switcher, thinking, beliefs, bluffs] = ["section.board", "p.caption", "div.choices.views", "section.panel", "section.panel", "section.panel"].map((what) => el(what));
  const told = el("span");
  const slider = el("input", { type: "range", id: "position", min: 0, max: last, "aria-label": "Step", oninput: () => go(Number(slider.value)) });
  const counter = el("span.counter");
  const back = el("button", { id: "back", onclick: () => go(index - 1) }, "\u2190 Back");
  const next = el("button.primary", { id: "forward", onclick: () => go(index + 1) }, "Next \u2192");
  switcher.hidden = views.length === 1;
  thinking.id = "thinking";
  beliefs.id = "beliefs";
  bluffs.id = "bluffs";
  const side = el("aside"); // the list of bluffs lies above all that changes with the step, so that it stays still

  function go(to, fresh = to === index + 1) {
    index = Math.min(Math.max(to, 0), last);
    keepPlace(title, { view, index });
    const frame = review.views[view][index];
    side.style.minHeight = `${side.offsetHeight}px`; // a page that shrank would scroll
    fill(board, drawBoard(frame, { rules, names, you, fresh }));
    fill(told, typeset(frame.caption), effectAt(index) && el("span", { id: "effect" }, effectAt(index)));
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
    const label = (name) => ({ all: "All cards", public: "Onlooker" })[name] ?? (Number(name) === you ? "You" : el("span", null, "P", el("span.roomy", null, "layer "), name));
    const button = (name) => el("button", { id: `view-${name}`, "aria-pressed": name === view, onclick: () => look(name) }, label(name));
    fill(switcher, el("span", null, "View"), views.map(button));
    fill(bluffs, drawBluffs());
    // Unseen copies of all the captions keep the room that the tallest needs.
    const captions = new Set(review.views[view].map((step, at) => typeset(step.caption) + effectAt(at)));
    fill(caption, told, [...captions].map((words) => el("span", { "data-room": words })));
    go(index);
  }

  function whyNone(player) {
    if (!review.asked_again) return ", who names a move without them";
    if (!review.unknown[player]) return ": a record holds only the moves";
    return `: ${review.unknown[player]}. That is for donburiko replay --html, or replay_html`;
  }

  function drawThinking(frame) {
    const choice = review.choices[index];
    const note = (words) => [el("h3", null, "Probabilities"), el("p.muted", null, words)];
    if (frame.player === null || frame.kind === "forfeit") return note("Step to an agent's move, to see how likely each of its choices was.");
    if (frame.player === you && !choice?.odds) return note("This move was yours.");
    if (!choice || !["all", String(frame.player)].includes(view)) return note(`They would give away the hand of ${who(frame.player, you)}, so this view hides them.`);
    if (!choice.odds) return note(`There are none for ${who(frame.player, you)}${whyNone(frame.player)}.`);
    return [
      el("h3", null, `Probabilities of player ${frame.player}`),
      drawProbs(choice.odds, choice.made),
      review.asked_again && el("p.muted.fine", null, "A record holds only the moves, so these come from asking ", el("bdi", null, names[frame.player]), " again."),
    ];
  }

  /** It rests on the hidden card and on the victim's hand, so only the view of all cards has it. */
  function effectAt(step) {
    return view === "all" && step in review.effects ? `\nWhat hiding did: ${review.effects[step]}` : "";
  }

  /** A seat's beliefs rest on its hand, so only a view that shows the hand has them. */
  function drawBeliefs(frame) {
    const held = (review.beliefs[index] ?? []).filter(({ seat }) => ["all", String(seat)].includes(view));
    const cards = frame.rows.flatMap(({ name, cards }) => cards.map(({ label }, place) => ({ name, place, truth: label, believers: held.filter((belief) => belief.row === name && belief.place === place) })));
    const draw = ({ name, place, truth, believers }) => {
      const likely = (label) => believers.some(({ probs }) => probs.some(([kind, prob]) => kind === label && prob >= 0.005));
      const labels = [...new Set(rules.deck)].filter((label) => label === truth || likely(label));
      const cell = (label, prob = 0) => {
        const drawn = el(`td${when(label === truth, "true")}`, null, prob ? percent(prob).replace("%", "") : "0");
        drawn.style.setProperty("--prob", prob);
        return drawn;
      };
      const line = ({ seat, explained, probs }) => el("tr", null, el("th", { scope: "row" }, seat === you ? "You" : `P${seat}`, !explained && "*"), labels.map((label) => cell(label, new Map(probs).get(label))));
      const head = el("tr", null, el("td", null, "%"), labels.map((label) => el(`th${when(label === truth, "true")}`, { scope: "col" }, drawCard(label, ".small"))));
      return el("table.beliefs", null, el("caption", null, `Card ${place + 1} of row ${name}`), head, believers.map(line));
    };
    const notes = [
      "Each line is a champion's belief, supposing that the others play as it does.",
      view === "all" && " The true card is outlined.",
      held.some(({ explained }) => !explained) && " * It would never have played as they did, so it only counts cards.",
    ];
    return held.length > 0 && [el("h3", null, "What the champion believed"), cards.filter(({ believers }) => believers.length).map(draw), el("p.muted.fine", null, notes)];
  }

  function drawBluffs() {
    const seat = /\d/.test(view) ? Number(view) : you;
    const fooling = (player) => review.bluffs.filter((bluff) => bluff.fooled.includes(player));
    const seats = seat === null ? [...names.keys()].filter((player) => fooling(player).length) : [seat];
    const others = review.bluffs.filter((bluff) => !seats.some((player) => bluff.fooled.includes(player)));
    const jump = (bluff) => {
      go(bluff.frame, true);
      if (switcher.parentElement.getBoundingClientRect().top < 0) window.scrollTo(0, 0);
    };
    const item = (bluff, of) =>
      el("li", null, el("button", { id: `bluff-${bluff.frame}-${of}`, "data-frame": bluff.frame, onclick: () => jump(bluff) }, el(`span.mark.${bluff.kind}`, null, bluff.kind), el("span", null, el("b", null, `Round ${bluff.round}. `), typeset(bluff.words))));
    const list = (of, heading, some, none) => [el("h3", null, heading), some.length ? el("ul.bluffs", null, some.map((bluff) => item(bluff, of))) : el("p.muted", null, none)];
    const heading = (player) => (player === you ? "Where you were bluffed" : [`Where player ${player}`, names[player] && [" (", el("bdi", null, names[player]), ")"], " was bluffed"]);
    return [
      seats.map((player) => list(player, heading(player), fooling(player), `No bait or stash bluffed ${who(player, you)}.`)),
      list("others", seats.length ? "Other baits and stashes" : "Baits and stashes", others, "There were none."),
      el("p.muted.fine", null, given.what_counts),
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
  enter({ rules, press }, el("div.layout.review", null, el("div.main", null, switcher, board, dock), fill(side, tools, bluffs, thinking, beliefs, keys)));
  look(view);
}
