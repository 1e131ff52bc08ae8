// The token form. A token is kept only once the server has taken it, so a
// mistyped one never replaces one that works.

import { call, needsToken } from "./api.js";
import { $, show, write } from "./dom.js";

let waiting = null; // the request that the form is open for

// callOrAsk is call, but asks for a token if the server wants another. It
// returns the refusal if the user cancels.
export async function callOrAsk(method, path) {
  const refusal = await call(method, path);
  if (!needsToken(refusal) || waiting) return refusal;
  write($("login-title"), refusal.body.code === "admin_only" ? "This needs the admin token" : "This server needs a token");
  show("login-reason", "");
  $("login").showModal();
  return new Promise((resolve) => (waiting = { method, path, refusal, resolve }));
}

function finish(answer) {
  waiting.resolve(answer);
  waiting = null;
  $("login-form").reset();
  $("login").close();
}

$("login-form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const request = waiting;
  // Encoded if need be, since a browser refuses to send other characters in a header.
  const token = $("token").value.trim().replace(/[^!-~]/gu, encodeURIComponent);
  const answer = await call(request.method, request.path, token);
  if (waiting !== request) return;
  if (answer.ok) {
    sessionStorage.setItem("token", token);
    finish(answer);
  } else {
    show("login-reason", needsToken(answer) ? "That token was refused." : answer.body.message);
    $("token").select();
  }
});

$("login-cancel").addEventListener("click", () => finish(waiting.refusal));
$("login").addEventListener("cancel", () => finish(waiting.refusal));
