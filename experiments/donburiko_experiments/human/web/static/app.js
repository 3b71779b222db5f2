// The address says which screen to show, so a reload comes back to it.

async function route() {
  const address = location.hash;
  const [, place, id] = address.match(/^#(game|review)=(\w+)$/) ?? [];
  complain();
  const record = address === "#record" && history.state;
  if (!place && !record) {
    history.replaceState(null, "", `/${location.search}`);
    return showLobby();
  }
  try {
    if (record) return await showRecord(record);
    const answer = await ask(`games/${id}${place === "review" ? "/review" : "?wait=false"}`);
    if (location.hash !== address) return;
    if (place === "game") return showGame(answer, false);
    const link = el("a.button", { id: "download", href: apiAddress(`games/${id}/record`), download: "donburiko-game.jsonl" }, "Save the record");
    showReview(answer, el("section.panel.tools", null, el("span", null, answer.views.all.at(-1).caption), link), `review ${id}`);
  } catch (error) {
    if (location.hash !== address) return;
    if (!screenElement.querySelector(".game") || error.status === 404) showLobby();
    complain(error.message, error.status ? null : route);
  }
}

window.addEventListener("hashchange", route);
route();
