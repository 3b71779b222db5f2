// A file of records that the user opened. It is kept in the tab's history, which a reload leaves alone.

async function openRecord(file) {
  if (file.size > given.menu.max_upload) throw new Error(`the file is larger than the limit of ${given.menu.max_upload >> 20} MB`);
  await showRecord({ name: file.name, bytes: await file.arrayBuffer(), opened: Date.now(), game: 0, you: null });
}

/** The server keeps a file for a while, under the id `upload`. It is sent again only once that is gone. */
async function reviewOf({ bytes, upload, game, you }) {
  const which = `?game=${game}${you === null ? "" : `&you=${you}`}`;
  const kept = upload && (await ask(`reviews/${upload}${which}`).catch((error) => (error.status === 404 ? null : Promise.reject(error))));
  return kept || ask(`reviews${which}`, new Blob([bytes]));
}

/** `game` counts from 0, as `donburiko replay --game` does. `you` is a seat, -1 for none, or null for the person's, if the record says. */
async function showRecord(record) {
  const from = current;
  const review = await reviewOf(record);
  if (current === from) drawRecord(record, review);
}

function drawRecord(asked, review) {
  const record = { ...asked, upload: review.upload };
  const { name, opened, game } = record;
  let wanted = null;

  /** One request at a time. Steps made meanwhile are not lost: the latest is asked for next. */
  async function change(changes) {
    const isAsking = wanted !== null;
    wanted = { ...(wanted ?? record), ...changes };
    if (isAsking) return;
    const from = current;
    try {
      let [sent, answer] = [null, null];
      while (sent !== wanted) {
        sent = wanted;
        answer = await reviewOf({ ...sent, upload: answer?.upload ?? sent.upload });
      }
      if (current !== from) return;
      const scrolled = scrollY;
      drawRecord(sent, answer);
      scrollTo(0, scrolled);
    } catch (error) {
      complain(error.message);
    }
    wanted = null;
  }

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
