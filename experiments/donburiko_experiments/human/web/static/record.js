// A file of records that the user opened. It is kept in the tab's history, which a reload leaves alone.

async function openRecord(file) {
  if (file.size > given.menu.max_upload) throw new Error(`the file is larger than the limit of ${given.menu.max_upload >> 20} MB`);
  await showRecord({ name: file.name, bytes: await file.arrayBuffer(), opened: Date.now(), game: 0, you: null });
}

/** `game` counts from 0, as `donburiko replay --game` does. `you` is a seat, -1 for none, or null for the server's guess. */
async function showRecord(record) {
  const { name, bytes, opened, game, you } = record;
  const from = current;
  const review = await ask(`reviews?game=${game}${you === null ? "" : `&you=${you}`}`, new Blob([bytes]));
  if (current !== from) return;

  const change = (changes) => showRecord({ ...record, ...changes }).catch((error) => complain(error.message));
  const choose = ({ target }) => target.reportValidity() && change({ game: target.valueAsNumber, you: null });
  const number = el("input", { id: "game-number", type: "number", required: true, min: 0, max: review.games - 1, value: game, onchange: choose });
  const picker = review.games > 1 && el("label", null, "Game ", number, ` of 0 to ${review.games - 1}`);
  const seats = review.names.map((player, seat) => el("option", { value: seat, selected: seat === review.you }, `player ${seat}${player && `, ${player}`}`));
  const seat = el("select", { id: "you", onchange: ({ target }) => change({ you: Number(target.value) }) }, el("option", { value: -1 }, "an onlooker"), seats);

  const method = location.hash === "#record" ? "replaceState" : "pushState";
  try {
    history[method](record, "", "#record");
  } catch {
    history[method](null, "", "#record"); // too large for this browser to keep
  }
  complain();
  showReview(review, el("section.panel.tools", null, el("bdi", null, name), picker, el("label", null, "You were ", seat)), `record ${opened} ${game}`);
}
