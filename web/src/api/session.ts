// The token. It arrives in the address's fragment, which is never sent to a server, and does not stay there.

const KEY = "lineage.token";

export const ENDPOINT = new URL("graphql", location.href).href;
export const SOCKET = ENDPOINT.replace(/^http/, "ws");

export function authorization(): Record<string, string> {
  const token = localStorage.getItem(KEY);
  return token ? { Authorization: `Bearer ${token}` } : {};
}

export const hasToken = (): boolean => localStorage.getItem(KEY) !== null;

/** Takes a token or a whole sign-in link. Reloading leaves nothing of the last viewer in memory. */
export function signIn(pasted: string): void {
  store(pasted.replace(/^.*#token=|^\s*Bearer\s/i, ""));
  location.reload();
}

export function signOut(): void {
  localStorage.removeItem(KEY);
  location.reload();
}

/** A header cannot carry every character, and a token has none but these. */
function store(token: string): void {
  localStorage.setItem(KEY, token.replace(/[^\w.~+/=-]/g, ""));
}

function takeFromAddress(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  store(token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export function startSession(): void {
  takeFromAddress();
  addEventListener("hashchange", () => {
    if (takeFromAddress()) location.reload();
  });
  // Another tab signed in or out.
  addEventListener("storage", (event) => {
    if (event.key === KEY) location.reload();
  });
}
