import { useState, type ReactNode } from "react";

import { signIn } from "../api/session";
import logo from "../ui/logo.svg";

export function SignIn({ refusal }: { refusal: string | null }): ReactNode {
  const [token, setToken] = useState("");
  return (
    <main className="sign-in">
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          signIn(token);
        }}
      >
        <h1>
          <img src={logo} alt="" width={28} height={28} /> Sign in to Lineage
        </h1>
        <p className="muted">
          Open the link that the server printed, or paste a token. <code>lineage token --admin</code> makes one.
        </p>
        {refusal && (
          <p className="note bad" role="alert">
            Your token was refused: {refusal}
          </p>
        )}
        <label>
          Token
          <input type="password" required autoFocus value={token} onChange={({ target }) => setToken(target.value)} />
        </label>
        <button className="primary">Sign in</button>
      </form>
    </main>
  );
}
