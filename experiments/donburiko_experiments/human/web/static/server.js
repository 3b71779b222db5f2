// Talking to the server.

let unanswered = 0;

/** The reply's JSON. A refusal is thrown, with its `status`. A `body` that is not a file goes as JSON. */
async function ask(path, body, method = body ? "POST" : "GET") {
  const asJson = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const busy = document.getElementById("busy");
  let reply;
  try {
    busy.hidden = ++unanswered === 0;
    reply = await fetch(`/api/${path}`, { method, ...(body instanceof Blob ? { body } : asJson) });
  } catch {
    throw new Error("the server isn't answering. Games are saved, so start it again and go on");
  } finally {
    busy.hidden = --unanswered === 0;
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
