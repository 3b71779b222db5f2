// Talking to the server, and remembering which of its games are this browser's.

const MOST_REMEMBERED = 30;

/** The reply's JSON. A refusal is thrown, with its `status`. A `body` that is not a file goes as JSON. */
async function ask(path, body) {
  const asJson = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  let reply;
  try {
    reply = await fetch(`/api/${path}`, body && { method: "POST", ...(body instanceof Blob ? { body } : asJson) });
  } catch {
    throw new Error("the server isn't answering. Games are saved, so start it again and go on");
  }
  const answer = await reply.json().catch(() => ({ error: "the server failed, and its terminal says why" }));
  if (!reply.ok) throw Object.assign(new Error(answer.error), { status: reply.status });
  return answer;
}

/** Show what went wrong, or with no message clear it. */
function complain(message, retry) {
  const trouble = document.getElementById("trouble");
  trouble.hidden = !message;
  const button = el("button", { onclick: retry ?? (() => complain()) }, retry ? "Try again" : "Dismiss");
  fill(trouble, message && [el("span", null, `${capital(message)}.`), button]);
}

// An id is the only key to a game, so the server lists none. A browser may forbid storage; play goes on without it.
function rememberedGames() {
  try {
    return JSON.parse(localStorage.getItem("donburiko-games-1")) ?? [];
  } catch {
    return [];
  }
}

function remember(id, summary) {
  const games = [...(summary ? [{ id, ...summary }] : []), ...rememberedGames().filter((game) => game.id !== id)];
  try {
    localStorage.setItem("donburiko-games-1", JSON.stringify(games.slice(0, MOST_REMEMBERED)));
  } catch {
    // The address still leads back to the game.
  }
}
