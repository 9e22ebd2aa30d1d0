// Talks to the server. The token travels in a header and never in a cookie, so no other site can send it.

export class Refused extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function keepToken(token) {
  localStorage.setItem("token", token);
}

export function takeTokenFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    keepToken(token);
    history.replaceState(null, "", location.pathname + location.search);
  }
}

export async function call(path, body) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(localStorage.getItem("token") ?? "")}` };
  const sending = body && { method: "POST", body: JSON.stringify(body) };
  const answer = await fetch(`api/${path}`, { headers, ...sending }).catch(() => {
    throw new Refused(0, "Vedette does not answer.");
  });
  if (!answer.ok) throw new Refused(answer.status, await answer.text());
  return answer;
}
