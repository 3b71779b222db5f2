// Talking to the server.

let unanswered = 0;

/** The token stays in the page's address, so that a reload, a bookmark and a new tab all have it. */
function apiAddress(path) {
  const address = new URL(`/api/${path}`, location);
  address.searchParams.set("token", new URLSearchParams(location.search).get("token"));
  return address;
}

/** The reply's JSON. A refusal is thrown, with its `status`. A `body` that is not a file goes as JSON. */
async function ask(path, body, method = body ? "POST" : "GET") {
  const asJson = body && { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const busy = document.getElementById("busy");
  let reply, answer;
  try {
    busy.hidden = ++unanswered === 0;
    reply = await fetch(apiAddress(path), { method, ...(body instanceof Blob ? { body } : asJson) });
    answer = reply.ok && (await reply.json());
  } catch {
    throw new Error("the server isn't answering. Games are saved, so start it again and open the address that it prints");
  } finally {
    busy.hidden = --unanswered === 0;
  }
  if (reply.ok) return answer;
  const { error } = await reply.json().catch(() => ({ error: "the server failed, and its terminal says why" }));
  throw Object.assign(new Error(error), { status: reply.status });
}

/** Show what went wrong, or with no message clear it. */
function complain(message, retry) {
  const trouble = document.getElementById("trouble");
  trouble.hidden = !message;
  const button = el("button", { onclick: retry ?? (() => complain()) }, retry ? "Try again" : "Dismiss");
  fill(trouble, message && [el("span", null, `${capital(message)}.`), button]);
}
