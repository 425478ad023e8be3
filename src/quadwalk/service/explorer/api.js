// Calls to the service, and how their failures are shown.

import { $ } from "./dom.js";

const PATIENCE = 30_000; // milliseconds

let unlocking = null;

// One dialog serves all the requests that were refused together.
function askForKey(wasWrong) {
  unlocking ??= new Promise((resolve) => {
    if (wasWrong) $("#unlock-note").textContent = "That key was not accepted.";
    $("#key").value = "";
    $("#unlock").showModal();
    $("#unlock").onclose = () => {
      sessionStorage.setItem("key", $("#unlock form").checkValidity() ? $("#key").value : "");
      unlocking = null;
      resolve();
    };
  });
  return unlocking;
}

async function call(path, body) {
  const key = sessionStorage.getItem("key");
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE),
  }).catch(({ name }) => {
    const isSlow = name === "TimeoutError";
    throw new Error(
      isSlow ? "The service took too long to answer." : "The service cannot be reached.",
    );
  });
  if (response.status === 401) {
    if (key === sessionStorage.getItem("key")) await askForKey(Boolean(key));
    return call(path, body);
  }
  const answer = await response.json().catch(() => null); // a proxy's error page is not JSON
  if (response.ok && answer) return answer;
  const message =
    answer?.detail ?? `The service is not answering properly (status ${response.status}).`;
  throw Object.assign(new Error(message), { field: answer?.field });
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = call;

export function showError(error, retry) {
  $("#error").hidden = !error;
  $("#error span").textContent = error?.message ?? "";
  $("#error button").onclick = retry;
}

// Wraps an async task so that only its latest run counts, however the answers arrive. The task
// awaits each answer through `fresh`, which ends a run that a later one has overtaken.
export function latest(task) {
  let runs = 0;
  return async function start(...values) {
    const run = ++runs;
    const fresh = (promise) => promise.finally(() => run === runs || Promise.reject());
    try {
      await task(fresh, ...values);
    } catch (error) {
      if (run !== runs) return;
      showError(error, () => {
        showError(null);
        start(...values);
      });
    }
  };
}
