// The list of the games in the server's folder.

const FIRST_LISTED = 30;

function drawSavedGame(game, remove) {
  const date = el("time", { datetime: game.saved }, new Date(game.saved).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }));
  const removal = (what) => el("button.quiet.remove", { id: `remove-${game.id}`, "aria-label": `Remove ${what}`, onclick: () => remove(game, what) }, "Remove");
  if (game.damaged) return el("li", null, el("span.about", null, el("b", null, "A damaged file"), el("small", null, `${game.id}.json`), el("small", null, date, " \u00b7 The server's terminal says how.")), removal(`the damaged game of ${date.textContent}`));

  const { names, you, points, winners } = game;
  const others = (values) => values.filter((_, seat) => seat !== you);
  const result = !game.is_over ? `Round ${game.round}` : !winners.includes(you) ? "Lost" : winners.length > 1 ? "Tied" : "Won";
  const against = [...new Set(others(names))].join(", ");
  const about = el(
    "span.about",
    null,
    el("span", null, el("span.go", null, game.is_over ? "Review" : "Go on"), el("b", null, result), ", ", `${points[you]} to ${others(points).join(", ")}`.replaceAll(" ", "\u00a0")),
    el("small", null, el("bdi", null, names[you]), " against ", el("bdi", null, against)),
    el("small", null, date, ` \u00b7 ${game.rules}`),
  );
  const link = el("a", { id: `game-${game.id}`, href: `#${game.is_over ? "review" : "game"}=${game.id}` }, about);
  return el("li", null, link, removal(`the game of ${date.textContent} against ${against}`));
}

/** An element that fills itself once the server has answered. */
function drawSavedGames() {
  const list = el("div", { id: "saved", tabindex: -1 });
  let most = FIRST_LISTED;

  async function remove(game, what) {
    const loss = game.is_over ? "Its record stays in the server's games.jsonl." : "You won't be able to go on with it.";
    if (!confirm(`Remove ${what}? This can't be undone. ${loss}`)) return;
    complain();
    await ask(`games/${game.id}`, undefined, "DELETE").catch((error) => error.status === 404 || complain(error.message));
    await refresh();
    if (focusIsLost()) list.focus({ preventScroll: true });
  }

  function draw(games) {
    const showAll = () => {
      most = Infinity;
      draw(games);
      document.getElementById(`game-${games[FIRST_LISTED].id}`)?.focus();
    };
    const more = games.length > most && el("li", null, el("button.quiet", { id: "all-games", onclick: showAll }, `Show all ${games.length}`));
    fill(list, games.length ? el("ul.earlier", null, games.slice(0, most).map((game) => drawSavedGame(game, remove)), more) : el("p.muted", null, "None yet. They will be listed here, to go on with or to review."));
  }

  const refresh = () => ask("games").then(({ games }) => draw(games), (error) => fill(list, el("p.muted", null, `${capital(error.message)}.`)));
  refresh();
  return list;
}
