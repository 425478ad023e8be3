import { $ } from "./dom.js";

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
  });
  if (response.status === 401) {
    if (key === sessionStorage.getItem("key")) await askForKey(Boolean(key));
    return call(path, body);
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);
export const post = call;

// Wraps an async step, so that only its latest run is shown however the answers arrive.
export function latest(fetching, showing) {
  let runs = 0;
  return async (...values) => {
    const run = ++runs;
    try {
      const answer = await fetching(...values);
      if (run !== runs) return;
      $("#trouble").hidden = true;
      await showing(answer);
    } catch (error) {
      Object.assign($("#trouble"), { hidden: false, textContent: error.message });
    }
  };
}
